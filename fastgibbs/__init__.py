"""Fast, exact and reproducible Bayesian models for text."""

from fastgibbs._config import show_config
from fastgibbs._loading import load
from fastgibbs._version import __version__
from fastgibbs.topics.lda import LDA

__all__ = ["LDA", "__version__", "load", "show_config"]
