"""The table of the measures that judge topics."""

import re
from collections.abc import Iterator

import numpy as np
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel

from benchmarks import corpora
from benchmarks.table import Row
from benchmarks.timing import medians, timed
from fastgibbs import LDA, choose_n_topics
from fastgibbs.metrics import match_topics, topic_coherence


def coherence(name: str, repeats: int) -> Iterator[Row]:
    texts = [re.findall("[a-z]+", text.lower()) for text in corpora.posts()]
    model = LDA(100, max_iter=200, random_state=0).fit(corpora.counts(name))
    topics, dictionary = model.top_words(10, feature_names=corpora.post_vocabulary()), Dictionary(texts)
    results = {}

    def gensim(measure: str, texts: list[list[str]]) -> list[float]:
        peer = CoherenceModel(
            topics=topics, texts=texts, dictionary=dictionary, coherence=measure, processes=1
        )
        return peer.get_coherence_per_topic()

    def seconds(job, *args) -> float:
        time, results[job] = timed(job, *args)
        return time

    ours, theirs = medians(
        repeats, lambda: seconds(topic_coherence, topics, texts), lambda: seconds(gensim, "c_npmi", texts)
    )
    yield Row.speedup("NPMI of 100 topics, against gensim", ours, theirs, "s", 20)
    means = (f"{np.mean(scores):.4f}" for scores in results.values())
    yield Row("Its mean", *means, f"correlation {np.corrcoef(*results.values())[0, 1]:.3f}", "", True)

    # gensim forgets a word when its first token leaves the window, even if another is still in it.
    unrepeated = [list(dict.fromkeys(text)) for text in texts]
    gaps = {
        "NPMI where no word repeats in a post": topic_coherence(topics, unrepeated)
        - gensim("c_npmi", unrepeated),
        "UMass": topic_coherence(topics, texts, measure="umass") - gensim("u_mass", texts),
    }
    for label, gap in gaps.items():
        yield Row(
            f"{label}, against gensim",
            "",
            "",
            f"{abs(gap).max():.0e} apart",
            "the same",
            abs(gap).max() < 1e-6,
        )


def _planted(n_topics: int, alpha: float, beta: float, seed: int) -> tuple[np.ndarray, ...]:
    """2,000 documents of about 80 tokens over 1,000 words, drawn from LDA; their topics and mixtures."""
    rng = np.random.default_rng(seed)
    topics, mixtures = rng.dirichlet([beta] * 1000, n_topics), rng.dirichlet([alpha] * n_topics, 2000)
    return rng.multinomial(rng.poisson(80, 2000), mixtures @ topics), topics, mixtures


def n_topics(name: str, repeats: int) -> Iterator[Row]:
    for planted in (5, 10, 30):
        chosen = [
            choose_n_topics(_planted(planted, 0.15, 0.05, seed)[0], random_state=seed).recommended
            for seed in range(repeats)
        ]
        worst = max(abs(k / planted - 1) for k in chosen)
        label, listed = "choose_n_topics, a corpus for each run", ", ".join(map(str, chosen))
        yield Row(label, listed, str(planted), f"{worst:.0%} off", "20%", worst <= 0.2)


def intervals(name: str, repeats: int) -> Iterator[Row]:
    def coverage(seed: int) -> list[float]:
        X, topics, mixtures = _planted(10, 0.3, 0.1, seed)
        model = LDA(10, random_state=seed).fit(X)
        order, posterior = match_topics(topics, model.topic_word_)[0], model.posterior(X)
        groups = np.arange(len(X)).reshape(-1, 20)
        by_group = np.stack([posterior.prevalence(group) for group in groups], axis=1)
        return [
            np.mean((low <= truth) & (truth <= high))
            for (_, low, high), truth in (
                (np.array(posterior.doc_topic())[..., order], mixtures),
                (np.array(posterior.topic_word())[:, order], topics),
                (by_group[..., order], mixtures[groups].mean(axis=1)),
            )
        ]

    labels = "a document's shares", "a topic's words", "prevalence in 20 documents"
    for label, share in zip(
        labels, np.median([coverage(seed) for seed in range(repeats)], axis=0), strict=True
    ):
        yield Row(
            f"90% intervals that hold the truth: {label}",
            "",
            "",
            f"{share:.1%}",
            "85% to 95%",
            0.85 <= share <= 0.95,
        )


MEASURES = {coherence: ["20news"], n_topics: ["planted"], intervals: ["planted"]}
