"""Adaptor grammars."""
