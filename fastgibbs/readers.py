"""Reads users' files: texts, counts, and sentences to tag."""

from fastgibbs.data.count_files import read_counts
from fastgibbs.data.sentence_files import read_sentences
from fastgibbs.data.text_files import read_texts

__all__ = ["read_counts", "read_sentences", "read_texts"]
