"""Stretches of running tokens: as a sample of a corpus, and as evidence of states that last."""

import numpy as np
from numpy.typing import NDArray

from fastgibbs.data.corpus import Corpus

SAMPLE_TOKENS, SAMPLED_STRETCH = 20_000, 200


def sample_stretches(corpus: Corpus) -> tuple[Corpus, NDArray[np.int64] | slice]:
    """At most `SAMPLE_TOKENS` that are spread evenly, and their places in the corpus."""
    if (n_tokens := len(corpus.words)) <= SAMPLE_TOKENS:
        return corpus, slice(None)
    firsts = np.linspace(0, n_tokens - SAMPLED_STRETCH, SAMPLE_TOKENS // SAMPLED_STRETCH).astype(np.int64)
    tokens = (firsts[:, None] + np.arange(SAMPLED_STRETCH)).ravel()
    is_cut = np.diff(tokens, prepend=-2) != 1
    is_cut |= corpus.offsets[np.searchsorted(corpus.offsets, tokens)] == tokens
    return Corpus(
        corpus.words[tokens], np.append(np.flatnonzero(is_cut), [len(tokens)]), corpus.n_words
    ), tokens


def lasting_states(corpus: Corpus, n_states: int, key: int) -> NDArray[np.uint16]:
    """Cuts the sequences into stretches of a random length, and gives all tokens of a stretch one state. Each
    state takes its symbols from the stretch that the states before it explain worst."""
    rng, words = np.random.default_rng(key), corpus.words
    length = round(np.clip(2 ** rng.uniform(2, 7), 1, max(len(words) / (2 * n_states), 1)))
    places = np.arange(len(words)) - np.repeat(corpus.offsets[:-1], corpus.lengths)
    stretches = np.cumsum(places % length == 0) - 1
    sizes, overall = np.bincount(stretches), np.bincount(words) / len(words)
    best, states, seed = np.full(len(sizes), -np.inf), np.zeros(len(sizes), np.uint16), rng.choice(stretches)
    for state in range(n_states):
        own = np.bincount(words[stretches == seed], minlength=len(overall)) / sizes[seed]
        # The log-likelihood ratio to the corpus's shares, which also smooth the state's own.
        gains = np.bincount(stretches, np.log(0.7 * own[words] / overall[words] + 0.3))
        states[gains > best], best = state, np.maximum(best, gains)
        seed = best.argmin()
    return np.repeat(states, sizes)
