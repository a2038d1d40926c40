"""How the HDP finds its topics in burn-in: it starts with too many, and merges those that are alike. A
sampler takes thousands of sweeps to do that. The merges are not exact."""

from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.dirichlet_process import Moves
from fastgibbs._inference.split_merge import closest_pairs, sizeable
from fastgibbs._training.run import Array
from fastgibbs.data.corpus import Corpus, running_sum

# These were chosen by held-out perplexity on short and long texts, and by the recovery of planted topics.
START_FACTOR, MOST_AT_START = 5, 220
SEARCH_SWEEPS, N_ROUNDS = 230, 16

# Two topics stay apart if that gains enough nats for each word of the one with fewer: this share of what
# unrelated topics gain, within these limits. Copies gain about 1, by fitting noise. In short documents
# distinct topics gain little more, so a fixed bar would merge them all into one.
SHARE_OF_UNRELATED, BARS = 0.6, (0.3, 2.2)
N_UNRELATED, MOST_TRIED = 12, 1000  # pairs in a round

# A document's share of one topic within a pair is summed over these values, which stand for these ranges.
_GRID = np.sin(np.linspace(0, np.pi / 2, 15)) ** 2
SHARES, RANGES = _GRID[::2], np.r_[0, _GRID[1::2], 1]


def topics_at_start(n_tokens: int) -> int:
    return min(round(START_FACTOR * n_tokens ** (1 / 3)), MOST_AT_START)


def merges_now(burn_in: int, iteration: int) -> bool:
    """The first sweeps are left alone, as all topics are still alike. A longer burn-in has the same rounds,
    so it finds the same topics."""
    last = min(SEARCH_SWEEPS, burn_in * 23 // 25)
    return iteration in np.linspace(last / 4, last, N_ROUNDS).round()


def find_merges(corpus: Corpus, topics: NDArray[np.int32], doc_prior: Floats, word_prior: Floats) -> Moves:
    """Tries each topic with the one most like it. A topic merges once at most, the clearest copies first."""
    sizes = np.bincount(topics, minlength=len(doc_prior))
    word_prior = np.broadcast_to(word_prior, corpus.n_words)
    order, ends = np.argsort(topics.astype(np.uint16), kind="stable"), sizes.cumsum()[:-1]
    docs = np.split(np.arange(len(corpus.lengths), dtype=np.int32).repeat(corpus.lengths)[order], ends)
    words = np.split(corpus.words[order], ends)

    def gain(pair: tuple[int, int]) -> float:
        return _gain_for_each_word(
            [docs[k] for k in pair], [words[k] for k in pair], doc_prior[list(pair)], word_prior
        )

    by_size = sorted(sizeable(sizes).tolist(), key=sizes.__getitem__)
    unrelated = list(pairwise(by_size))[:: len(by_size) // N_UNRELATED + 1]
    bar = np.clip(SHARE_OF_UNRELATED * sum(map(gain, unrelated)) / max(len(unrelated), 1), *BARS)
    gains = {pair: gain(pair) for pair in _alike_pairs(words, sizes, corpus.n_words)}
    moves, merged = np.arange(len(sizes), dtype=np.uint16), set[int]()
    for pair in sorted(gains, key=gains.__getitem__):
        if gains[pair] < bar and merged.isdisjoint(pair):
            merged.update(pair)
            moves[pair[1]] = pair[0]
    return moves


def _gain_for_each_word(
    docs: list[Array], words: list[Array], doc_prior: Floats, word_prior: Floats
) -> float:
    """How much better two topics predict their tokens' words than their union does. Each token is left out
    of its own counts, and each document's shares of the two are integrated out."""
    order = np.argsort(both_docs := np.concatenate(docs), kind="stable")
    both, is_own = np.concatenate(words)[order], np.array([order < len(docs[0]), order >= len(docs[0])])
    tables = np.array([np.bincount(own, minlength=len(word_prior)) for own in words])
    counts, totals = tables[:, both] - is_own, is_own.sum(axis=1, keepdims=True) - is_own
    priors, prior_sum = word_prior[both], word_prior.sum()
    ratios = (counts + priors) / (totals + prior_sum)
    ratios /= (counts.sum(axis=0) + priors) / (len(both) - 1 + prior_sum)
    starts = np.flatnonzero(np.diff(both_docs[order], prepend=-1))
    mixed = (share * ratios[0] + (1 - share) * ratios[1] for share in SHARES)
    logs = np.array([np.add.reduceat(np.log(one), starts) for one in mixed])  # shares x documents
    chances = np.maximum(np.diff(scipy.special.betainc(doc_prior[0], doc_prior[1], RANGES)), 1e-300)
    peaks = logs.max(axis=0)
    gains = peaks + np.log((chances[:, None] * np.exp(logs - peaks)).sum(axis=0))
    return float(gains.sum() / np.count_nonzero(tables, axis=1).min())


def _alike_pairs(words: list[Array], sizes: Array, n_words: int) -> list[tuple[int, int]]:
    """The topics that are most alike, by the Bhattacharyya coefficient of their words' shares."""
    shares = np.repeat(1 / np.maximum(sizes, 1), sizes)
    roots = csr_array((shares, np.concatenate(words), running_sum(sizes)), (len(sizes), n_words)).T.tocsr()
    roots.sum_duplicates()
    roots, tried = roots.sqrt(), np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_TRIED)]
    return closest_pairs(tried, np.asarray((roots[:, tried].T @ roots).toarray(), np.float64))
