"""Compiled loops. They take arrays that the caller owns and has validated, and keep no state."""
