"""Prints a hash of each result of every model and method, under fixed seeds: `python -m tests.digests
[NAME]`.

Run it before and after a change that must alter no result, and compare the two outputs. The hashes depend on
the processor and on NumPy's version, so none are kept in the repository.
"""

import hashlib
import sys
import tempfile
import warnings
from copy import deepcopy
from pathlib import Path

import numpy as np

import fastgibbs
from tests.cases import CASES, answers, fitted

SETTABLE = ("topic_word_", "emissionprob_", "jump_weights_")


def digest(value):
    if isinstance(value, np.ndarray) and value.dtype != object:
        content = repr((value.dtype.str, value.shape)).encode() + np.ascontiguousarray(value).tobytes()
    elif isinstance(value, dict):
        content = repr([(key, digest(value[key])) for key in sorted(value, key=repr)]).encode()
    elif isinstance(value, list | tuple | np.ndarray):
        content = repr(list(map(digest, value))).encode()
    else:
        content = repr(value).encode()
    return hashlib.sha256(content).hexdigest()[:12]


def results(case, path):
    items, model = case.items(), case.fit()
    new, side = [*items[:5], case.empty_item, case.unseen_item], case.side(items)
    model.save(path)
    yield "file", path.read_bytes()
    yield "attributes", fitted(model)
    yield from answers(model, new).items()
    yield "fit_predict", case.make(max_iter=14).fit_predict(items, **side)
    yield "resumed", fitted(case.train(fastgibbs.load(path, warm_start=True, max_iter=31)))
    for params in ({"n_blocks": 3}, {"n_init": 2}, {"temperature": (2.0, 1.0)}, {"prior_update": "fixed"}):
        if case.has(*params) and params.keys().isdisjoint(case.params):
            yield str(*params), fitted(case.fit(max_iter=14, **params))
    yield "defaults", fitted(case.train(case.model(**case.params | {"random_state": 1}), items[:12]))
    if case.samples_posterior:
        yield "sample_posterior", list(fastgibbs.load(path).sample_posterior(items, 2, 2, **side))
    if case.samples_posterior and hasattr(model, "posterior"):
        yield "posterior", tuple(model.posterior(items, 10, 1, **side).prevalence())
    if case.params.get("inference") == "online":
        yield "partial_fit", fitted(case.make().partial_fit(items[:10]).partial_fit(items[5:]))
    for name in filter(fitted(model).__contains__, SETTABLE):
        changed, table = deepcopy(model), np.sqrt(getattr(model, name))
        setattr(changed, name, table / table.sum(axis=1, keepdims=True))
        if case.samples_posterior:
            yield "sampled from a set table", list(changed.sample_posterior(items, 2, **side))
        yield "trained from a set table", fitted(case.train(changed.set_params(warm_start=True)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in CASES if name.startswith(tuple(sys.argv[1:]) or "")):
            for result, value in results(CASES[name], Path(folder, "model.fgm")):
                print(name, result, digest(value))
