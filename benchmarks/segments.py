"""The table of adaptor grammars, morphs, passages, phrases and the scores of pairs."""

import json
import random
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import fastgibbs as fg
from benchmarks import corpora
from benchmarks.corpora import lines_of
from benchmarks.table import Row
from benchmarks.timing import medians, timed
from fastgibbs._training.workers import Workers
from fastgibbs.metrics import alignment_error_rate, boundary_f_score, token_f_score
from fastgibbs.segmentation.morphs.evidence import Gaps

MORPH_TARGETS = {"english": 0.72, "turkish": 0.68, "georgian": 0.70}
PK_TARGETS = {"choi-3-11": (0.10, 0.115), "physics-test": (0.32, 0.38)}
N_TRAINING_PAIRS = 10_000


def adaptor_grammar(name: str, repeats: int) -> Iterator[Row]:
    gold = [line.split() for line in lines_of("structure/br-phono.txt")]
    X = list(map("".join, gold))
    runs = [
        timed(fg.AdaptorGrammar(rules="syllables", random_state=seed).fit_segment, X)
        for seed in range(repeats)
    ]
    seconds, score = np.mean([(own, token_f_score(gold, found)) for own, found in runs], axis=0)
    yield Row.at_least('`AdaptorGrammar(rules="syllables")`: token F', score, 0.85)
    yield Row("Its time", f"{seconds:.0f} s", "", f"{seconds:.0f} s", "≤ 300 s", seconds <= 300)


def word_counts(language: str) -> dict[str, int]:
    return {
        word: int(count)
        for word, count in (line.split("\t") for line in lines_of(f"morphology/{language}.train.tsv.gz"))
    }


def _analyses(language: str, split: str) -> dict[str, list[list[str]]]:
    rows = (line.split("\t") for line in lines_of(f"morphology/{language}.{split}.tsv"))
    return {word: [own.split(" ") for own in analyses] for word, *analyses in rows}


def _morph_score(gold: dict[str, list[list[str]]], found: list[list[str]]) -> float:
    """Each word is held to its analysis with the fewest errors."""

    def distance(guess: list[str], true: list[str]) -> tuple[int, int]:
        ours, theirs = (set(accumulate(map(len, own))) for own in (guess, true))
        return len(ours ^ theirs), -len(ours & theirs)

    return boundary_f_score(
        [min(own, key=partial(distance, guess)) for own, guess in zip(gold.values(), found, strict=True)],
        found,
    )


def morphs(name: str, repeats: int) -> Iterator[Row]:
    """Morfessor learns from the distinct words too, which is its best setting."""
    import morfessor

    counts = word_counts(name)
    gold = _analyses(name, "test")
    examples = list(_analyses(name, "dev").items())[::3][:100]
    morfessor.utils.show_progress_bar = False

    def peer() -> list[list[str]]:
        random.seed(0)
        (model := morfessor.BaselineModel()).load_data((1, word) for word in counts)
        model.train_batch()
        return [model.viterbi_segment(word)[0] for word in gold]

    def ours(seed: int, y: Any = None) -> list[list[str]]:
        return fg.MorphSegmenter(random_state=seed).fit(counts, y).predict(gold)

    runs, (their_time, theirs) = [timed(ours, seed) for seed in range(repeats)], timed(peer)
    seconds, score = np.mean([(own, _morph_score(gold, found)) for own, found in runs], axis=0)
    yield Row.at_least(
        "`MorphSegmenter`: boundary F1, against Morfessor",
        score,
        MORPH_TARGETS[name],
        _morph_score(gold, theirs),
    )
    yield Row.speedup("Its time", seconds, their_time, "s", 1)
    yield Row.at_least(
        "With 100 segmented words",
        _morph_score(gold, ours(0, {word: own[0] for word, own in examples})),
        None,
    )


def morph_weights(name: str, repeats: int) -> Iterator[Row]:
    """Finds USUAL_WEIGHTS from the development words, and scores each language by the other two's weights."""
    models, gaps = {own: fg.MorphSegmenter(random_state=0).fit(word_counts(own)) for own in MORPH_TARGETS}, {}
    for language, model in models.items():
        words, parts = model._read_new(gold := _analyses(language, "dev"))
        are_cuts = np.any([words.known_ends([own[n] for own in gold.values()]) for n in (0, -1)], axis=0)
        evidence = model._fit.setup.evidence(model._fit.shown, parts, Workers(1))
        is_inner = Gaps(parts).after > 0
        gaps[language] = (
            evidence[is_inner, 1:],
            are_cuts[is_inner],
            np.full(is_inner.sum(), 4000 / is_inner.sum()),
        )

    def weights(languages: set[str]) -> Any:
        found = LogisticRegression(max_iter=3000).fit(
            *map(np.concatenate, zip(*map(gaps.get, sorted(languages)), strict=True))
        )
        return np.append(found.intercept_, found.coef_)

    yield Row("The weights", str(weights(set(models)).round(2).tolist()), "", "", "", True)
    for language, model in models.items():
        vars(model._fit.setup)["usual_weights"], gold = (
            weights(set(models) - {language}),
            _analyses(language, "test"),
        )
        yield Row.at_least(
            f"Boundary F1 of {language}, by the other languages' weights",
            _morph_score(gold, model.predict(gold)),
            None,
        )


def pk(gold: list[int], found: list[int]) -> float:
    """The share of windows, of half a true segment's mean length, whose ends are wrongly together or
    apart."""
    true, guess = (np.repeat(np.arange(len(own)), own) for own in (gold, found))
    k = max(2, round(len(true) / len(gold) / 2))
    return float(np.mean((true[k:] > true[:-k]) != (guess[k:] > guess[:-k])))


def passages(name: str, repeats: int) -> Iterator[Row]:
    """Each document has a model of its own. TextTiling is timed on a sample, with a paragraph for each
    sentence."""
    from nltk.tokenize import TextTilingTokenizer

    documents = list(map(json.loads, lines_of(f"discourse/{name}.jsonl.gz")))

    def ours(document: Any, n_segments: int | None = None) -> list[int]:
        return fg.DiscourseSegmenter().fit_predict([document["sentences"]], n_segments=n_segments)[0]

    def theirs(document: Any) -> Any:
        return TextTilingTokenizer(stopwords=sorted(ENGLISH_STOP_WORDS)).tokenize(
            "\n\n".join(document["sentences"])
        )

    for is_given, target in zip((True, False), PK_TARGETS[name], strict=True):
        score = np.mean(
            [pk(own["lengths"], ours(own, len(own["lengths"]) if is_given else None)) for own in documents]
        )
        uncut = np.mean([pk(own["lengths"], [sum(own["lengths"])]) for own in documents])
        yield Row.error_rate(
            f"`DiscourseSegmenter`, count {'given' if is_given else 'inferred'}: Pk, against no boundaries",
            score,
            uncut,
            target,
        )
    sample = documents[:: len(documents) // (10 if len(documents) > 100 else 2)]
    jobs = (
        lambda: (
            1e3
            * timed(fg.DiscourseSegmenter().fit_predict, [own["sentences"] for own in sample])[0]
            / len(sample)
        ),
        lambda: 1e3 * timed(list, map(theirs, sample))[0] / len(sample),
    )
    yield Row.speedup("A document, against NLTK's TextTiling", *medians(repeats, *jobs), "ms", 100)


def _some_pairs(name: str) -> tuple[list[Any], Any, Any]:
    sure, possible = corpora.gold_links(name)
    return corpora.pairs(name)[: len(sure) + N_TRAINING_PAIRS], sure, possible


def phrases(name: str, repeats: int) -> Iterator[Row]:
    X, sure, possible = _some_pairs(name)

    def error_rate(model: Any) -> float:
        return alignment_error_rate(sure, model.fit(X).predict(X[: len(sure)]), possible=possible)

    seconds, rate = np.mean(
        [timed(error_rate, fg.PhraseAligner(random_state=seed)) for seed in range(repeats)], axis=0
    )
    yield Row.error_rate(
        f"`PhraseAligner`, in {seconds:.0f} s: error rate, against `HMMAligner`",
        rate,
        error_rate(fg.HMMAligner()),
        0.08,
    )


def pair_scores(name: str, repeats: int) -> Iterator[Row]:
    """Of the last 1,500 pairs, a third get another pair's target, and a third lose half of one side."""
    X = _some_pairs(name)[0]
    X, true, others, cut = X[:-1500], X[-500:], X[-1500:-1000], X[-1000:-500]
    spoilt = {
        "shuffled": [(source, target) for (source, _), (_, target) in zip(others, cut, strict=True)],
        "cut": [
            tuple(side[: max(len(side) // 2, 1)] if k == n % 2 else side for k, side in enumerate(pair))
            for n, pair in enumerate(cut)
        ],
    }
    for label, more, target in (
        ("new", [], 0.98),
        ("trained on", [*true, *spoilt["shuffled"], *spoilt["cut"]], None),
    ):
        model = fg.HMMAligner().fit(X + more)
        for kind, pairs in spoilt.items():
            area = roc_auc_score([1] * 500 + [0] * 500, model.pair_scores(true + pairs)[:, 0])
            yield Row.at_least(f"`pair_scores`: AUC of true against {kind} pairs, {label}", area, target)


MEASURES = {
    adaptor_grammar: ("br-phono",),
    morphs: tuple(MORPH_TARGETS),
    morph_weights: ("morphology",),
    passages: tuple(PK_TARGETS),
    phrases: ("hansards",),
    pair_scores: ("hansards", "czech"),
}
