"""The table of effects, and of the models that take covariates, times, labels and embeddings. Every figure is
a mean over as many seeds as there are repeats."""

import warnings
from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import tomotopy
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.naive_bayes import MultinomialNB

import fastgibbs as fg
from benchmarks import corpora, peers
from benchmarks.extensions import Part, higher, means_over_seeds, split, tomotopy_infer
from benchmarks.scoring import completion_perplexity
from benchmarks.table import Row
from benchmarks.timing import medians, timed
from tests.planted_effects import are_covered, found_effects, planted_study

N_TOPICS, PEER_SWEEPS = 20, 1000
FILES = {"sotu": ("sotu_1790_1945", "sotu_1946_2024"), "poliblog": ("poliblog5k",)}
CATEGORIES = {"sotu": "party", "poliblog": "rating"}
SHORT_TEXTS = ("nyt_headlines", "stackoverflow_titles", "congress_bills")

STM_EFFECT, STM_ERROR = 0.247, 0.032  # of the treatment in Gadarian's survey
N_PERIODS = 8  # for tomotopy, which takes time as categories


@cache
def _read(name: str) -> tuple[pd.DataFrame, list[list[str]]]:
    paths = [corpora.data_folder() / f"texts/{file}.csv.gz" for file in FILES.get(name, [name])]
    table = pd.concat(map(pd.read_csv, paths), ignore_index=True)
    return table, list(table.text.str.split()) if name == "poliblog" else fg.Tokenizer().fit_transform(
        table.text
    )


@cache
def _split(name: str) -> tuple[Part, Part]:
    """Every tenth document is held out. A period is one of equally long spans of the distinct dates."""
    table, documents = _read(name)
    table = table.assign(date=pd.to_datetime(table.date))
    ranks = table.date.rank(method="dense") - 1
    table["period"] = (ranks * N_PERIODS // (ranks.max() + 1)).astype(int)
    X, is_test = csr_array(CountVectorizer(analyzer=list).fit_transform(documents)), table.index % 10 == 0
    X = X[:, X[~is_test].sum(axis=0) > 0].sorted_indices()
    train, test = (
        Part(X[rows], table[rows]) for rows in (part & (X.sum(axis=1) > 1) for part in (~is_test, is_test))
    )
    return train, test


def _between(measure: str, value: float, low: float, high: float, form: str) -> Row:
    return Row(
        measure,
        f"{value:{form}}",
        "",
        f"{value:{form}}",
        f"{low:{form}} to {high:{form}}",
        low <= value <= high,
    )


def coverage(name: str, repeats: int) -> Iterator[Row]:
    """Each of 20 studies a repeat has its own fit of the default LDA."""
    for length, n_groups in product((20, 200), (None, 40)):
        studies = (planted_study(seed, length, n_groups=n_groups) for seed in range(20 * repeats))
        share = np.mean([are_covered(found_effects(study)) for study in studies])
        yield _between(
            f"95% intervals that hold the truth, {length} tokens, {n_groups or 'no'} groups",
            share,
            0.9,
            0.99,
            ".1%",
        )


def placebo(name: str, repeats: int) -> Iterator[Row]:
    """Half of the speeches get it, at random. LDA has 30 placebos for each fit."""
    table, documents = _read(name)
    speeches = pd.factorize(table.speech)[0]

    def significant(model: object, covariates: dict, groups: object) -> float:
        effects = fg.topic_effects(model, documents, covariates, groups=groups)
        return float(((effects.low > 0) | (effects.high < 0)).mean())

    def draw(seed: int) -> dict:
        return {"placebo": np.random.default_rng(seed).permutation(speeches.max() + 1)[speeches] % 2 == 0}

    def run(seed: int) -> dict[str, float]:
        lda, seeds = fg.LDA(N_TOPICS, random_state=seed).fit(documents), range(30 * seed, 30 * seed + 30)
        structural = fg.StructuralTopics(N_TOPICS, random_state=seed)
        return {
            "`LDA`": np.mean([significant(lda, draw(n), speeches) for n in seeds]),
            "`StructuralTopics`, fitted with it": np.mean(
                [
                    significant(structural.fit(documents, covariates=draw(n)), draw(n), speeches)
                    for n in seeds[:10]
                ]
            ),
            "without groups": np.mean([significant(lda, draw(n), None) for n in seeds[:5]]),
        }

    means = means_over_seeds(repeats, run)
    without = means.pop("without groups")
    for label, share in means.items():
        yield Row(
            f"Topics that a placebo moves: {label}",
            f"{share:.1%}",
            f"{without:.0%} without groups",
            f"{share:.1%}",
            "≤ 8%",
            share <= 0.08,
        )


def gadarian(name: str, repeats: int) -> Iterator[Row]:
    table, documents = _read(name)
    covariates, bounds = table[["treatment"]], (STM_EFFECT - 2 * STM_ERROR, STM_EFFECT + 2 * STM_ERROR)
    for kind, side in ((fg.LDA, {}), (fg.StructuralTopics, {"covariates": covariates})):
        models = [kind(3, random_state=seed).fit(documents, **side) for seed in range(repeats)]
        effect = np.mean([fg.topic_effects(model, documents, covariates).estimate.max() for model in models])
        yield _between(f"The treatment's largest effect, `{kind.__name__}`", effect, *bounds, ".3f")


def poliblog(name: str, repeats: int) -> Iterator[Row]:
    """Topics are paired one to one by the words that they have in common, among the seven most probable and
    the seven by FREX, which is all that is known of stm's. A pair matches if it shares half of those."""
    table, documents = _read(name)
    stm = pd.read_csv(corpora.data_folder() / "texts/poliblog5k_stm_effects.tsv", sep="\t")
    theirs = [set(words.split()) for words in stm.prob + " " + stm.frex]

    def run(seed: int) -> dict[str, float]:
        covariates = table[["rating", "day"]]
        model = fg.StructuralTopics(N_TOPICS, smooth=["day"], random_state=seed).fit(
            documents, covariates=covariates
        )
        effects = fg.topic_effects(model, documents, covariates, smooth=["day"])
        ours = [{*top, *frex} for top, frex in zip(model.top_words(7), model.frex_words(7), strict=True)]
        overlaps = np.array([[len(one & other) / len(one) for other in ours] for one in theirs])
        pairs = linear_sum_assignment(overlaps, maximize=True)
        both = np.array(
            [stm.liberal_minus_conservative, effects[effects.covariate == "rating"].estimate.iloc[pairs[1]]]
        )
        matches = overlaps[pairs] >= 0.5
        return {
            "matched": np.corrcoef(both[:, matches])[0, 1],
            "all": np.corrcoef(both)[0, 1],
            "n": matches.sum(),
        }

    means = means_over_seeds(repeats, run)
    yield Row.at_least(
        f"Correlation with stm's effects, over the {means['n']:.1f} topics that match", means["matched"], 0.9
    )
    yield Row.at_least("Over all 20 pairs", means["all"], 0.9)


def _beside_lda(model: object, name: str, seed: int, **columns: str | list[str]) -> dict[str, float]:
    """`columns` has the table's columns for each keyword of side data."""
    (train, test), lda = _split(name), fg.LDA(N_TOPICS, random_state=seed)
    own, new = ({keyword: part.side[some] for keyword, some in columns.items()} for part in (train, test))
    return {
        "seconds": timed(model.fit, train.X, **own)[0],
        "LDA's seconds": timed(lda.fit, train.X)[0],
        "perplexity": model.perplexity(test.X, **new),
        "LDA's perplexity": lda.perplexity(test.X),
    }


def structural(name: str, repeats: int) -> Iterator[Row]:
    train, category = _split(name)[0], CATEGORIES[name]

    def run(seed: int) -> dict[str, float]:
        peer = tomotopy.DMRModel(k=N_TOPICS, seed=seed)
        for row, (kind, period) in enumerate(zip(train.side[category], train.side.period, strict=True)):
            peer.add_doc(peers.tokens(train.X, row), multi_metadata=[kind, str(period)])
        plain, worded = (
            _beside_lda(
                fg.StructuralTopics(N_TOPICS, content=content, random_state=seed),
                name,
                seed,
                covariates=[category, "date"],
            )
            for content in (None, category)
        )
        return (
            plain
            | {f"content's {key}": worded[key] for key in worded}
            | {"peer": timed(peer.train, PEER_SWEEPS, workers=1)[0]}
        )

    means = means_over_seeds(repeats, run)
    yield Row.lower(
        "`StructuralTopics`: perplexity, against `LDA`", means["perplexity"], means["LDA's perplexity"], 0
    )
    yield Row.at_most("Its time, against `LDA`'s", means["seconds"], means["LDA's seconds"], "s", 2)
    yield Row.speedup("Its time, against `DMRModel`'s", means["seconds"], means["peer"], "s", 5)
    yield Row.lower("With `content`: perplexity", means["content's perplexity"], means["LDA's perplexity"], 0)
    yield Row.at_most(
        "With `content`: time, against `LDA`'s", means["content's seconds"], means["LDA's seconds"], "s", 2
    )


def dynamic(name: str, repeats: int) -> Iterator[Row]:
    """The peer runs once. Both sides' topics of each period go to one scorer, too."""
    train, test = _split(name)
    models = [fg.DynamicTopics(N_TOPICS, random_state=seed) for seed in range(repeats)]
    means = means_over_seeds(repeats, lambda seed: _beside_lda(models[seed], name, seed, times="date"))
    yield Row.lower(
        "`DynamicTopics`: perplexity, against `LDA`", means["perplexity"], means["LDA's perplexity"], 0
    )
    peer = tomotopy.DTModel(k=N_TOPICS, t=N_PERIODS, seed=0)
    for row, period in enumerate(train.side.period):
        peer.add_doc(peers.tokens(train.X, row), timepoint=period)
    yield Row.speedup(
        "Its time, against `DTModel`'s",
        means["seconds"],
        timed(peer.train, PEER_SWEEPS, workers=1)[0],
        "s",
        5,
    )

    by_column, logs, weights = np.argsort([int(word) for word in peer.used_vocabs]), [], []
    for period, dates in test.side.date.groupby(test.side.period):
        theirs = np.array([peer.get_topic_word_dist(topic, period)[by_column] for topic in range(N_TOPICS)])
        documents = test.X[(test.side.period == period).to_numpy()]
        logs.append(
            [
                np.log(completion_perplexity(documents, own))
                for own in (models[0].topic_word_at(dates.median()), theirs)
            ]
        )
        weights.append(documents.sum())
    yield Row.lower(
        "Perplexity of each period's topics, against `DTModel`", *np.exp(np.average(logs, 0, weights)), 0
    )


def labeled(name: str, repeats: int) -> Iterator[Row]:
    """The peer gets as many sweeps as ours makes, and no free topic, which suits it best."""
    train, test = split(name)
    rows = peers.filled_rows(test.X)
    X, truth, y = test.X[rows], np.array(test.side["y"])[rows], train.side["y"]

    def run(seed: int) -> dict[str, float]:
        seconds, ours = timed(fg.LabeledLDA(random_state=seed).fit, train.X, y)
        more_seconds, guesses = timed(ours.predict, X)
        with warnings.catch_warnings(action="ignore"):  # it is deprecated
            peer = tomotopy.LLDAModel(k=len(set(y)), eta=0.1, seed=seed)
        for row in peers.filled_rows(train.X):
            peer.add_doc(peers.tokens(train.X, row), labels=[y[row]])
        training = timed(peer.train, ours.n_iter_, workers=1)[0]
        inferring, (_, shares) = timed(tomotopy_infer, peer, X)
        return {
            "accuracy": np.mean(guesses == truth), "training": seconds, "whole": seconds + more_seconds,
            "peer's accuracy": np.mean(np.array(peer.topic_label_dict)[shares.argmax(axis=1)] == truth),
            "peer's training": training, "peer's whole": training + inferring,
        }  # fmt: skip

    means = means_over_seeds(repeats, run)
    bayes = max(MultinomialNB(alpha=alpha).fit(train.X, y).score(X, truth) for alpha in (0.01, 0.1, 1))
    yield Row.at_least(
        "`LabeledLDA`: accuracy, against `LLDAModel`", means["accuracy"], 0.68, means["peer's accuracy"]
    )
    yield higher("Against naive Bayes, at its best smoothing", means["accuracy"], bayes)
    yield Row.speedup("Time to train and predict", means["whole"], means["peer's whole"], "s", 3)
    yield Row.speedup("Time to train", means["training"], means["peer's training"], "s", 3)


def embedded(name: str, repeats: int) -> Iterator[Row]:
    """With a topic for each label. k-means takes the best of ten starts."""
    scores = []
    for corpus in SHORT_TEXTS:
        table, documents = _read(corpus)
        embeddings, n_topics = fg.embed(table.text, verbose=False), table.label.nunique()
        guesses = (
            (
                fg.EmbeddedTopics(n_topics, random_state=seed).fit_predict(documents, embeddings=embeddings),
                KMeans(n_topics, n_init=10, random_state=seed).fit_predict(embeddings),
            )
            for seed in range(repeats)
        )
        ours, theirs = np.mean(
            [[normalized_mutual_info_score(table.label, one) for one in both] for both in guesses], 0
        )
        scores.append((ours, theirs))
        yield Row(
            f"`EmbeddedTopics`, {corpus}: NMI, against k-means",
            f"{ours:.3f}",
            f"{theirs:.3f}",
            f"{ours - theirs:+.3f}",
            "≥ -0.01",
            ours >= theirs - 0.01,
        )
    ours, theirs = np.mean(scores, axis=0)
    yield Row.at_least("Their mean", ours, 0.48, theirs)


def c_v(name: str, repeats: int) -> Iterator[Row]:
    documents = (
        fg.Tokenizer().fit_transform(corpora.posts(splits=("train",))) if name == "20news" else _read(name)[1]
    )
    topics, dictionary = fg.LDA(N_TOPICS, random_state=0).fit(documents).top_words(10), Dictionary(documents)
    values = {}

    def time_of(side: str) -> float:
        peer = CoherenceModel(
            topics=topics, texts=documents, dictionary=dictionary, coherence="c_v", processes=1
        )
        job = (
            peer.get_coherence_per_topic
            if side == "theirs"
            else lambda: fg.metrics.topic_coherence(topics, documents, measure="c_v")
        )
        seconds, values[side] = timed(job)
        return seconds

    yield Row.speedup(
        "c_v of 20 topics, against gensim: time",
        *medians(repeats, lambda: time_of("ours"), lambda: time_of("theirs")),
        "s",
        20,
    )
    gap = np.abs(values["ours"] - values["theirs"]).max()
    yield Row("The largest difference in its values", "", "", f"{gap:.0e}", "< 1e-9", gap < 1e-9)


MEASURES = {
    coverage: ("planted",),
    placebo: ("sotu",),
    gadarian: ("gadarian",),
    poliblog: ("poliblog",),
    structural: ("sotu", "poliblog"),
    dynamic: ("sotu",),
    labeled: ("20news",),
    embedded: ("short",),
    c_v: ("20news", "sotu"),
}
