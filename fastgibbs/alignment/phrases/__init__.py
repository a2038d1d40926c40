"""Aligns phrases."""
