"""Fast, exact and reproducible Bayesian models for text."""

from importlib import import_module
from typing import TYPE_CHECKING

from fastgibbs._version import __version__

# scikit-learn takes a second or two to import, which `fastgibbs --help` and `symmetrize` need not wait for.
_HOMES = {
    "LDA": "topics.lda",
    "UnigramMixture": "topics.unigram_mixture",
    "PLSI": "topics.plsi",
    "SupervisedLDA": "topics.supervised_lda",
    "SupervisedLDAClassifier": "topics.supervised_lda",
    "AuthorTopic": "topics.author_topic",
    "LinkLDA": "topics.link_lda",
    "CommentLDA": "topics.comment_lda",
    "CorrelatedTopics": "topics.correlated_topics",
    "Tokenizer": "text.tokenizer",
    "write_report": "report._page",
    "choose_n_topics": "topics._selection",
    "run_chains": "_chains",
    "BayesianHMM": "sequences.hmm",
    "HDP": "topics.hdp",
    "InfiniteHMM": "sequences.infinite_hmm",
    "FeatureHMM": "sequences.feature_hmm",
    "BrownClusters": "sequences.brown_clusters",
    "WordSegmenter": "sequences.word_segmenter",
    "IBM1": "alignment.ibm1",
    "HMMAligner": "alignment.hmm_aligner",
    "symmetrize": "alignment",
    "load": "_loading",
    "prepare": "_preparing",
    "load_corpus": "_preparing",
    "PreparedCorpus": "data.prepared",
    "show_config": "_config",
}

if TYPE_CHECKING:
    from fastgibbs import alignment, interop, metrics, plots, readers, tables
    from fastgibbs._chains import run_chains
    from fastgibbs._config import show_config
    from fastgibbs._loading import load
    from fastgibbs._preparing import load_corpus, prepare
    from fastgibbs.alignment import symmetrize
    from fastgibbs.alignment.hmm_aligner import HMMAligner
    from fastgibbs.alignment.ibm1 import IBM1
    from fastgibbs.data.prepared import PreparedCorpus
    from fastgibbs.report._page import write_report
    from fastgibbs.sequences.brown_clusters import BrownClusters
    from fastgibbs.sequences.feature_hmm import FeatureHMM
    from fastgibbs.sequences.hmm import BayesianHMM
    from fastgibbs.sequences.infinite_hmm import InfiniteHMM
    from fastgibbs.sequences.word_segmenter import WordSegmenter
    from fastgibbs.text.tokenizer import Tokenizer
    from fastgibbs.topics._selection import choose_n_topics
    from fastgibbs.topics.author_topic import AuthorTopic
    from fastgibbs.topics.comment_lda import CommentLDA
    from fastgibbs.topics.correlated_topics import CorrelatedTopics
    from fastgibbs.topics.hdp import HDP
    from fastgibbs.topics.lda import LDA
    from fastgibbs.topics.link_lda import LinkLDA
    from fastgibbs.topics.plsi import PLSI
    from fastgibbs.topics.supervised_lda import SupervisedLDA, SupervisedLDAClassifier
    from fastgibbs.topics.unigram_mixture import UnigramMixture
else:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(f"fastgibbs.{_HOMES[name]}"), name)
        if name in __all__ or name == "dask":  # which `import *` must not need
            return import_module(f"fastgibbs.{name}")
        raise AttributeError(f"module 'fastgibbs' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "HDP",
    "IBM1",
    "LDA",
    "PLSI",
    "AuthorTopic",
    "BayesianHMM",
    "BrownClusters",
    "CommentLDA",
    "CorrelatedTopics",
    "FeatureHMM",
    "HMMAligner",
    "InfiniteHMM",
    "LinkLDA",
    "PreparedCorpus",
    "SupervisedLDA",
    "SupervisedLDAClassifier",
    "Tokenizer",
    "UnigramMixture",
    "WordSegmenter",
    "__version__",
    "alignment",
    "choose_n_topics",
    "interop",
    "load",
    "load_corpus",
    "metrics",
    "plots",
    "prepare",
    "readers",
    "run_chains",
    "show_config",
    "symmetrize",
    "tables",
    "write_report",
]
