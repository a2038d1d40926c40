"""Scores of a model's output: against gold labels, or against a reference corpus."""

from fastgibbs.metrics._alignment import alignment_error_rate, alignment_precision, alignment_recall
from fastgibbs.metrics._chunks import chunk_f_score
from fastgibbs.metrics._entities import b_cubed_f_score
from fastgibbs.metrics._segmentation import boundary_f_score, lexicon_f_score, token_f_score
from fastgibbs.metrics._tagging import many_to_one_accuracy, one_to_one_accuracy, variation_of_information
from fastgibbs.metrics._topics import match_topics, topic_coherence
from fastgibbs.metrics._trees import attachment_accuracy, bracket_f_score, bracketing_accuracy

__all__ = [
    "alignment_error_rate",
    "alignment_precision",
    "alignment_recall",
    "attachment_accuracy",
    "b_cubed_f_score",
    "boundary_f_score",
    "bracket_f_score",
    "bracketing_accuracy",
    "chunk_f_score",
    "lexicon_f_score",
    "many_to_one_accuracy",
    "match_topics",
    "one_to_one_accuracy",
    "token_f_score",
    "topic_coherence",
    "variation_of_information",
]
