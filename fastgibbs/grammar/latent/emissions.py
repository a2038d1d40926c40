"""How a tag's substates emit words: p(word | tag, substate) ~ p(word | tag) p(substate | tag, word).

The second factor is smoothed through the word's classes, as the lexicon smooths its tags.
"""

import numpy as np
from scipy.sparse import csr_array

from fastgibbs._inference.forests import Singles
from fastgibbs.grammar._treebank.lexicon import Entries, Lexicon, sums_by

# In tokens: what a word's class counts for beside the word, and a coarser class beside a finer one.
WORD_SMOOTHING, CLASS_SMOOTHING = 2.0, 5.0

SHARED = 0.03  # each substate takes this share of its words from the tag as a whole


class Emissions:
    """A *cell* is a class with a tag that some training word of that class has."""

    def __init__(self, lexicon: Lexicon, entries: Entries) -> None:
        grammar, n_tags, self._entries = lexicon.grammar, lexicon.grammar.n_tags, entries
        words, tags = grammar.pairs.T
        self._of_tags = sums_by(tags, n_tags)
        self._levels: list[
            tuple[csr_array, np.ndarray]
        ] = []  # each one's sums of pairs, and its cells' coarser ones
        coarser, self._cells, n_before = tags, np.zeros(len(entries.tags), np.intp), 0
        for classes in lexicon.paths.T.astype(np.int64):
            keys, firsts, cells = np.unique(
                classes[words] * n_tags + tags, return_index=True, return_inverse=True
            )
            self._levels.append((sums_by(cells, len(keys), lexicon.rarities), coarser[firsts]))
            wanted = classes[entries.types] * n_tags + entries.tags
            places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            self._cells[keys[places] == wanted] = n_before + places[keys[places] == wanted]
            coarser, n_before = cells, n_before + len(keys)
        self._of_entries = sums_by(entries.tags, n_tags, entries.probabilities)
        self._sizes = [(sums @ grammar.pair_counts.astype(np.float32))[:, None] for sums, _ in self._levels]
        self._own_sizes = np.append(grammar.pair_counts, [0]).astype(np.float32)[entries.pairs, None]
        self._tag_sizes = (self._of_tags @ grammar.pair_counts.astype(np.float32))[:, None]

    def weights(self, pair_counts: Singles, is_substate: np.ndarray) -> Singles:
        """Entries x substates, from pairs x substates. `is_substate` is tags x substates."""
        entries, shares, by_level = self._entries, (self._of_tags @ pair_counts) / self._tag_sizes, []
        for (sums, coarser), sizes in zip(self._levels, self._sizes, strict=True):
            shares = (sums @ pair_counts + CLASS_SMOOTHING * shares[coarser]) / (sizes + CLASS_SMOOTHING)
            by_level.append(shares)
        shares = np.concatenate(by_level)[self._cells]
        shares *= WORD_SMOOTHING
        shares += np.vstack([pair_counts, np.zeros_like(pair_counts[:1])])[entries.pairs]
        shares /= self._own_sizes + WORD_SMOOTHING
        totals = self._of_entries @ shares
        is_used = totals > 1e-20
        shares *= ((1 - SHARED) * is_used / np.maximum(totals, 1e-20)).astype(np.float32)[entries.tags]
        shares += (np.where(is_used, SHARED, 1) * is_substate).astype(np.float32)[entries.tags]
        shares *= entries.probabilities.astype(np.float32)[:, None]
        return np.asarray(shares, np.float32)
