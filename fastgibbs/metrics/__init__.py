"""Scores of a model's output against gold labels."""

from fastgibbs.metrics._alignment import alignment_error_rate, alignment_precision, alignment_recall
from fastgibbs.metrics._tagging import many_to_one_accuracy, one_to_one_accuracy, variation_of_information

__all__ = [
    "alignment_error_rate",
    "alignment_precision",
    "alignment_recall",
    "many_to_one_accuracy",
    "one_to_one_accuracy",
    "variation_of_information",
]
