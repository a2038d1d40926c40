"""Cuts words into morphs."""
