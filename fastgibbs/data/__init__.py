"""Corpora as flat integer arrays, and the checks that turn users' data into them."""
