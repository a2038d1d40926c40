"""The table of the HMMs of measurements, the CRFs and `Lattice`, beside hmmlearn, CRFsuite and OpenFst."""

import gzip
import json
import logging
import math
import re
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pycrfsuite
import pywrapfst
from hmmlearn import hmm
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_limits

import fastgibbs as fg
from benchmarks import corpora
from benchmarks.memory import peak_bytes
from benchmarks.table import Row
from benchmarks.timing import medians, timed
from fastgibbs.lattices import Lattice
from fastgibbs.metrics import chunk_f_score
from tests.planted_series import ordered_sequences, planted_counts, planted_series

N_PASSES, PEER_PASSES = 40, 4
CANDIDATES = [
    {"n_hidden": 2, "l1_penalty": l1_penalty, "l2_penalty": l2_penalty, "tol": 2e-4}
    for l1_penalty, l2_penalty in ((0, 0.25), (0.1, 0.1))
]

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


def _peer_with(tables: Any, kind: str, **params: Any) -> hmm.GaussianHMM:
    peer = hmm.GaussianHMM(len(tables.means_), kind, init_params="", tol=-np.inf, **params)
    peer.startprob_ = tables.startprob_.copy()
    peer.transmat_ = tables.transmat_.copy()
    peer.means_ = tables.means_.copy()
    variances = np.einsum("kdd->kd", tables.covars_)
    peer.covars_ = {
        "spherical": variances[:, 0],
        "diag": variances,
        "tied": tables.covars_[0],
        "full": tables.covars_,
    }[kind].copy()
    peer.n_features = variances.shape[1]
    return peer


def _true_model(planted: Any, kind: str, **params: Any) -> fg.GaussianHMM:
    start = np.full(len(planted.means), 1 / len(planted.means))
    return fg.GaussianHMM.from_tables(
        start, planted.transitions, planted.means, planted.covariances, covariance_type=kind, **params
    )


def same_tables(name: str, repeats: int) -> Iterator[Row]:
    gaps = []
    for kind in ("spherical", "diag", "tied", "full", "counts"):
        if kind == "counts":
            planted, peer = planted_counts(0, 5, 3, 20_000), hmm.PoissonHMM(5)
            peer.startprob_, peer.transmat_, peer.lambdas_ = tables = (
                np.full(5, 0.2),
                planted.transitions,
                planted.means,
            )
            ours = fg.PoissonHMM.from_tables(*tables)
        else:
            planted = planted_series(0, 5, 3, 20_000, 1, kind)
            peer = _peer_with(ours := _true_model(planted, kind), kind)
        X, (best, path) = planted.X, peer.decode(planted.X)
        differences = (
            ours.score(X) - peer.score(X),
            ours.transform(X)[0] - peer.predict_proba(X),
            ours.decode(X)[0] - best,
            ours.predict(X)[0] - path,
        )
        gaps += [np.abs(one).max() for one in differences]
    yield Row(
        "Scores, posteriors and paths: the largest difference from hmmlearn's",
        "",
        "",
        f"{max(gaps):.0e}",
        "1e-5",
        max(gaps) < 1e-5,
    )


def em_pass(name: str, repeats: int) -> Iterator[Row]:
    """One sequence of 100,000 steps and 6 features. Both start from the planted tables. A pass costs what it
    adds to a fit of one pass, so neither is charged for reading the data."""
    for n_states, kind in ((10, "diag"), (3, "diag"), (50, "diag"), (10, "full")):
        planted = planted_series(0, n_states, 6, 100_000, 1, kind)
        start = partial(_true_model, planted, kind, warm_start=True, tol=0)

        def per_pass(make: Any, n_passes: int, X: Any = planted.X) -> float:
            return (timed(make(n_passes + 1).fit, X)[0] - timed(make(1).fit, X)[0]) / n_passes

        def peer(implementation: str, n_iter: int, start: Any = start, kind: str = kind) -> Any:
            return _peer_with(start(), kind, n_iter=n_iter, implementation=implementation)

        with threadpool_limits(1):
            ours, *peers = medians(
                2 * repeats + 1 if n_states == 10 else repeats,
                partial(per_pass, lambda n, start=start: start(max_iter=n), N_PASSES),
                *(partial(per_pass, partial(peer, one), PEER_PASSES) for one in ("scaling", "log")),
            )
        label = f"`GaussianHMM`, {n_states} states, {kind}: an EM pass, against hmmlearn's faster one"
        yield Row.speedup(
            label, 1000 * ours, 1000 * min(peers), "ms", 15 if (n_states, kind) == (10, "diag") else None
        )


def default_fit(name: str, repeats: int) -> Iterator[Row]:
    """Series of 5,000 steps, with 2 to 10 states that lie near or far. Each side has its defaults."""
    gains, shortfalls, seconds = [], [], np.zeros(2)
    for seed, n_states, n_features, spread in product(range(repeats), (2, 4, 10), (1, 6), (1, 4)):
        X = (planted := planted_series(seed, n_states, n_features, 5000, spread)).X
        with threadpool_limits(1):
            times, (ours, theirs) = zip(
                *(
                    timed(kind(n_states, random_state=seed).fit, X)
                    for kind in (fg.GaussianHMM, hmm.GaussianHMM)
                ),
                strict=True,
            )
        gains.append(ours.score(X) - theirs.score(X))
        shortfalls.append(ours.score(X) < _true_model(planted, "diag").score(X))
        seconds += times
    yield Row(
        f"Default fits of {len(gains)} series: the least gain in log-likelihood over hmmlearn's",
        "",
        "",
        f"{min(gains):+.3f}",
        "≥ 0",
        min(gains) >= 0,
    )
    yield Row("Their mean gain", "", "", f"{np.mean(gains):+.0f}", "", True)
    yield Row("Those that end below the planted tables' likelihood", "", "", str(sum(shortfalls)), "", True)
    yield Row.speedup("Their time, against hmmlearn's ten passes", *seconds, "s", None)


def coverage(name: str, repeats: int) -> Iterator[Row]:
    """Of the emissions' tables and the transitions, in 15 series of 1,000 steps for each repeat."""
    for kind in ("diag", "full", "counts"):
        covered = []
        for seed in range(15 * repeats):
            planted = planted_counts(seed) if kind == "counts" else planted_series(seed, kind=kind)
            make, means = (
                (fg.PoissonHMM, "lambdas_")
                if kind == "counts"
                else (partial(fg.GaussianHMM, covariance_type=kind), "means_")
            )
            model = make(3, inference="uncollapsed", random_state=seed).fit(planted.X)
            order = linear_sum_assignment(
                np.linalg.norm(planted.means[:, None] - getattr(model, means), axis=2)
            )[1]
            draws = model.posterior(planted.X)
            for table, truth in (
                (means, planted.means),
                ("transmat_", planted.transitions),
                ("covars_", planted.covariances),
            ):
                if truth is not None:
                    low, high = (
                        end[order][:, order] if table == "transmat_" else end[order]
                        for end in draws.interval(table, level=0.95)[1:]
                    )
                    covered += [*((low <= truth) & (truth <= high))[truth != 0]]
        share = np.mean(covered)
        yield Row(
            f"The sampler's 95% intervals that hold the truth, {kind}",
            "",
            "",
            f"{share:.1%}",
            "90% to 99%",
            0.9 <= share <= 0.99,
        )


@cache
def _chunking(split: str) -> tuple[list[list[list[str]]], list[list[str]], list[list[str]], list[list[str]]]:
    """The features of CRFsuite's own example for this task; the chunks; and the words and their tags."""
    with gzip.open(
        corpora.data_folder() / f"tagging/chunking/{split}.tsv.gz", "rt", encoding="utf-8"
    ) as file:
        blocks = [
            [line.split("\t") for line in block.splitlines()] for block in file.read().strip().split("\n\n")
        ]
    words, tags, chunks = ([[row[n] for row in block] for block in blocks] for n in range(3))
    spans = [(0, first, 1) for first in range(-2, 3)] + [(0, -1, 2), (0, 0, 2)]
    spans += [(1, first, size) for size in (1, 2, 3) for first in range(-2, 4 - size)]

    def features(columns: tuple[list[str], list[str]], at: int) -> list[str]:
        n = len(columns[0])
        own = [
            f"{c}[{first},{size}]={'|'.join(columns[c][at + first : at + first + size])}"
            for c, first, size in spans
            if 0 <= at + first <= n - size
        ]
        return own + ["BOS"] * (at == 0) + ["EOS"] * (at == n - 1)

    return (
        [[features(own, at) for at in range(len(own[0]))] for own in zip(words, tags, strict=True)],
        chunks,
        words,
        tags,
    )


def _crfsuite(X: Any, y: Any, path: str, **params: float) -> float:
    trainer = pycrfsuite.Trainer(verbose=False, params=params)
    for pair in zip(X, y, strict=True):
        trainer.append(*pair)
    trainer.train(path)
    return float(trainer.logparser.last_iteration["loss"])


def _ours(X: Any, y: Any, **params: Any) -> float:
    return float(fg.CRF(**params).fit(X, y).loss_)


def crf(name: str, repeats: int) -> Iterator[Row]:
    """Both go from lists of feature strings to convergence, by their own default rules."""
    (X, y, *_), (new, truth, *_) = _chunking("train"), _chunking("test")
    with tempfile.NamedTemporaryFile() as file:
        for l1_penalty, l2_penalty in ((0, 1), (0.1, 0.1)):
            model = fg.CRF(l1_penalty=l1_penalty, l2_penalty=l2_penalty)
            losses = []
            is_target = not l1_penalty
            peer = partial(_crfsuite, X, y, file.name, c1=l1_penalty, c2=l2_penalty)

            def theirs(peer: Any = peer, losses: list[float] = losses) -> float:
                seconds, loss = timed(peer)
                losses.append(loss)
                return seconds

            times = medians(
                repeats if is_target else 1, lambda model=model: timed(model.fit, X, y)[0], theirs
            )
            yield Row.speedup(
                f"`CRF`, c1={l1_penalty} and c2={l2_penalty}: time to train, against CRFsuite",
                *times,
                "s",
                5 if is_target else None,
            )
            gap = model.loss_ / losses[0] - 1
            yield Row(
                "Its loss",
                f"{model.loss_:,.1f}",
                f"{losses[0]:,.1f}",
                f"{gap:+.3%}",
                "≤ 0.01%" * is_target,
                gap < 1e-4,
            )
            (tagger := pycrfsuite.Tagger()).open(file.name)
            ours, guesses = timed(model.predict, new)
            peers, others = timed(lambda tagger=tagger: list(map(tagger.tag, new)))
            scores = [chunk_f_score(truth, own) for own in (guesses, others)]
            yield Row(
                "Its chunk F1",
                *(f"{100 * own:.2f}" for own in scores),
                "",
                "93.6" * is_target,
                round(100 * scores[0], 1) >= 93.6 * is_target,
            )
            if is_target:
                yield Row.speedup("Its time to tag", ours, peers, "s", None)
                sizes = peak_bytes(_ours, X, y)[0], peak_bytes(_crfsuite, X, y, file.name)[0]
                yield Row.at_most("Its memory in training", *(size / 1e6 for size in sizes), "MB", 1)


def plain_words(name: str, repeats: int) -> Iterator[Row]:
    (_, y, *train), (_, truth, *test) = _chunking("train"), _chunking("test")
    for n_columns, label in ((1, "words alone"), (2, "words and tags")):
        X, new = (
            [list(map("\t".join, zip(*own, strict=True))) for own in zip(*part[:n_columns], strict=True)]
            for part in (train, test)
        )
        seconds, model = timed(fg.CRF().fit, X, y)
        yield Row(
            f"Default features of {label}: chunk F1, and time",
            f"{100 * chunk_f_score(truth, model.predict(new)):.2f}",
            "",
            f"{seconds:.1f} s",
            "",
            True,
        )


def hidden_states(name: str, repeats: int) -> Iterator[Row]:
    (X, y, *_), (new, truth, *_) = _chunking("train"), _chunking("test")
    cut = len(X) * 9 // 10

    def held_out(params: dict[str, Any]) -> float:
        return chunk_f_score(y[cut:], fg.CRF(random_state=0, **params).fit(X[:cut], y[:cut]).predict(X[cut:]))

    chosen = max(CANDIDATES, key=held_out)
    seconds, models = zip(
        *(timed(fg.CRF(random_state=seed, **chosen).fit, X, y) for seed in range(repeats)), strict=True
    )
    score = 100 * np.mean([chunk_f_score(truth, model.predict(new)) for model in models])
    yield Row(
        f"With {chosen}: chunk F1, and time",
        f"{score:.2f}",
        "",
        f"{score:.2f} in {np.median(seconds):.0f} s",
        "93.9",
        score >= 93.9,
    )


def order(name: str, repeats: int) -> Iterator[Row]:
    scores = [
        fg.HiddenCRF(random_state=seed)
        .fit(*ordered_sequences(seed, 200))
        .score(*ordered_sequences(100, 1000))
        for seed in range(10 * repeats)
    ]
    yield Row.at_least(
        f"`HiddenCRF`, where only order tells the class: the lowest accuracy of {len(scores)} seeds",
        min(scores),
        0.95,
    )


def sentiment(name: str, repeats: int) -> Iterator[Row]:
    """It learns from the labels of all documents, and is scored on the test documents' sentences. State k
    stands for class k. A sentence's features are its words, and its counts of the lexicon's two kinds."""
    folder = corpora.data_folder() / "sentiment"
    dev, test = (
        [
            *map(
                json.loads,
                gzip.decompress((folder / f"finegrained-{split}.jsonl.gz").read_bytes()).splitlines(),
            )
        ]
        for split in ("dev", "test")
    )
    lexicon = dict(line.split("\t") for line in (folder / "lexicon.tsv").read_text("utf-8").splitlines())

    def features(sentence: str) -> list[str]:
        words = re.findall(r"\w+(?:'\w+)?", sentence.lower())
        return [
            *sorted(set(words)),
            *(f"lexicon={lexicon[word]}" for word in words if word in lexicon),
            "bias=",
        ]

    X, y = [list(map(features, one["sentences"])) for one in test + dev], [one["label"] for one in test + dev]
    truth = np.array([label if label in ("pos", "neg") else "neu" for one in test for label in one["labels"]])
    models = (fg.HiddenCRF(3, random_state=seed).fit(X, y) for seed in range(repeats))
    ours = np.mean(
        [model.classes_[np.concatenate(model.predict_states(X[: len(test)]))] == truth for model in models]
    )
    copied = np.mean(truth == [one["label"] for one in test for _ in one["labels"]])
    yield Row.at_least("Sentences right, from documents' labels; against copying those", ours, 0.55, copied)


def lattice(name: str, repeats: int) -> Iterator[Row]:
    """Ours starts from arrays, and so sorts its graph in the time; OpenFst's is compiled beforehand."""
    ours = Lattice.from_openfst(path := corpora.data_folder() / "structure/lattice.tsv.gz")
    compiler = pywrapfst.Compiler(arc_type="log64", acceptor=True)
    compiler.write(text := gzip.decompress(path.read_bytes()).decode())
    graph = compiler.compile()
    arcs = (ours.sources, ours.targets, ours.log_weights)
    ends = {"start": 0, "finals": [int(text.split()[-1])]}

    def by_openfst() -> tuple[float, list[float]]:
        forward, backward = (
            [float(own) for own in pywrapfst.shortestdistance(graph, 1e-12, reverse=flag)]
            for flag in (False, True)
        )
        total = backward[graph.start()]
        return -total, [
            math.exp(total - forward[node] - float(arc.weight) - backward[arc.nextstate])
            for node in graph.states()
            for arc in graph.arcs(node)
        ]

    log_z, marginals = by_openfst()
    gap = max(abs(log_z - ours.log_z), np.abs(np.sort(marginals) - np.sort(ours.marginals())).max())
    yield Row(
        "`Lattice`: log Z, against OpenFst's; the largest gap in it or a marginal",
        f"{ours.log_z:.6f}",
        f"{log_z:.6f}",
        f"{gap:.0e}",
        "1e-5",
        gap < 1e-5,
    )
    times = medians(
        10 * repeats,
        lambda: timed(lambda: Lattice(*arcs, **ends).marginals())[0],
        lambda: timed(by_openfst)[0],
    )
    yield Row.speedup("Its marginals, against pynini", *(1000 * own for own in times), "ms", 10)


MEASURES = {
    same_tables: ("planted",),
    em_pass: ("planted",),
    default_fit: ("planted",),
    coverage: ("planted",),
    crf: ("chunking",),
    plain_words: ("chunking",),
    hidden_states: ("chunking",),
    order: ("planted",),
    sentiment: ("finegrained",),
    lattice: ("lattice",),
}
