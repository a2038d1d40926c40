"""Documents whose topics' expected shares depend on a covariate in a known way. The benchmarks use them
too."""

from typing import NamedTuple

import numpy as np

from fastgibbs import LDA, topic_effects
from fastgibbs.metrics import match_topics

MEANS = np.array([[0.30, 0.15, 0.20, 0.20, 0.15], [0.18, 0.27, 0.20, 0.15, 0.20]])  # untreated, and treated


class Planted(NamedTuple):
    X: np.ndarray
    is_treated: np.ndarray
    groups: np.ndarray | None
    topics: np.ndarray


def planted_study(seed, length, n_documents=800, n_groups=None, means=MEANS):
    """Groups differ in size, have shares of their own, and are treated as wholes. The topics overlap."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(400, 0.1), means.shape[1])
    if n_groups:
        groups = rng.choice(n_groups, n_documents, p=rng.dirichlet(np.full(n_groups, 4)))
        is_treated, centres = groups % 2 == 1, [rng.dirichlet(20 * means[n % 2]) for n in range(n_groups)]
        expected = np.array(centres)[groups]
    else:
        groups, is_treated = None, rng.random(n_documents) < 0.4
        expected = means[is_treated.astype(int)]
    shares = np.array([rng.dirichlet(3 * own + 1e-6) for own in expected])
    return Planted(rng.multinomial(length, shares @ topics), is_treated, groups, topics)


def found_effects(study, model=None, **params):
    """The table of effects, with the fitted topics in the order of the true ones."""
    model = model or LDA(len(study.topics), random_state=0, **params).fit(study.X)
    effects = topic_effects(model, study.X, {"treated": study.is_treated}, groups=study.groups)
    return effects.iloc[match_topics(study.topics, model.topic_word_)[0]]


def are_covered(effects, truth=MEANS[1] - MEANS[0]):
    return ((effects.low <= truth) & (truth <= effects.high)).to_numpy()
