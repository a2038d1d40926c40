"""Scores of a model's output: against gold labels, or against a reference corpus."""

from fastgibbs.metrics._alignment import alignment_error_rate, alignment_precision, alignment_recall
from fastgibbs.metrics._tagging import many_to_one_accuracy, one_to_one_accuracy, variation_of_information
from fastgibbs.metrics._topics import match_topics, topic_coherence

__all__ = [
    "alignment_error_rate",
    "alignment_precision",
    "alignment_recall",
    "many_to_one_accuracy",
    "match_topics",
    "one_to_one_accuracy",
    "topic_coherence",
    "variation_of_information",
]
