"""The search for topics that are copies of each other, which a sampler takes thousands of sweeps to merge.

The evidence for two topics is their log joint plus the entropy of how their tokens are dealt between them.
The sum of each token's entropy given the others stands in for that, which errs towards merging. So this is
for burn-in only.
"""

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.dirichlet_process import Moves, choose_merges
from fastgibbs._kernels.special import gammaln
from fastgibbs.data.corpus import Corpus


def find_merges(
    corpus: Corpus,
    earlier: NDArray[np.int32],
    topics: NDArray[np.int32],
    doc_prior: Floats,
    word_prior: Floats,
) -> Moves:
    """The candidates are the topics that swapped most tokens since `earlier`."""
    sizes = np.bincount(topics, minlength=len(doc_prior))
    order, ends = np.argsort(topics.astype(np.uint16), kind="stable"), sizes.cumsum()
    n_documents, word_prior = len(corpus.offsets) - 1, np.broadcast_to(word_prior, corpus.n_words)
    all_docs = np.split(np.arange(n_documents).repeat(corpus.lengths)[order], ends)
    all_words, word_sum = np.split(corpus.words.astype(np.intp)[order], ends), word_prior.sum()

    def gain(moves: Moves, *pair: int) -> float:
        groups = [np.flatnonzero(moves == topic) for topic in pair]
        docs, words = (
            [np.concatenate([by_topic[k] for k in group]) for group in groups]
            for by_topic in (all_docs, all_words)
        )
        doc_counts = np.array([np.bincount(part, minlength=n_documents) for part in docs])
        word_counts = np.array([np.bincount(part, minlength=corpus.n_words) for part in words])
        alphas, totals = (
            np.array([[values[group].sum()] for group in groups]) for values in (doc_prior, sizes)
        )
        change = _rising(alphas.sum(), doc_counts.sum(axis=0)) - _rising(alphas, doc_counts)
        change += _rising(word_prior, word_counts.sum(axis=0)) - _rising(word_prior, word_counts)
        change -= _rising(word_sum, totals.sum(axis=0)) - _rising(word_sum, totals)
        for own in (0, 1):
            itself = (np.arange(2) == own)[:, None]
            by_doc = np.maximum(doc_counts - itself, 0) + alphas
            by_word = (np.maximum(word_counts - itself, 0) + word_prior) / (totals - itself + word_sum)
            odds = (by_doc[1 - own] / by_doc[own])[docs[own]] * (by_word[1 - own] / by_word[own])[words[own]]
            change -= np.log1p(odds).sum()
        return float(change)

    return choose_merges(earlier, topics, len(sizes), gain, len(sizes))


def _rising(priors: Floats | float, counts: NDArray[np.int64]) -> float:
    """The sum of log(prior (prior + 1) ... (prior + count - 1))."""
    used = np.broadcast_to(priors, counts.shape)[counts > 0]
    return float((gammaln(used + counts[counts > 0]) - gammaln(used)).sum())
