"""The table of the models of meaning. Each row has a simple baseline, and the model without its hidden
variable."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import tomotopy
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import average_precision_score, v_measure_score

import fastgibbs as fg
from benchmarks import corpora, geoquery
from benchmarks.corpora import lines_of
from benchmarks.table import Row
from benchmarks.timing import medians, timed
from fastgibbs.meaning._shared.words import in_lower_case, read_tokens
from fastgibbs.meaning.coreference.links import USUAL_WEIGHTS, Links
from fastgibbs.meaning.coreference.mentions import Mentions
from fastgibbs.meaning.sentiment.sentences import NEGATIONS, Marked
from fastgibbs.metrics import b_cubed_f_score
from fastgibbs.text._stop_words import ENGLISH

TOKEN = re.compile(r"\w+(?:[-.,']\w+)*|[^\w\s]")


def rows_of(name: str) -> list[list[str]]:
    return [line.split("\t") for line in lines_of(name)[1:]]


def records(name: str) -> list[Any]:
    return list(map(json.loads, lines_of(name)))


def _geoquery(notation: str) -> tuple[Any, ...]:
    training = (
        first + second
        for first, second in zip(
            *(geoquery.questions(notation, own) for own in ("train", "dev")), strict=True
        )
    )
    return *training, *geoquery.questions(notation, "test")


def _nearest(X: Any, y: Any, new: Any, names: Any) -> list[str]:
    """The form of the training question with most words in common, with the new question's name in place of
    its own."""

    def named(words: list[str]) -> tuple[set[str], list[str]]:
        phrase = max((own for own, _ in names if f" {own} " in f" {' '.join(words)} "), key=len, default="")
        return set(words) - set(phrase.split()), [form for own, form in names if own == phrase]

    known, found = list(map(named, X)), []
    for words, forms in map(named, new):
        best = max(range(len(X)), key=lambda n: len(words & known[n][0]) / len(words | known[n][0]))
        old = next((own for own in known[best][1] if own in y[best]), None)
        alike = [own for own in forms if old and (own[:4] == old[:4] if "(" in old else own[-2:] == old[-2:])]
        found.append(y[best].replace(old, (alike or forms)[0]) if old and forms else y[best])
    return found


def logical_forms(name: str, repeats: int) -> Iterator[Row]:
    (X, y, new, gold), names = _geoquery(name), geoquery.names(name)

    def share(found: Any) -> float:
        return float(
            np.mean(
                [
                    str(own).replace(" ", "") == true.replace(" ", "")
                    for own, true in zip(found, gold, strict=True)
                ]
            )
        )

    def run(seed: int, given: Any) -> float:
        return share(fg.SemanticParser(random_state=seed).fit(X, y, names=given).predict(new))

    seconds, score = np.mean([timed(run, seed, names) for seed in range(repeats)], axis=0)
    label = f"`SemanticParser`, in {seconds:.0f} s: exact forms, against the nearest question's"
    yield Row.at_least(label, score, {"funql": 0.80, "lambda": 0.79}[name], share(_nearest(X, y, new, names)))
    yield Row.at_least("Without the list of names", run(0, None), None)


def answers(name: str, repeats: int) -> Iterator[Row]:
    """A test question whose true form the executor cannot run counts as wrong."""
    (X, y, new, gold), database = _geoquery(name), geoquery.Database()

    def answer(form: Any) -> Any:
        with suppress(Exception):
            return database.execute(form)

    def share(found: Any) -> float:
        return float(
            np.mean(
                [
                    answer(true) is not None and answer(own) == answer(true)
                    for own, true in zip(found, gold, strict=True)
                ]
            )
        )

    used = [
        (words, answer(form)) for words, form in zip(X, y, strict=True) if answer(form)
    ]  # an empty answer teaches nothing
    given = {"names": database.names(), "execute": database.execute, "forms": database.forms()}
    runs = [
        timed(fg.SemanticParser(random_state=seed).fit, *zip(*used, strict=True), **given)
        for seed in range(repeats)
    ]
    seconds, score = np.mean([(own, share(model.predict(new))) for own, model in runs], axis=0)
    label = f"From answers alone, in {seconds:.0f} s: right answers, against the nearest question's form"
    yield Row.at_least(label, score, 0.70, share(_nearest(X, y, new, database.names())))


def candidates(split: str) -> tuple[Any, ...]:
    questions = records(f"answers/trecqa-{split}.jsonl.gz")
    pairs = [(own["question"], candidate) for own in questions for candidate in own["candidates"]]
    X, heads = ([(first[key], second[key]) for first, second in pairs] for key in ("tokens", "heads"))
    return (
        X,
        np.array([second["label"] for _, second in pairs]),
        heads,
        list(accumulate(len(own["candidates"]) for own in questions)),
    )


def answer_ranking(name: str, repeats: int) -> Iterator[Row]:
    """Only questions with a right and a wrong candidate count."""
    (X, y, heads, _), (new, gold, new_heads, ends) = candidates("train"), candidates("test")

    def mean_precision(has_heads: bool, **params: Any) -> float:
        model = fg.PairMatcher(**params).fit(X, y, heads=heads if has_heads else None)
        scores = model.decision_function(new, heads=new_heads if has_heads else None)
        by_question = zip(np.split(gold, ends), np.split(scores, ends), strict=True)
        return float(
            np.mean(
                [
                    average_precision_score(own, ranked)
                    for own, ranked in by_question
                    if 0 < own.sum() < len(own)
                ]
            )
        )

    bare = mean_precision(False, use_alignment=False)
    yield Row.at_least(
        "`PairMatcher` with heads: MAP, against its overlaps alone", mean_precision(True), 0.75, bare
    )
    yield Row.at_least("Without heads", mean_precision(False), 0.75, bare)


def paraphrases(name: str, repeats: int) -> Iterator[Row]:
    rows = rows_of("paraphrase/mrpc.tsv.gz")
    training, test = (
        ([(TOKEN.findall(row[2]), TOKEN.findall(row[3])) for row in own], [int(row[1]) for row in own])
        for own in ([row for row in rows if (row[0] == "test") == is_test] for is_test in (False, True))
    )
    model, bare = (fg.PairMatcher(use_alignment=own).fit(*training) for own in (True, False))
    yield Row.at_least(
        "`PairMatcher`: accuracy, against its overlaps alone", model.score(*test), 0.76, bare.score(*test)
    )
    speed = len(test[0]) / medians(repeats, lambda: timed(model.predict, test[0])[0])[0]
    yield Row("Pairs in a second", f"{speed:,.0f}", "", f"{speed:,.0f}", "5,000", speed >= 5000)


def senses(name: str, repeats: int) -> Iterator[Row]:
    """LDA takes each use as a document, and gives it its main topic. It has the best of four windows for each
    word, of which the wider two lack the function words."""

    def by_lda(window: int, X: Any, seed: int) -> list[int]:
        model = tomotopy.LDAModel(k=8, seed=seed)
        for tokens, at in X:
            near = tokens[max(at - window, 0) : at + window + 1]
            model.add_doc([own for own in near if window < 10 or own == tokens[at] or own not in ENGLISH])
        model.optim_interval = 0
        model.train(500, workers=1)
        return [int(np.argmax(own.get_topic_dist())) for own in model.docs]

    def ours(n_components: Any, X: Any, seed: int) -> Any:
        return fg.WordSenses(n_components, random_state=seed).fit_predict(X)

    scores = []
    for word in ("line", "serve", "hard"):
        rows = rows_of(f"senses/{word}.tsv.gz")
        X, gold = [(row[3].split(), int(row[2])) for row in rows], [row[1] for row in rows]
        scores.append(
            [
                np.mean([v_measure_score(gold, job(X, seed)) for seed in range(repeats)])
                for job in (
                    partial(ours, 8),
                    *(partial(by_lda, n) for n in (3, 9, 10, 50)),
                    partial(ours, "auto"),
                )
            ]
        )
        scores[-1][1:-1] = [max(scores[-1][1:-1])]
        yield Row.at_least(
            f"`WordSenses(8)` on {word}: V-measure, against tomotopy's LDA",
            scores[-1][0],
            None,
            scores[-1][1],
        )
    given, theirs, inferred = np.mean(scores, axis=0)
    yield Row.at_least("Their mean", given, 0.35, theirs)
    yield Row.at_least("With the number inferred", inferred, None)


def sentiment(name: str, repeats: int) -> Iterator[Row]:
    """It learns from all reviews' words, and is scored on the test reviews. A tie counts half for the
    lexicon."""
    lexicon, scores = dict(line.split("\t") for line in lines_of("sentiment/lexicon.tsv")), []
    for kind in ("books", "dvd", "electronics"):
        rows = rows_of(f"sentiment/{kind}.tsv.gz")
        X = [TOKEN.findall(row[2]) for row in rows]
        is_test = np.array([row[0] == "test" for row in rows])
        gold = np.array([row[1] for row in rows])
        marked = Marked.of(in_lower_case(read_tokens(X)), NEGATIONS)
        signs = np.outer(
            [{"pos": 1, "neg": -1}.get(lexicon.get(word), 0) for word in marked.tokens.symbols], [1, -1]
        ).ravel()
        votes = np.sign([own.sum() for own in marked.tokens.split(signs[marked.forms])]) * np.where(
            gold == "pos", 1, -1
        )
        found = [
            [
                fg.SentimentTopics(n, lexicon=lexicon, random_state=seed).fit(X).predict(X)
                for seed in range(repeats)
            ]
            for n in (10, 1)
        ]
        scores.append(
            [*(np.array(found) == gold)[:, :, is_test].mean(axis=(1, 2)), (votes[is_test].mean() + 1) / 2]
        )
        yield Row.at_least(
            f"`SentimentTopics` on {kind}: accuracy, against the lexicon with negation",
            scores[-1][0],
            None,
            scores[-1][2],
        )
    ours, with_one, theirs = np.mean(scores, axis=0)
    yield Row.at_least("Their mean", ours, 0.76, theirs)
    yield Row.at_least("With one subject", with_one, None)


def _entities(documents: list[Any]) -> list[list[int]]:
    return [[mention["entity"] for mention in own["mentions"]] for own in documents]


def coreference(name: str, repeats: int) -> Iterator[Row]:
    X = records(f"coreference/{name}-test.jsonl.gz")
    heads = [
        [own["sentences"][mention["sentence"]][mention["head"]].lower() for mention in own["mentions"]]
        for own in X
    ]
    ours, bare = (
        np.mean(
            [
                b_cubed_f_score(_entities(X), fg.Coreference(use_types=own, random_state=seed).fit_predict(X))
                for seed in range(repeats)
            ]
        )
        for own in (True, False)
    )
    yield Row.at_least(
        "`Coreference`: B-cubed, against matching heads",
        ours,
        {"litbank": 0.70, "gum": 0.76}[name],
        b_cubed_f_score(_entities(X), heads),
    )
    yield Row.at_least("Without the entities' types", bare, None)


def link_weights(name: str, repeats: int) -> Iterator[Row]:
    """Finds the usual weights of links."""
    X = [own for corpus in ("litbank", "gum") for own in records(f"coreference/{corpus}-dev.jsonl.gz")]
    weights = Links.of(mentions := Mentions.read(X)).learn_weights(
        mentions.read_entities(_entities(X)), 0 * USUAL_WEIGHTS
    )
    yield Row("The weights", str(weights.round(2).reshape(-1, 4).tolist()), "", "", "", True)


def _splits(name: str) -> Iterator[tuple[Any, ...]]:
    table = np.loadtxt(corpora.data_folder() / f"regression/{name}.tsv", skiprows=1)
    for line in lines_of(f"regression/{name}-test-rows.txt"):
        is_test = np.isin(np.arange(len(table)), list(map(int, line.split())))
        yield table[~is_test, :-1], table[~is_test, -1], table[is_test, :-1], table[is_test, -1]


def networks(name: str, repeats: int) -> Iterator[Row]:
    """Means over the 20 splits, each with a seed of its own."""
    rows = []
    for seed, (X, y, new, gold) in enumerate(_splits(name)):
        seconds, model = timed(fg.BayesianMLPRegressor(random_state=seed).fit, X, y)
        low, high = model.predict_interval(new).T
        means, deviations = BayesianRidge().fit(X, y).predict(new, return_std=True)
        linear = np.mean(-(((gold - means) / deviations) ** 2) / 2 - np.log(deviations * np.sqrt(2 * np.pi)))
        _, draws, noises = next(model._normals(new))
        single = np.mean(-(((gold[:, None] - draws) / noises) ** 2) / 2 - np.log(noises * np.sqrt(2 * np.pi)))
        rows.append(
            [
                seconds,
                model.score_samples(new, gold).mean(),
                linear,
                single,
                np.mean((low < gold) & (gold < high)),
            ]
        )
    seconds, ours, linear, single, coverage = np.mean(rows, axis=0)
    target = {"concrete": -2.88, "wine": -0.93}[name]
    yield Row.at_least(
        f"`BayesianMLPRegressor`, in {seconds:.1f} s: log-likelihood, against linear regression",
        ours,
        target,
        linear,
    )
    yield Row("That of one draw alone", f"{single:.3f}", "", "", "", True)
    yield Row(
        "What 90% intervals cover",
        f"{coverage:.1%}",
        "",
        f"{coverage:.1%}",
        "85 to 95%",
        0.85 <= coverage <= 0.95,
    )


def network_speed(name: str, repeats: int) -> Iterator[Row]:
    """NUTS has the same priors, not centred, and 50 units. Its time leaves out compiling. Both are pinned to
    one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    import jax
    import numpyro
    from numpyro.diagnostics import effective_sample_size
    from numpyro.distributions import Gamma, Normal

    X, y, new, _ = next(_splits(name))
    scaled, new_scaled = (
        (np.column_stack([(own - X.mean(axis=0)) / X.std(axis=0), np.ones(len(own))])) for own in (X, new)
    )
    targets = (y - y.mean()) / y.std()

    def network() -> None:
        n = scaled.shape[1]
        scales = numpyro.sample("precisions", Gamma(1, np.append(np.full(n + 1, 0.5), 0.01))) ** -0.5
        first, second = (
            numpyro.sample(own, Normal().expand(shape))
            for own, shape in (("first", (n, 50)), ("second", (50,)))
        )
        bias = numpyro.sample("bias", Normal(0, 0.1**-0.5))
        means, predictions = (
            jax.numpy.tanh(own @ (first * scales[:n, None])) @ (second * scales[n]) + bias
            for own in (scaled, new_scaled)
        )
        numpyro.deterministic("predictions", predictions)
        numpyro.sample("y", Normal(means, scales[-1]), obs=targets)

    def peer(n_draws: int) -> Any:
        sampler = numpyro.infer.MCMC(
            numpyro.infer.NUTS(network), num_warmup=n_draws * 2 // 3, num_samples=n_draws, progress_bar=False
        )
        sampler.run(jax.random.PRNGKey(0))
        return np.asarray(sampler.get_samples()["predictions"])

    def ours(seed: int) -> Any:
        return next(fg.BayesianMLPRegressor(thin=1, random_state=seed).fit(X, y)._normals(new))[1].T

    def speed(seconds: float, draws: Any) -> float:
        return float(np.median(effective_sample_size(draws[None]))) / seconds

    peer(3)
    compiling, (seconds, draws) = timed(peer, 3)[0], timed(peer, 300)
    our_speed = np.mean([speed(*timed(ours, seed)) for seed in range(repeats)])
    theirs = speed(seconds - compiling, draws)
    os.sched_setaffinity(0, cores)
    ratio = our_speed / theirs
    label = "Effective draws of the median prediction in a second, against NumPyro's NUTS"
    yield Row(label, f"{our_speed:.3g}", f"{theirs:.3g}", f"{ratio:.1f}x", "10x", ratio >= 10)


MEASURES = {
    logical_forms: ("funql", "lambda"),
    answers: ("funql",),
    answer_ranking: ("trecqa",),
    paraphrases: ("mrpc",),
    senses: ("senseval",),
    sentiment: ("reviews",),
    coreference: ("litbank", "gum"),
    link_weights: ("both",),
    networks: ("concrete", "wine"),
    network_speed: ("concrete",),
}
