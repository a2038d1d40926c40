"""The linear-chain conditional random field."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._checks import check_choice, check_flag, check_integer, check_stored
from fastgibbs._estimator.inference import Inference
from fastgibbs._inference.chains import Batch, Batches, Chains, Transitions
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.model_file import Tree
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Chain
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.weights import weighted_sum
from fastgibbs.lattices import Lattice
from fastgibbs.sequences._features.base import FeatureModel, FeatureSetup, Labelled, descent
from fastgibbs.sequences._features.sums import Cells
from fastgibbs.sequences._features.tokens import Candidates, Tokens, read_candidates
from fastgibbs.sequences._shared.problem import MAX_STATES
from fastgibbs.sequences.crf.loss import CRFLoss, log_masks, transitions_of

# With hidden states, `n_best` looks at the labellings of so many times as many paths.
MORE_PATHS = 30


@dataclass(frozen=True, eq=False)
class CRFSetup(FeatureSetup):
    """After the cells' weights come those of the pairs of labels, each hidden states x hidden states."""

    inferences: ClassVar[Mapping[str, Inference]] = descent(CRFLoss)

    is_pair: NDArray[np.bool_]  # (labels, labels) whether a transition has weights

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup = super().from_tree(tree)
        check_integer("the number of labels", len(setup.classes), setup.cells.n_labels, setup.cells.n_labels)
        check_stored("the transitions", setup.is_pair, np.bool_, (len(setup.classes),) * 2, 0, 1)
        return setup

    @property
    def n_weights(self) -> int:
        return self.cells.n_weights + int(np.count_nonzero(self.is_pair)) * self.cells.n_hidden**2

    def fixed_params(self) -> dict[str, object]:
        return {"n_hidden": self.cells.n_hidden}

    def fixed_given_data(self) -> dict[str, object]:
        return {
            "min_count or all_possible_states": self.cells.starts,
            "all_possible_transitions": self.is_pair,
        }

    def transitions(self, weights: Floats) -> Floats:
        return transitions_of(weights[self.cells.n_weights :], self.is_pair, self.cells.n_hidden)

    def attributes(self, chain: Chain) -> dict[str, object]:
        return super().attributes(chain) | {"transitions_": self.transitions(chain.state["weights"])[:-1]}


@dataclass(eq=False, repr=False, kw_only=True)
class CRF(FeatureModel[CRFSetup]):
    """A linear-chain conditional random field (Lafferty et al. 2001), whose labels may have hidden states
    (Morency et al. 2007).

        p(h | x) ~ exp(sum over tokens t of transition[h_(t-1), h_t] + the weights for h_t of t's features)
        p(y | x) = the sum of p(h | x) over the paths h whose states belong to the labels y

    It minimises -log p(y | x) + l1_penalty * sum |w| + l2_penalty * sum w^2, by L-BFGS.

    `X` has a list of tokens for each sentence. A token is a word, which gets default features; or, as for
    CRFsuite, a list of feature strings, or a dict whose values are strings, numbers, booleans, lists or
    dicts. A word may have more columns after tabs, such as its part of speech. `y` has a label for each
    token: a string or a whole number, a set of candidates, or None if it is not known.

    Parameters
    ----------
    l1_penalty, l2_penalty : float, default=0.0 and 1.0
        CRFsuite's `c1` and `c2`. The first makes most weights 0.
    n_hidden : int, default=1
        The states of each label. There may be 4,096 in all.
    min_count : int, default=1
        A feature has a weight for a label only if so many tokens have both.
    all_possible_states, all_possible_transitions : bool, default=False
        Also give weights to the pairs of a feature and a label, or of two labels, that training lacks.
    max_iter : int or "auto", default="auto"
        Iterations in all, each of up to 50 moves of L-BFGS. "auto" goes on until it has converged.
    tol : float, default=1e-5
        It stops when ten moves lower the loss by less than this share of it.
    n_init : int, default=1
        Restarts, which differ only where there are hidden states.
    n_blocks : int or "auto", default="auto"
        How many runs the sentences are cut into, and so the most threads that training can use. "auto" has
        about 100,000 tokens in each.
    n_jobs, warm_start, checkpoint, random_state, verbose, callbacks
        As for `BayesianHMM`.

    Attributes
    ----------
    classes_ : array of shape (n_labels,)
        The labels, sorted.
    transitions_ : array of shape (n_labels * n_hidden, n_labels * n_hidden)
        The weight of each state after each. A label's states are adjacent.
    loss_ : float
        With the penalties, as CRFsuite prints it.
    n_weights_ : int
        Those that are not 0.
    n_iter_, converged_, history_
    """

    n_hidden: int = 1
    all_possible_states: bool = False
    all_possible_transitions: bool = False

    _name_in_file, _setup_type = "CRF", CRFSetup

    def predict(self, X: object, *, decoding: str = "viterbi") -> list[list[Any]]:
        """Each sentence's labels.

        "viterbi" gives the most probable labelling. With hidden states that is out of reach, so it gives the
        one whose labels' marginals have the largest product, among those with transitions that have weights.
        "marginal" gives each token its most probable label.
        """
        check_choice("decoding", decoding, ("viterbi", "marginal"))
        return self._named(tokens := self._read_new(X), self._decode(tokens, decoding))

    def transform(self, X: object) -> list[Floats]:
        """Each token's probability of each label: tokens x `classes_` for each sentence."""
        return (tokens := self._read_new(X)).split(self._marginals(tokens))

    def predict_marginals(self, X: object) -> list[list[dict[Any, float]]]:
        """`transform`, with a dict from label to probability for each token."""
        tables, classes = self.transform(X), self._fit.setup.classes
        return [[dict(zip(classes, row, strict=True)) for row in table.tolist()] for table in tables]

    def score(self, X: object, y: object = None, *, sample_weight: object = None) -> float:
        """The share of the labelled tokens whose predicted label is right, or among their candidates. Each
        counts with its sentence's `sample_weight`, if there are any."""
        given = read_candidates(y, tokens := self._read_new(X), self._fit.setup.classes)
        if not given.is_known.any():
            raise ValueError("y has no label, so there is nothing to score.")
        are_right = given.masks[given.sets, self._decode(tokens, "viterbi")] * given.is_known
        n_right, n_known = (
            weighted_sum(np.diff(np.r_[0.0, np.cumsum(own)][tokens.offsets]), sample_weight)
            for own in (are_right, given.is_known)
        )
        return n_right / (n_known or np.nan)

    def score_samples(self, X: object, y: object = None) -> Floats:
        """Each sentence's log p(y | x), with unknown labels summed out. Without `y`, it is that of the
        predicted labels, which tells how sure the model is."""
        tokens, classes = self._read_new(X), self._fit.setup.classes
        if y is None:
            masks, sets = np.eye(len(classes), dtype=bool), self._decode(tokens, "viterbi")
        else:
            masks, sets = (given := read_candidates(y, tokens, classes)).masks, given.sets
            for token in np.flatnonzero(masks.sum(axis=1)[sets] == 0)[:1]:
                raise ValueError(f"The label of {tokens.place_of(int(token))} is not among classes_.")
        with Workers(self.n_jobs) as workers:
            chains = self._chains(tokens, workers, 8)
            return np.minimum(self._labelled(chains, masks, sets).log_weights() - chains.log_weights(), 0)

    def n_best(self, X: object, n: int = 5) -> list[list[tuple[list[Any], float]]]:
        """For each sentence, its n most probable labellings, each as `(labels, probability)`, the best first.

        With hidden states, they are the best among the labellings of the 30 * n best paths. Their
        probabilities are exact.
        """
        tokens, n = self._read_new(X), check_integer("n", n, 1, 10**6)

        def work(batches: Iterator[Batch]) -> list[Any]:
            found = []
            for batch in batches:
                chains.fill(batch)
                found += [
                    self._best_labellings(own, chains, n)
                    for own in np.split(batch.table, batch.offsets[1:-1] - batch.offsets[0])
                ]
            return found

        with Workers(None) as alone:
            chains = self._chains(tokens, alone, 8 * n)
            return chains.batches.in_blocks(work, 1)[0]

    def top_features(
        self, n_features: int = 10, *, against: bool = False
    ) -> dict[Any, list[tuple[str, float]]]:
        """For each label, the features that speak most for it, or `against` it, as `(name, weight)`. A weight
        is the mean over the label's hidden states."""
        weights, setup, sign = self._weights(), self._fit.setup, -1 if against else 1
        means = sign * weights[: setup.cells.n_weights].reshape(-1, setup.cells.n_hidden).mean(axis=1)
        found = (
            self._strongest(n_features, means, setup.cells.labels == label)
            for label in range(len(setup.classes))
        )
        return {
            label: [(name, sign * weight) for name, weight in own]
            for label, own in zip(setup.classes, found, strict=True)
        }

    def feature_weights(self) -> dict[tuple[str, Any], float]:
        """From `(feature, label)` to its weight, for all that are not 0; the mean over any hidden states."""
        weights, setup = self._weights(), self._fit.setup
        means = weights[: setup.cells.n_weights].reshape(-1, setup.cells.n_hidden).mean(axis=1)
        cells = zip(setup.cells.features.tolist(), setup.cells.labels.tolist(), means.tolist(), strict=True)
        return {
            (setup.features[feature], setup.classes[label]): weight
            for feature, label, weight in cells
            if weight
        }

    # Training.

    def _check_params(self) -> None:
        super()._check_params()
        check_integer("n_hidden", self.n_hidden, 1, MAX_STATES)
        check_flag("all_possible_states", self.all_possible_states)
        check_flag("all_possible_transitions", self.all_possible_transitions)

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[CRFSetup, Labelled]:
        tokens, names = self._read_features(X)
        given, n_hidden = read_candidates(y, tokens), int(self.n_hidden)
        if not given.names:
            raise ValueError("y has no label. To find states without any, use BayesianHMM.")
        n_states = check_integer(
            "The number of labels times n_hidden", len(given.names) * n_hidden, 1, MAX_STATES
        )
        is_cell = _cell_counts(tokens, given, len(names)) >= self.min_count
        is_pair = _pairs(tokens, given) | self.all_possible_transitions
        is_used = np.diff(is_cell.indptr) > 0
        n_cells = int(is_used.sum()) * len(given.names) if self.all_possible_states else is_cell.nnz
        self._check_fits(tokens, n_cells * n_hidden + n_states**2, n_states, workers)
        if self.all_possible_states:
            is_cell = csr_array(is_used[:, None].repeat(len(given.names), axis=1))
        setup = CRFSetup(
            names, tokens.n_columns, given.names, Cells.of(is_cell, n_hidden), float(self.l1_penalty),
            float(self.l2_penalty), len(tokens.ids), tokens.fingerprint(given.masks, given.sets), is_pair,
        )  # fmt: skip
        return setup, Labelled(tokens, given.masks, given.sets, float(self.tol))

    # New sentences.

    def _chains(self, tokens: Tokens, workers: Workers, answer_bytes: int) -> Chains:
        batches, fill = self._scored(tokens, workers, answer_bytes)
        return Chains(batches, Transitions(self._fit.setup.transitions(self._weights())), fill)

    def _labelled(self, chains: Chains, masks: NDArray[np.bool_], sets: NDArray[np.integer]) -> Chains:
        """With the paths that agree with each token's set of labels."""
        ruled_out = log_masks(masks, self._fit.setup.cells.n_hidden)

        def fill(batch: Batch) -> None:
            chains.fill(batch)
            np.add(batch.table, ruled_out[sets[batch.steps]], out=batch.table)

        return replace(chains, fill=fill)

    def _marginals(self, tokens: Tokens) -> Floats:
        cells = self._fit.setup.cells
        with Workers(self.n_jobs) as workers:
            by_state = self._chains(tokens, workers, 16 * cells.n_states).marginals()
        return (
            by_state.reshape(-1, cells.n_labels, cells.n_hidden).sum(axis=2)
            if cells.n_hidden > 1
            else by_state
        )

    def _decode(self, tokens: Tokens, decoding: str) -> NDArray[np.integer]:
        setup = self._fit.setup
        if decoding == "marginal":
            return np.asarray(self._marginals(tokens).argmax(axis=1))
        with Workers(self.n_jobs) as workers:
            if setup.cells.n_hidden == 1:
                return self._chains(tokens, workers, 16).best_path()[0]
            # A transition that training lacked is all but forbidden, so that every sentence has a path.
            unseen = np.vstack([np.where(setup.is_pair, 0.0, -10.0), np.zeros(len(setup.classes))])
            return _chains_of(
                np.log(self._marginals(tokens) + 1e-300), tokens.offsets, Transitions(unseen), workers
            ).best_path()[0]

    def _named(self, tokens: Tokens, labels: NDArray[np.integer]) -> list[list[Any]]:
        return tokens.split(np.array(self._fit.setup.classes, object)[labels].tolist())

    def _best_labellings(self, table: Floats, chains: Chains, n: int) -> list[tuple[list[Any], float]]:
        setup, length = self._fit.setup, len(table)
        if not length:
            return [([], 1.0)]
        n_states, n_hidden = setup.cells.n_states, setup.cells.n_hidden
        lattice = _lattice_of(scores := table[:, :n_states], chains.transitions.logs[:-1, :n_states])
        paths = lattice.n_best(n * (MORE_PATHS if n_hidden > 1 else 1))
        labellings = np.array([(lattice.targets[path.arcs] - 1) % n_states // n_hidden for path in paths])
        log_weights = np.array([path.log_weight for path in paths])
        if n_hidden > 1:
            labellings = np.unique(labellings, axis=0)
            offsets = running_sum(np.full(len(labellings), length))
            repeated = _chains_of(
                np.tile(scores, (len(labellings), 1)), offsets, chains.transitions, Workers(None)
            )
            log_weights = self._labelled(
                repeated, np.eye(len(setup.classes), dtype=bool), labellings.ravel()
            ).log_weights()
        best, names = np.argsort(-log_weights, kind="stable")[:n], np.array(setup.classes, object)
        return list(
            zip(
                names[labellings[best]].tolist(),
                np.exp(log_weights[best] - lattice.log_z).clip(0, 1).tolist(),
                strict=True,
            )
        )


def _cell_counts(tokens: Tokens, given: Candidates, n_features: int) -> csr_array:
    """Features x labels: the tokens that have the feature, and the label or it among their candidates."""
    known = np.flatnonzero(given.is_known).astype(np.int32)
    by_set = csr_array(
        (np.ones(len(known), np.int32), (given.sets[known], known)), (len(given.masks), len(tokens.ids))
    )
    entries = np.ones(len(tokens.features), np.int32), tokens.features, tokens.entry_offsets.astype(np.int32)
    return csr_array(
        (
            csr_array(given.masks.T, dtype=np.int32)
            @ (by_set @ csr_array(entries, (len(tokens.ids), n_features)))
        ).T
    )


def _pairs(tokens: Tokens, given: Candidates) -> NDArray[np.bool_]:
    """Labels x labels: whether the labels leave it open that one follows the other somewhere."""
    follows = np.ones(len(tokens.ids) + 1, bool)
    follows[tokens.offsets] = False
    places, masks = np.flatnonzero(follows), csr_array(given.masks, dtype=np.float64)
    pairs = csr_array(
        (np.ones(len(places)), (given.sets[places - 1], given.sets[places])), (len(given.masks),) * 2
    )
    return csr_array(masks.T @ pairs @ masks).toarray() > 0


def _chains_of(
    scores: Floats, offsets: NDArray[np.int64], transitions: Transitions, workers: Workers
) -> Chains:
    def fill(batch: Batch) -> None:
        batch.table[:, : scores.shape[1]], batch.table[:, scores.shape[1] :] = scores[batch.steps], 0

    return Chains(Batches(offsets, scores.shape[1], workers), transitions, fill)


def _lattice_of(scores: Floats, transitions: Floats) -> Lattice:
    """Node 0 is the start, and node 1 + t * states + k is state k at token t."""
    length, n_states = scores.shape
    check_memory(
        150.0 * length * n_states**2, f"The n best paths of {length:,} tokens", "Cut the sentence up."
    )
    nodes = 1 + np.arange(scores.size).reshape(scores.shape)
    sources, targets = np.broadcast_arrays(nodes[:-1, :, None], nodes[1:, None])
    arcs = (0 * nodes[0], sources), (nodes[0], targets), (scores[0], transitions + scores[1:, None])
    return Lattice(*(np.append(first, rest) for first, rest in arcs), start=0)
