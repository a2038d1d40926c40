"""Gathers what the report shows, and fills its template."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import scipy

from fastgibbs._checks import check_flag
from fastgibbs._diagnostics.chains import Chains
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.drafts import StrPath
from fastgibbs._io.writing import write_file
from fastgibbs._version import __version__
from fastgibbs.report._effects import describe_effects
from fastgibbs.report._examples import typical_documents
from fastgibbs.report._map import place_topics, shove_apart
from fastgibbs.report._training import describe_training
from fastgibbs.text._documents import each_text
from fastgibbs.text._languages import describe
from fastgibbs.topics._results.selection import TopicChoice, choice_of
from fastgibbs.topics._results.tables import TopicResults
from fastgibbs.topics._shared.describing import topic_distances, tree_of
from fastgibbs.topics._shared.ranking import best_places

# These bound the page's size and the time to make it. The largest topics and the commonest words are kept.
MOST_TOPICS, MOST_SEARCHED_WORDS, LONGEST_WORD = 500, 50_000, 100

N_WORDS, N_NEIGHBOURS, N_TOPICS_OF_WORD = 20, 4, 5
RELEVANCES = np.linspace(0, 1, 11)  # the slider's stops

# The circles cover this much of the map.
COVER = 0.22


def write_report(
    model: Any,
    X: Any,
    path: StrPath,
    *,
    texts: Iterable[str] | None = None,
    ids: Iterable[Any] | None = None,
    feature_names: Any = None,
    title: str = "Topics",
    chains: Chains | None = None,
    mask_addresses: bool = True,
    effects: pd.DataFrame | None = None,
    choice: TopicChoice | None = None,
    **side: object,
) -> None:
    """Writes one HTML file, which needs no network, to browse a topic model's results on the documents `X`.

    It quotes passages of their `texts`, or else shows their tokens. Mail addresses in those and in the `ids`
    are masked, unless `mask_addresses` is false. With the `chains` of `run_chains`, it gives their verdict on
    convergence too. It draws any `effects` from `topic_effects`, and lists any `choice` of `choose_n_topics`.
    Side data, such as `embeddings=`, is as for `transform`.
    """
    results = TopicResults(model, X, feature_names, ids, **side)
    texts = None if texts is None else list(each_text(results.one_for_each("texts", texts)))
    if not isinstance(choice, TopicChoice | None):
        raise ValueError(f"choice must be what choose_n_topics returns; got {choice!r:.80}.")
    masks = check_flag("mask_addresses", mask_addresses)
    write_file(path, [render(results, texts, title, masks, chains, effects, choice)])


def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("fastgibbs.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template(name)


def render(
    results: TopicResults,
    texts: list[str] | None,
    title: str,
    masks: bool,
    chains: Chains | None = None,
    effects: pd.DataFrame | None = None,
    choice: TopicChoice | None = None,
) -> bytes:
    model, data = results.model, _data(results, texts, masks)
    drawn = describe_effects(effects, len(results.shares), [topic["number"] for topic in data["topics"]])
    page = template("report.html").render(
        title=title,
        data=data | {"effects": drawn["effects"]},
        basis=drawn["basis"],
        choice=choice or choice_of(model),
        model=model,
        panels=results.panels,
        model_name=type(model).__name__,
        n_topics=len(results.shares),
        n_documents=len(results.lengths),
        n_empty=np.count_nonzero(results.lengths == 0),
        n_tokens=round(results.lengths.sum()),
        n_words=len(results.words),
        training=describe_training(model, chains),
        dropped=model.tokenizer_.dropped_ if model.tokenizer_ else [],
        language=describe(model.tokenizer_.language_) if model.tokenizer_ else None,
        language_code=model.tokenizer_._cutting.main_language if model.tokenizer_ else "",
        version=__version__,
    )
    return page.encode(errors="replace")  # JSON input can hold half of a surrogate pair


def _data(results: TopicResults, texts: list[str] | None, mask_addresses: bool) -> dict[str, Any]:
    """Topics are listed by size, and named everywhere by their own numbers."""
    numbers = np.argsort(-results.shares, kind="stable")[:MOST_TOPICS]
    setup, table = results.model._fit.setup, results.topics
    sizes = results.model._shown_sizes()
    known = np.flatnonzero(setup.known_words)
    overall = np.maximum(np.einsum("k,kw", sizes / sizes.sum(), table)[known], 1e-300)
    words = [results.words[word][:LONGEST_WORD] for word in known]
    table, shares = table[np.ix_(numbers, known)], results.shares[numbers]

    distances = topic_distances(table / np.maximum(table.sum(axis=1, keepdims=True), 1e-300))
    radii = np.clip(np.sqrt(4 * COVER * shares / np.pi), 0.2 / np.sqrt(len(shares) + 16), 0.2)
    points = shove_apart(place_topics(distances), radii)
    examples = typical_documents(results, texts, numbers.tolist(), mask_addresses)
    by_distance = enumerate(np.argsort(distances, kind="stable"))
    near = [others[others != n][:N_NEIGHBOURS] for n, others in by_distance]
    parts, joins = results.model._merger().members(), tree_of(distances)
    topics = [
        {
            "number": number,
            "share": _rounded(shares[n]),
            "coherence": None if np.isnan(results.coherence[number]) else _rounded(results.coherence[number]),
            "c_v": None if np.isnan(results.c_v[number]) else _rounded(results.c_v[number]),
            "name": results.names[number],
            "parts": parts[number],
            "frex": [word[:LONGEST_WORD] for word in results.frex_words[number]],
            **_ranked_words(table[n], overall, words),
            "circle": [*points[n].round(3).tolist(), _rounded(radii[n])],
            "near": [[int(numbers[other]), _rounded(1 - distances[n, other] ** 2)] for other in near[n]],
            "examples": examples[n],
            "panels": [
                [_panel_row(label, value) for label, value in panel.rows[number]] for panel in results.panels
            ],
        }
        for n, number in enumerate(numbers.tolist())
    ]
    by_frequency = np.argsort(-overall, kind="stable")[:MOST_SEARCHED_WORDS]
    percents = table[:, by_frequency].T * (100 * sizes[numbers] / sizes.sum()) / overall[by_frequency, None]
    tree = {
        "leaves": scipy.cluster.hierarchy.leaves_list(joins).tolist() if len(joins) else [0],
        "joins": [[int(upper), int(lower), _rounded(height)] for upper, lower, height, _ in joins],
    }
    searched = {"words": [words[n] for n in by_frequency], "homes": _homes(percents, numbers)}
    return {"topics": topics, "tree": tree, "units": results.units, **searched}


def _panel_row(label: object, value: float | str) -> list[object]:
    return [
        str(label)[:LONGEST_WORD],
        value[: 10 * LONGEST_WORD] if isinstance(value, str) else _rounded(value),
    ]


def _ranked_words(chances: Floats, overall: Floats, words: list[str]) -> dict[str, Any]:
    """Each word is [name, p(word | topic), p(word)]. A ranking lists places in those, for one stop."""
    # As in top_words. Logarithms would round near ties together, and so order them differently.
    rankings = [best_places(chances / overall ** (1 - relevance), N_WORDS) for relevance in RELEVANCES]
    listed, places = np.unique(rankings, return_inverse=True)
    return {
        "words": [[words[word], _rounded(chances[word]), _rounded(overall[word])] for word in listed],
        "rankings": places.reshape(len(RELEVANCES), -1).tolist(),
    }


def _homes(percents: Floats, numbers: Any) -> list[list[int]]:
    """For each word, its main topics in turn with their percentages of its tokens."""
    best = np.argsort(-percents, axis=1, kind="stable")[:, :N_TOPICS_OF_WORD]
    pairs = np.stack([numbers[best], np.take_along_axis(percents, best, 1).round()], axis=-1).astype(int)
    return [list(chain(first, *(pair for pair in rest if pair[1] >= 5))) for first, *rest in pairs.tolist()]


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
