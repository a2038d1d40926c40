"""Probabilistic context-free grammars, induced or written by hand."""
