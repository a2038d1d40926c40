"""The table of LDA's extensions. Every figure is a mean over as many seeds as there are repeats."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import tomotopy
from gensim.matutils import Sparse2Corpus
from gensim.models import AuthorTopicModel
from scipy.sparse import csr_array, vstack
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import r2_score

from benchmarks import corpora, peers
from benchmarks.scoring import perplexity
from benchmarks.table import Row
from benchmarks.timing import timed
from fastgibbs import (
    LDA,
    AuthorTopic,
    CommentLDA,
    CorrelatedTopics,
    LinkLDA,
    SupervisedLDA,
    SupervisedLDAClassifier,
)

N_RANKED = 20

# Perplexities after 600 sweeps from a random start, which the shorter default runs must match.
FROM_RANDOM_START, AUTHORS_FROM_RANDOM_START = {"20news": 2268, "nips": 1885}, 2990


class Part(NamedTuple):
    X: csr_array
    side: dict[str, list]


def split(name: str, held_out: int = 0) -> tuple[Part, Part]:
    """20news has its own test set; the others hold out every tenth document."""
    X, side = corpora.with_side_data(name)
    if name == "20news":
        train, test = corpora.train_and_test(name)
        return Part(train, side), Part(test, {"y": corpora.posts("label", ("test",))})
    is_test = np.arange(X.shape[0]) % 10 == held_out
    X = X[:, X[~is_test].sum(axis=0) > 0]
    train, test = (
        Part(X[rows], {kind: [entries[row] for row in rows] for kind, entries in side.items()})
        for rows in (np.flatnonzero(~is_test), np.flatnonzero(is_test))
    )
    return train, test


def means_over_seeds(repeats: int, run: Callable[[int], dict[str, float]]) -> dict[str, float]:
    runs = [run(seed) for seed in range(repeats)]
    return {name: float(np.mean([figures[name] for figures in runs])) for name in runs[0]}


def _fit_beside_lda(
    model: BaseEstimator, train: Part, seed: int
) -> tuple[BaseEstimator, LDA, dict[str, float]]:
    """Both fitted, and their times in all and for a token of a sweep. Comments and links are tokens too."""
    ours, lda = clone(model).set_params(random_state=seed), LDA(model.n_components, random_state=seed)
    seconds, lda_seconds = timed(ours.fit, train.X, **train.side)[0], timed(lda.fit, train.X)[0]
    n_words = train.X.sum()
    n_others = sum(post.sum() for post in train.side.get("comments", ()))
    n_others += sum(map(len, chain(train.side.get("links", ()), train.side.get("commenters", ()))))
    return ours, lda, {
        "seconds": seconds,
        "token": 1e9 * seconds / ours.n_iter_ / (n_words + n_others),
        "LDA's token": 1e9 * lda_seconds / lda.n_iter_ / n_words,
    }  # fmt: skip


def _token_row(figures: dict[str, float]) -> Row:
    return Row.at_most(
        "Its time for a token, against LDA's", figures["token"], figures["LDA's token"], "ns", 3
    )


def higher(measure: str, ours: float, theirs: float) -> Row:
    return Row(measure, f"{ours:.3f}", f"{theirs:.3f}", f"{ours - theirs:+.3f}", "higher", ours > theirs)


def _tomotopy_fit(model: tomotopy.LDAModel, X: csr_array, n_sweeps: int, y: list | None = None) -> float:
    for row in peers.filled_rows(X):
        model.add_doc(peers.tokens(X, row), **({"y": [y[row]]} if y else {}))
    return timed(model.train, n_sweeps, workers=1)[0]


def tomotopy_infer(model: tomotopy.LDAModel, X: csr_array) -> tuple[list, np.ndarray]:
    documents = [model.make_doc(peers.tokens(X, row)) for row in range(X.shape[0])]
    return documents, np.array(model.infer(documents, workers=1)[0], np.float64)


def supervised(name: str, repeats: int) -> Iterator[Row]:
    train, test = split(name)
    # tomotopy fixes the variances at 1, so the ratings would hardly shape its topics in their own units.
    mean, scale = np.mean(train.side["y"]), np.std(train.side["y"])
    y, truth = (((np.array(part.side["y"]) - mean) / scale).tolist() for part in (train, test))
    train = Part(train.X, {"y": y})

    def run(seed: int) -> dict[str, float]:
        ours, lda, figures = _fit_beside_lda(SupervisedLDA(20), train, seed)
        ridge = RidgeCV(np.logspace(-3, 2, 11)).fit(lda.transform(train.X), y)
        peer = tomotopy.SLDAModel(k=20, vars="l", seed=seed)
        return figures | {
            "peer's seconds": _tomotopy_fit(peer, train.X, 1000, y),
            "peer": r2_score(truth, np.ravel(peer.estimate(tomotopy_infer(peer, test.X)[0]))),
            "ridge": ridge.score(lda.transform(test.X), truth),
            "ours": r2_score(truth, ours.predict(test.X)),
        }

    means = means_over_seeds(repeats, run)
    yield higher("`SupervisedLDA`, K=20: R², against LDA and ridge regression", means["ours"], means["ridge"])
    yield higher("The same, against tomotopy's `SLDAModel`", means["ours"], means["peer"])
    yield Row.speedup("Its time", means["seconds"], means["peer's seconds"], "s", 3)
    yield _token_row(means)


def classifier(name: str, repeats: int) -> Iterator[Row]:
    train, test = split(name)

    def run(seed: int) -> dict[str, float]:
        ours, lda, figures = _fit_beside_lda(SupervisedLDAClassifier(50), train, seed)
        logistic = LogisticRegressionCV(Cs=[1, 10, 100], cv=3, max_iter=1000, scoring="accuracy")
        logistic.fit(lda.transform(train.X), train.side["y"])
        return figures | {
            "ours": np.mean(ours.predict(test.X) == test.side["y"]),
            "logistic": np.mean(logistic.predict(lda.transform(test.X)) == test.side["y"]),
        }

    means = means_over_seeds(repeats, run)
    label = "`SupervisedLDAClassifier`, K=50: accuracy, against LDA and logistic regression"
    yield higher(label, means["ours"], means["logistic"])
    yield _token_row(means)


def authors(name: str, repeats: int) -> Iterator[Row]:
    train, test = split(name)
    papers = defaultdict(list)
    for row, names in enumerate(train.side["authors"]):
        for author in names:
            papers[author].append(row)
    known = [[author for author in names if author in papers] for names in test.side["authors"]]
    scored = test.X[[row for row, names in enumerate(known) if names]]
    bags, words = list(Sparse2Corpus(train.X.T)), {word: str(word) for word in range(train.X.shape[1])}

    def score(mixtures: dict[str, np.ndarray], topic_word: np.ndarray) -> float:
        means = [np.mean([mixtures[author] for author in names], axis=0) for names in known if names]
        return perplexity(scored, np.array(means), topic_word)

    def run(seed: int) -> dict[str, float]:
        sampler, _, figures = _fit_beside_lda(AuthorTopic(100, inference="collapsed"), train, seed)
        figures["EM's seconds"], em = timed(AuthorTopic(100, random_state=seed).fit, train.X, **train.side)
        for label, ours in (("sampler", sampler), ("EM", em)):
            figures[label] = score(
                dict(zip(ours.authors_, ours.author_topic_, strict=True)), ours.topic_word_
            )
        settings = {"author2doc": dict(papers), "passes": 20, "eval_every": None, "random_state": seed}
        seconds, peer = timed(AuthorTopicModel, bags, 100, words, **settings)
        mixtures = peer.state.gamma / peer.state.gamma.sum(axis=1, keepdims=True)
        return figures | {
            "peer's seconds": seconds,
            "peer": score(
                {author: mixtures[row] for author, row in peer.author2id.items()}, peer.get_topics()
            ),
        }

    means = means_over_seeds(repeats, run)
    yield Row.lower("`AuthorTopic`, K=100: perplexity, against gensim", means["EM"], means["peer"], 0)
    yield Row.speedup("Its time", means["EM's seconds"], means["peer's seconds"], "s", 20)
    yield Row.lower("The same by the sampler: perplexity", means["sampler"], means["peer"], 0)
    yield Row.lower("Against 600 sweeps from a random start", means["sampler"], AUTHORS_FROM_RANDOM_START, 0)
    yield Row.speedup("Its time", means["seconds"], means["peer's seconds"], "s", 10)
    yield _token_row(means)


def recall(rankings: list[list], wanted: list[list]) -> float:
    """Of all distinct pairs of a document and a label, those that training never saw included."""
    pairs = zip(rankings, map(set, wanted), strict=True)
    return sum(len(labels.intersection(ranking)) for ranking, labels in pairs) / sum(
        map(len, map(set, wanted))
    )


def popular_recall(seen: list[list], wanted: list[list]) -> float:
    popular = Counter(chain.from_iterable(map(set, seen))).most_common(N_RANKED)
    return recall([[label for label, _ in popular]] * len(wanted), wanted)


def links(name: str, repeats: int) -> Iterator[Row]:
    train, test = split(name)

    def run(seed: int) -> dict[str, float]:
        ours, _, figures = _fit_beside_lda(LinkLDA(50), train, seed)
        return figures | {"ours": recall(ours.predict_links(test.X, N_RANKED), test.side["links"])}

    means, popular = means_over_seeds(repeats, run), popular_recall(train.side["links"], test.side["links"])
    label = "`LinkLDA`, K=50: recall in the top 20, against popularity"
    ratio = means["ours"] / popular if popular else np.inf
    yield Row(label, f"{means['ours']:.3f}", f"{popular:.3f}", f"{ratio:.2f}x", "2x", ratio >= 2)
    yield _token_row(means)


def comments(name: str, repeats: int) -> Iterator[Row]:
    train, test = split(name)
    totals = vstack(train.side["comments"]).sum(axis=0)
    words = csr_array(np.array([post.sum(axis=0) * (totals > 0) for post in test.side["comments"]]))
    unigram = min(
        perplexity(words, np.ones((words.shape[0], 1)), (totals + added)[None] / (totals + added).sum())
        for added in (0, 0.1, 1)
    )

    def run(seed: int) -> dict[str, float]:
        ours, _, figures = _fit_beside_lda(CommentLDA(50), train, seed)
        return figures | {
            "words": perplexity(words, ours.transform(test.X), ours.topic_comment_word_),
            "people": recall(ours.predict_commenters(test.X, N_RANKED), test.side["commenters"]),
        }

    means = means_over_seeds(repeats, run)
    popular = popular_recall(train.side["commenters"], test.side["commenters"])
    yield Row.lower(
        "`CommentLDA`, K=50: perplexity of comments, against unigrams", means["words"], unigram, 0
    )
    yield higher("Recall of commenters in the top 20, against popularity", means["people"], popular)
    yield _token_row(means)


def _correlated_peer(train: csr_array, n_topics: int) -> tuple[tomotopy.CTModel, float] | None:
    """The first of five seeds that makes 200 sweeps without reporting a numerical failure, and its time."""
    for seed in range(5):
        peer = tomotopy.CTModel(k=n_topics, seed=seed)
        with peers.complaints() as complaints:
            seconds = _tomotopy_fit(peer, train, 0)
            while peer.global_step < 200 and not complaints():
                seconds += timed(peer.train, 10, workers=1)[0]
            if not complaints():
                return peer, seconds
            print(f"Discarded CTModel's seed {seed} by sweep {peer.global_step}: {complaints()[:200]!r}")
    return None


def _completion(model: BaseEstimator, name: str, seed: int) -> dict[str, float]:
    """The time of a fit, and its perplexity on one half of each test document given the other."""
    train, observed, held_out = _train_and_halves(name)
    seconds = timed(model.set_params(random_state=seed).fit, train)[0]
    return {
        "seconds": seconds,
        "perplexity": perplexity(held_out, model.transform(observed), model.topic_word_),
    }


def _train_and_halves(name: str) -> tuple[csr_array, csr_array, csr_array]:
    train, test = corpora.train_and_test(name)
    observed, held_out = corpora.halves(test)
    return train, *(part[peers.filled_rows(observed)] for part in (observed, held_out))


def correlated(name: str, repeats: int) -> Iterator[Row]:
    ours, lda = (
        means_over_seeds(repeats, partial(_completion, kind(50), name)) for kind in (CorrelatedTopics, LDA)
    )
    label = "`CorrelatedTopics`, K=50: perplexity, against 600 sweeps from a random start"
    yield Row.lower(label, ours["perplexity"], FROM_RANDOM_START[name], 0)
    yield Row.at_most("Its time, against `LDA`'s", ours["seconds"], lda["seconds"], "s", 2)


def correlated_beside_peer(name: str, repeats: int) -> Iterator[Row]:
    """With 20 topics, as the peer often fails with more."""
    train, observed, held_out = _train_and_halves(name)
    ours, mean_field = (
        means_over_seeds(repeats, partial(_completion, CorrelatedTopics(20, inference=inference), name))
        for inference in ("collapsed", "variational")
    )
    if not (sound := _correlated_peer(train, 20)):
        yield Row("Against tomotopy's `CTModel`", "", "every run failed", "", "", True)
        return
    peer, peer_seconds = sound
    theirs = perplexity(held_out, tomotopy_infer(peer, observed)[1], peers.tomotopy_topic_word(peer))
    yield Row.lower("`CorrelatedTopics`, K=20: perplexity, against `CTModel`", ours["perplexity"], theirs, 0)
    yield Row.speedup("Its time, against `CTModel`'s", ours["seconds"], peer_seconds, "s", 5)
    yield Row.lower("By mean field: perplexity", mean_field["perplexity"], theirs, 0)
    yield Row.speedup("By mean field: time", mean_field["seconds"], peer_seconds, "s", None)


MEASURES = {
    supervised: ("reviews",),
    classifier: ("20news",),
    authors: ("nips",),
    links: ("cora", "cora-reversed"),
    comments: ("blog",),
    correlated: ("20news", "nips"),
    correlated_beside_peer: ("20news",),
}
