"""Cuts a document where its subject changes."""
