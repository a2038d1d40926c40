"""Opens a saved model of any kind."""

from typing import Any

from fastgibbs._drafts import StrPath
from fastgibbs._estimator import Model, read_model
from fastgibbs.alignment.hmm_aligner import HMMAligner
from fastgibbs.alignment.ibm1 import IBM1
from fastgibbs.sequences.brown_clusters import BrownClusters
from fastgibbs.sequences.feature_hmm import FeatureHMM
from fastgibbs.sequences.hmm import BayesianHMM
from fastgibbs.sequences.infinite_hmm import InfiniteHMM
from fastgibbs.sequences.word_segmenter import WordSegmenter
from fastgibbs.topics.author_topic import AuthorTopic
from fastgibbs.topics.comment_lda import CommentLDA
from fastgibbs.topics.correlated_topics import CorrelatedTopics
from fastgibbs.topics.hdp import HDP
from fastgibbs.topics.lda import LDA
from fastgibbs.topics.link_lda import LinkLDA
from fastgibbs.topics.plsi import PLSI
from fastgibbs.topics.supervised_lda import SupervisedLDA, SupervisedLDAClassifier
from fastgibbs.topics.unigram_mixture import UnigramMixture

MODELS: list[type[Model[Any]]] = [
    LDA, UnigramMixture, PLSI, SupervisedLDA, SupervisedLDAClassifier, AuthorTopic, LinkLDA, CommentLDA,
    CorrelatedTopics, HDP, BayesianHMM, InfiniteHMM, FeatureHMM, BrownClusters, WordSegmenter, IBM1,
    HMMAligner,
]  # fmt: skip


def load(path: StrPath, **params: Any) -> Any:
    """Opens a model or checkpoint. No code in the file runs; a damaged file raises ValueError.

    `params` go to `set_params`: they supply what is not saved, such as `callbacks`, or change what
    was, as in `load(path, warm_start=True, max_iter=2000).fit(X)`.
    """
    return read_model(path, MODELS).set_params(**params)
