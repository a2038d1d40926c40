"""The table of the grammars, and of their charts beside torch-struct."""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import fastgibbs as fg
from benchmarks import corpora
from benchmarks.table import Row
from benchmarks.timing import medians, timed
from fastgibbs._inference.chart import Chart, Sentences
from fastgibbs._inference.head_chart import HeadChart, HeadWeights, Tokens
from fastgibbs._inference.rules import NONE, Layout
from fastgibbs._training.workers import Workers
from fastgibbs._trees.tree import Tree
from fastgibbs.metrics import attachment_accuracy, bracket_f_score, bracketing_accuracy
from fastgibbs.metrics._trees import NO_WORDS
from fastgibbs.readers import read_dependencies, read_trees
from tests.planted_trees import planted_grammar, planted_treebank

N_WORDS, N_SYMBOLS, N_TAGS, N_SENTENCES = 20, 16, 40, 2048
BATCH_SIZES = (1, 4, 16, 64, 256, 1024)
PENN_LEAVES = ("CC", "DT", "PDT", "POS", "PRP$", "RP")


def _torch() -> tuple[Any, Any]:
    import torch
    import torch_struct

    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)
    warnings.filterwarnings("ignore", module="torch")
    return torch, torch_struct


def _against(
    label: str, ours: Callable[[], Any], peer: Callable[[int], Any], sizes: Any, repeats: int, target: int
) -> Row:
    """Microseconds for a sentence. `peer` gives the job for a batch of that size."""

    def for_each(job: Callable[[], Any], n: int) -> float:
        return 1e6 * timed(job)[0] / n

    jobs = {size: partial(for_each, peer(size), size) for size in sizes}
    best = min(jobs, key=lambda size: min(jobs[size]() for _ in range(3)))
    times = medians(3 * repeats, partial(for_each, ours, N_SENTENCES), jobs[best])
    return Row.speedup(f"{label}, against torch-struct in batches of {best}", *times, "µs", target)


def _agreement(ours: Any, theirs: Any) -> Row:
    gap = float(np.abs(ours - theirs.detach().numpy()).max())
    return Row("The largest difference between their results", "", "", f"{gap:.0e}", "1e-3", gap < 1e-3)


def inside(name: str, repeats: int) -> Iterator[Row]:
    """One grammar, with as many preterminals as other symbols, which is torch-struct's form."""
    (torch, torch_struct), rng, n = _torch(), np.random.default_rng(0), N_SYMBOLS
    binary, of_words = rng.dirichlet(np.ones(4 * n * n), n), rng.dirichlet(np.ones(N_TAGS), n)
    words = rng.integers(N_TAGS, size=(N_SENTENCES, N_WORDS), dtype=np.int32)
    rules = [*np.ndindex(n, 2 * n, 2 * n), *((n + tag, NONE, word) for tag, word in np.ndindex(n, N_TAGS))]
    rules += [(2 * n, top, NONE) for top in range(n)]
    layout = Layout.of(np.array(rules, np.int32), 2 * n + 1, N_TAGS, 2 * n, 2 * n + 1)
    weights = np.concatenate([binary.ravel(), of_words.ravel(), np.full(n, 1 / n)])
    sentences = Sentences(words.ravel(), N_WORDS * np.arange(N_SENTENCES + 1), N_WORDS)

    def peer(size: int) -> Callable[[], Any]:
        tables = of_words.T[words[:size]], [binary.reshape(n, 2 * n, 2 * n)] * size, np.full((size, n), 1 / n)
        logs = tuple(torch.tensor(np.log(table), dtype=torch.float32) for table in tables)
        return torch.no_grad()(lambda: torch_struct.SentCFG(logs).partition)

    def ours() -> Any:
        return Chart(layout, weights, sentences, Workers(1)).log_weights()

    yield _against("An inside pass", ours, peer, BATCH_SIZES[:4], repeats, 50)
    yield _agreement(ours()[:4], peer(4)())


def dependency_marginals(name: str, repeats: int) -> Iterator[Row]:
    """Our chart also weighs the decisions to stop. Here they weigh 1, as torch-struct has none."""
    (torch, torch_struct), rng, diagonal = _torch(), np.random.default_rng(0), np.arange(N_WORDS)
    weights = HeadWeights(rng.random((1, N_TAGS)), rng.random((N_TAGS, 2, N_TAGS)), np.ones((N_TAGS, 8)))
    tags = rng.integers(N_TAGS, size=(N_SENTENCES, N_WORDS), dtype=np.int32)
    tokens = Tokens(tags.ravel(), tags.ravel(), N_WORDS * np.arange(N_SENTENCES + 1), N_WORDS)
    arcs = weights.arcs[tags[:, :, None], np.tri(N_WORDS, dtype=int), tags[:, None]]
    arcs[:, diagonal, diagonal] = weights.roots[0, tags]

    def peer(size: int) -> Callable[[], Any]:
        logs = torch.tensor(np.log(arcs[:size]), dtype=torch.float32, requires_grad=True)
        return lambda: torch_struct.DependencyCRF(logs, multiroot=False).marginals

    def ours() -> Any:
        return HeadChart(weights, tokens, Workers(1)).posteriors()[0]

    yield _against("Dependency marginals", ours, peer, BATCH_SIZES, repeats, 30)
    first = ours().reshape(-1, N_WORDS, N_WORDS + 1)[0]
    yield _agreement(first[:, 1:].T + np.diag(first[:, 0]), peer(1)()[0])


@cache
def treebank(split: str) -> Any:
    return read_trees(corpora.data_folder() / f"trees/wsj.{split}.trees.gz")


def _percent(label: str, ours: float, target: float | None, theirs: float | None = None) -> Row:
    against, result = "" if theirs is None else f"{100 * theirs:.1f}", f"{100 * ours:.1f}"
    return Row(label, result, against, result * bool(target), f"{target or ''}", 100 * ours >= (target or 0))


def recovery(name: str, repeats: int) -> Iterator[Row]:
    """From 2,000 sentences without brackets, scored on 1,000 others."""
    (X, _), (new, _) = planted_treebank(2000), planted_treebank(1000, 1)
    true, n_tokens = fg.PCFG.from_string(planted_grammar()).score(new), sum(map(len, new))
    found = np.mean([fg.PCFG(random_state=seed).fit(X).score(new) for seed in range(repeats)])
    figures = f"{found / n_tokens:.3f}", f"{true / n_tokens:.3f}", f"{found / true - 1:.1%} lower"
    yield Row(
        "`PCFG`: log-likelihood of a word, against the planted grammar's",
        *figures,
        "within 1%",
        found > 1.01 * true,
    )


def induction(name: str, repeats: int) -> Iterator[Row]:
    """On tags without punctuation."""

    def stripped(split: str) -> tuple[list[Any], list[str]]:
        trees = [
            tree.with_words([tag not in NO_WORDS for tag in tree.tags()])
            for tree in map(Tree.read, treebank(split).trees)
        ]
        return [tree.tags() for tree in trees], list(map(str, trees))

    (X, y), (new, gold) = stripped("train"), stripped("test")
    branching = [str(Tree(tags, [("X", i, len(tags)) for i in range(len(tags))])) for tags in new]
    runs = [timed(fg.PCFG(random_state=seed).fit, X, y) for seed in range(repeats)]
    share = np.mean([bracketing_accuracy(gold, model.predict(new)) for _, model in runs])
    seconds = np.mean([own for own, _ in runs])
    label = f"`PCFG` with brackets, in {seconds:.0f} s: % that cross none, against right-branching"
    yield _percent(label, share, 80, bracketing_accuracy(gold, branching))
    found = fg.PCFG(random_state=0).fit([tags for tags in X if len(tags) <= 15]).predict(new)
    yield _percent(
        "The same without brackets, from sentences of up to 15 words",
        bracketing_accuracy(gold, found),
        None,
        bracketing_accuracy(gold, branching),
    )


def valence(name: str, repeats: int) -> Iterator[Row]:
    """It learns from the tags of all sentences of up to 10 words, and is scored on them. No seed matters."""
    parts = [
        read_dependencies(corpora.data_folder() / f"trees/{name}.{split}.conllu.gz")
        for split in ("train", "dev", "test")
    ]
    X, gold = ([own for part in parts for own in part[side] if len(own) <= 10] for side in (1, 2))
    baseline = attachment_accuracy(gold, [[*range(2, len(own) + 1), 0] for own in X])
    settings: list[tuple[dict[str, Any], float | None]] = {
        "wsj": [
            ({}, 48),
            ({"inference": "em"}, 45),
            ({"inference": "logistic_normal"}, None),
            ({"leaves": PENN_LEAVES}, 60),
        ],
        "ewt": [({}, 53), ({"leaves": None}, None), ({"leaves": None, "inference": "em"}, None)],
    }[name]
    for params, target in settings:
        seconds, found = timed(fg.DependencyGrammar(**params).fit_predict, X)
        listed = ", ".join(
            f"{key}={'[...]' if value is PENN_LEAVES else repr(value)}" for key, value in params.items()
        )
        label = f"`DependencyGrammar({listed})`, in {seconds:.2g} s: % of heads, against the next word"
        yield _percent(label, attachment_accuracy(gold, found), target, baseline)


def _parser_rows(make: Any, repeats: int, targets: tuple[float, float, float | None]) -> Iterator[Row]:
    (X, _, y), (new, _, gold), label = treebank("train"), treebank("test"), f"`{make.__name__}`"
    plain, figures = fg.LatentPCFG(1, n_grammars=1).fit(X, y).score(new, gold), []
    for seed in range(repeats):
        training, model = timed(make(random_state=seed).fit, X, y)
        parsing, found = timed(model.predict, new)
        figures.append((bracket_f_score(gold, found), training, len(new) / parsing))
    score, training, speed = np.mean(figures, axis=0)
    yield _percent(f"{label}: labelled F1, against the plain grammar", score, targets[0], plain)
    yield Row(
        "Its time to train",
        f"{training:.1f} s",
        "",
        f"{training:.1f} s",
        f"≤ {targets[1]} s",
        training <= targets[1],
    )
    yield Row(
        "The sentences that it parses in a second",
        f"{speed:.0f}",
        "",
        f"{speed:.0f}",
        f"{targets[2] or ''}",
        speed >= (targets[2] or 0),
    )


def latent(name: str, repeats: int) -> Iterator[Row]:
    return _parser_rows(fg.LatentPCFG, repeats, (86.5, 30, 100))


def fragments(name: str, repeats: int) -> Iterator[Row]:
    return _parser_rows(fg.TreeSubstitutionGrammar, repeats, (82, 60, None))


MEASURES = {
    inside: ("planted",),
    dependency_marginals: ("planted",),
    recovery: ("planted",),
    induction: ("wsj",),
    valence: ("wsj", "ewt"),
    latent: ("wsj",),
    fragments: ("wsj",),
}
