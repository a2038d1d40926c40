"""The table of the measures that judge topics."""

import re
from collections.abc import Iterator

import numpy as np
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel

from benchmarks import corpora
from benchmarks.table import Row
from benchmarks.timing import medians, timed
from fastgibbs import LDA
from fastgibbs.metrics import topic_coherence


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


MEASURES = {coherence: ["20news"]}
