"""Fast, exact and reproducible Bayesian models for text."""

from fastgibbs import metrics
from fastgibbs._config import show_config
from fastgibbs._loading import load
from fastgibbs._version import __version__
from fastgibbs.sequences.hmm import BayesianHMM
from fastgibbs.topics.lda import LDA

__all__ = ["LDA", "BayesianHMM", "__version__", "load", "metrics", "show_config"]
