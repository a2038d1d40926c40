"""Reads users' files: texts, counts, sentences to tag, and treebanks."""

from fastgibbs._reading.count_files import read_counts
from fastgibbs._reading.sentence_files import read_sentences
from fastgibbs._reading.text_files import read_texts
from fastgibbs._trees.files import read_dependencies, read_trees

__all__ = ["read_counts", "read_dependencies", "read_sentences", "read_texts", "read_trees"]
