"""Sentiment and subject together."""
