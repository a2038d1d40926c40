"""The search for topics that are copies of each other, which a sampler takes thousands of sweeps to merge.

The evidence for two topics is their log joint plus the entropy of how their tokens are dealt between them.
The sum of each token's entropy given the others stands in for that, which errs towards merging. So this is
for burn-in only.
"""

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.dirichlet_process import best_disjoint, likely_pairs
from fastgibbs._kernels.special import gammaln
from fastgibbs.data.corpus import Corpus, running_sum


def find_merges(
    corpus: Corpus,
    earlier: NDArray[np.int32],
    topics: NDArray[np.int32],
    doc_prior: Floats,
    word_prior: Floats,
) -> list[tuple[int, int]]:
    """Pairs with no topic in common. The candidates are those that swapped most tokens since `earlier`."""
    sizes = np.bincount(topics, minlength=len(doc_prior))
    by_topic, starts = np.argsort(topics.astype(np.uint16), kind="stable"), running_sum(sizes)
    docs = np.repeat(np.arange(len(corpus.lengths), dtype=np.int32), corpus.lengths)[by_topic]
    words, word_prior = corpus.words[by_topic], np.broadcast_to(word_prior, corpus.n_words)
    word_sum = word_prior.sum()

    def gain(pair: tuple[int, int]) -> float:
        parts = [slice(starts[k], starts[k + 1]) for k in pair]
        doc_counts = np.array([np.bincount(docs[part], minlength=len(corpus.lengths)) for part in parts])
        word_counts = np.array([np.bincount(words[part], minlength=corpus.n_words) for part in parts])
        alphas, totals = doc_prior[list(pair), None], sizes[list(pair), None]
        change = _rising(alphas.sum(), doc_counts.sum(axis=0)) - _rising(alphas, doc_counts)
        change += _rising(word_prior, word_counts.sum(axis=0)) - _rising(word_prior, word_counts)
        change -= _rising(word_sum, totals.sum(axis=0)) - _rising(word_sum, totals)
        for own, part in enumerate(parts):
            itself = (np.arange(2) == own)[:, None]
            by_doc = np.maximum(doc_counts - itself, 0) + alphas
            by_word = (np.maximum(word_counts - itself, 0) + word_prior) / (totals - itself + word_sum)
            odds = (by_doc[1 - own] / by_doc[own])[docs[part]] * (by_word[1 - own] / by_word[own])[
                words[part]
            ]
            change -= np.log1p(odds).sum()
        return float(change)

    return best_disjoint({pair: gain(pair) for pair in likely_pairs(earlier, topics, len(sizes))})


def _rising(priors: Floats | float, counts: NDArray[np.int64]) -> float:
    """The sum of log(prior (prior + 1) ... (prior + count - 1))."""
    used = np.broadcast_to(priors, counts.shape)[counts > 0]
    return float((gammaln(used + counts[counts > 0]) - gammaln(used)).sum())
