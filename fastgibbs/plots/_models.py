"""Figures of topics, sequences, alignments and training."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy
from sklearn.utils.validation import check_is_fitted

from fastgibbs._checks import check_choice, check_integer
from fastgibbs._diagnostics.chains import Chains
from fastgibbs._system.extras import import_extra
from fastgibbs.data.columns import read_feature_names
from fastgibbs.plots._panels import ACCENT, COLOUR, MOST_LABELS, PLAIN, grid_of, new_panels
from fastgibbs.sequences._shared.answers import MarkovModel
from fastgibbs.sequences._shared.base import transitions_between_states
from fastgibbs.topics._results.effect_tables import Effect, split_effects

_MOST_PANELS, _MOST_VALUES, _MOST_LEAVES = 100, 8, 500


def traces(model_or_chains: Any) -> Any:
    """A fitted model's `history_`, with its burn-in shaded; or the traces of `run_chains`, a line a chain."""
    steps: Any
    if isinstance(model_or_chains, Chains):
        if not (series := model_or_chains.traces):
            raise ValueError("These chains have no traces, as they do not sample. Plot one of their models.")
        steps, label, burn_in = np.arange(series["objective"].shape[1]), "draw after burn-in", 0
    else:
        check_is_fitted(model_or_chains)
        series = dict(model_or_chains.history_)
        steps, label = series.pop("iteration"), "iteration"
        burn_in = min(model_or_chains._own_schedule().burn_in, steps[-1])
    figure, panels = new_panels(len(series), 1, 7, 1.7, sharex=True)
    for axes, (name, values) in zip(panels, series.items(), strict=True):
        axes.plot(steps, values.T, linewidth=1)
        axes.set_title(name.replace("_", " "), loc="left", fontsize="medium")
        if burn_in:
            axes.axvspan(0, burn_in, color="0.92", zorder=0)
    panels[-1].set_xlabel(label + " (burn-in is shaded)" * bool(burn_in))
    return figure


def top_words(
    model: Any, n_words: int = 10, *, topics: Iterable[int] | None = None, feature_names: Any = None
) -> Any:
    """A bar chart for each of those topics, states of an HMM, or senses: by default all, up to 100."""
    check_is_fitted(model)
    bars = _bars(model, n_words, feature_names)
    last = len(bars) - 1
    chosen = bars if topics is None else [bars[check_integer("A topic", k, 0, last)] for k in topics]
    check_integer("The number of topics to plot, which topics= chooses,", len(chosen), 1, _MOST_PANELS)
    height = 0.7 + 0.2 * min(len(chosen[0][1]), MOST_LABELS)
    figure, panels = new_panels(len(chosen), min(len(chosen), 5), 2.6, height)
    for axes, (title, words, shares) in zip(panels, chosen, strict=True):
        axes.barh(range(len(words)), shares, color=COLOUR)
        axes.set_yticks(range(len(words)), words, **PLAIN)
        axes.invert_yaxis()
        axes.locator_params(axis="x", nbins=3)
        axes.set_title(title, loc="left", **PLAIN)
    return figure


def _bars(model: Any, n_words: int, feature_names: Any) -> list[tuple[str, list[str], Any]]:
    """Each panel's title, its words, and their probabilities."""
    if hasattr(model, "sense_feature_"):
        return [
            (f"sense {k}", words, shares) for k, (words, shares) in enumerate(model._telling_words(n_words))
        ]
    if not hasattr(model, "top_words") or not (
        hasattr(model, "topic_word_") or hasattr(model, "emissionprob_")
    ):
        raise ValueError(f"model must be a fitted topic model, HMM or WordSenses; got {model!r:.80}.")
    table = model.topic_word_ if hasattr(model, "topic_word_") else model.emissionprob_
    n_columns = table.shape[1]
    names = model._fit.setup.columns.names if feature_names is None else feature_names
    names = range(n_columns) if names is None else read_feature_names(names, n_columns)
    if hasattr(model, "states_"):
        titles = [f"state {state}" for state in model.states_]
    else:
        titles = [f"topic {k}" + f": {name}" * bool(name) for k, name in enumerate(model.topic_names_)]
    return [
        (titles[k], [str(names[word]) for word in words], table[k, words])
        for k, words in enumerate(model.top_words(n_words, feature_names=range(n_columns)))
    ]


def effects(
    model: Any,
    table: Any,
    covariate: str | None = None,
    *,
    values: Iterable[Any] | None = None,
    topics: Iterable[int] | None = None,
    feature_names: Any = None,
) -> Any:
    """One covariate's effects, with their intervals, from a `table` of `topic_effects` or from effects.csv.

    For a curve, it draws each topic's expected share in a panel of its own. Otherwise it draws the topics'
    differences, in a panel for each of the `values`, by default all. `topics` chooses at most 100. The
    `covariate` may be left out if the table has one alone.
    """
    labels = _topic_labels(model, feature_names, 3)
    found, basis = split_effects(table, len(labels))
    by_name = {one.name: one for one in found}
    effect = by_name[
        check_choice(
            "covariate", found[0].name if covariate is None and len(found) == 1 else covariate, by_name
        )
    ]
    columns = range(len(effect.topics)) if topics is None else _places("topics", topics, effect.topics)
    check_integer("The number of topics to plot, which topics= chooses,", len(columns), 1, _MOST_PANELS)
    intervals = f"{100 * basis.level:g}% interval" if basis else "interval"
    own_labels = {column: labels[effect.topics[column]] for column in columns}
    if effect.kind == "curve":
        return _curves(effect, own_labels, intervals)
    rows = range(len(effect.values)) if values is None else _places("values", values, effect.values)
    check_integer("The number of values to plot, which values= chooses,", len(rows), 1, _MOST_VALUES)
    return _differences(effect, rows, own_labels, intervals)


def topic_tree(model: Any, *, feature_names: Any = None) -> Any:
    """The topics as the tree of the model's `topic_tree`, in which those with like words join first."""
    labels = _topic_labels(model, feature_names, 5)
    check_integer("The number of topics in a tree", len(labels), 2, _MOST_LEAVES)
    figure, (axes,) = new_panels(1, 1, 8, 0.8 + 0.22 * len(labels))
    style: dict[str, Any] = {"orientation": "left", "color_threshold": 0, "above_threshold_color": COLOUR}
    leaves = scipy.cluster.hierarchy.dendrogram(model.topic_tree(), ax=axes, **style)["leaves"] or []
    axes.set_yticklabels([labels[leaf] for leaf in leaves], fontsize="medium", **PLAIN)
    axes.invert_yaxis()
    axes.spines["left"].set_visible(False)
    axes.set_xlabel("distance between the branches' words")
    return figure


def n_topics(choice: Any) -> Any:
    """What `choose_n_topics` measured against the number of topics, with its recommendation marked."""
    figure, panels = new_panels(3, 3, 3.2, 2.8, sharex=True)
    titles = {"perplexity": "lower", "coherence": "higher", "stability": "higher"}
    for axes, (name, better) in zip(panels, titles.items(), strict=True):
        axes.plot(choice.n_components, getattr(choice, name), "o-", color=COLOUR)
        axes.axvline(choice.recommended, color=ACCENT, linestyle="--", label=f"{choice.recommended} topics")
        axes.set_title(f"{name}: {better} is better", loc="left", fontsize="medium")
        axes.set_xlabel("topics")
        axes.locator_params(axis="x", integer=True)
    panels[0].legend(frameon=False)
    return figure


def transitions(model: Any) -> Any:
    """An HMM's probability of each next state after each state. Order 2 averages out the one before."""
    figure, axes = grid_of(transitions_between_states(model), model.states_, model.states_, None)
    axes.set(ylabel="from", xlabel="to")
    return figure


def series(model: Any, X: Any, *, times: Any = None, features: Iterable[int] | None = None) -> Any:
    """One sequence under an HMM: its values, coloured by their states on the best path, and below them each
    state's probability.

    `times` has each step's place on the axis; by default it is a pandas index of dates or numbers, or else
    counts from 0. `features` chooses at most eight columns by number; by default, the first eight.
    """
    if not isinstance(model, MarkovModel):
        raise ValueError(f"model must be a fitted HMM, such as GaussianHMM; got {model!r:.80}.")
    index, is_symbols = getattr(X, "index", None), hasattr(model, "top_words")
    given: dict[str, Any] = {"lengths": [len(X)]} if is_symbols and np.ndim(X) == 1 else {}
    if len(tables := model.transform(X, **given)) != 1 or not len(tables[0]):
        raise ValueError(f"X must be one sequence with a step or more, and is {len(tables):,}.")
    (chances,), numbers = tables, {name: state for state, name in enumerate(model.states_)}
    path = np.array([numbers[name] for name in model.predict(X, **given)[0]])
    if times is None:
        times = (
            index
            if isinstance(index, pd.Index) and index.dtype.kind in "iufM" and index.is_monotonic_increasing
            else range(len(path))
        )
    if len(times := np.asarray(pd.Index(times))) != len(path):
        raise ValueError(f"times has {len(times):,} entries, but the sequence has {len(path):,} steps.")
    table = pd.DataFrame(model._columns_of(model._read_new(X, given.get("lengths"))))
    columns = (
        range(table.shape[1])[:_MOST_VALUES]
        if features is None
        else _places("features", features, list(range(table.shape[1])))
    )
    check_integer("The number of features to plot", len(columns), 1, _MOST_VALUES)
    figure, panels = new_panels(len(columns) + 1, 1, 10, 1.8, sharex=True)
    palette = import_extra("matplotlib", "plots", "A plot").colormaps[
        "tab10" if len(numbers) <= 10 else "tab20"
    ]
    colours, is_crowded = palette(np.arange(len(numbers)) % palette.N), len(path) > 2000
    for axes, column in zip(panels, columns, strict=False):
        values: Any = table.iloc[:, column]
        if values.dtype.kind != "f":
            codes, names = pd.factorize(values, sort=True)
            values = np.where(codes < 0, np.nan, codes)
            axes.set_yticks(
                *([range(len(names)), list(map(str, names))] if len(names) <= 12 else [[], []]), **PLAIN
            )
        axes.plot(times, values, color="0.8", linewidth=0.6, zorder=1, rasterized=is_crowded)
        axes.scatter(
            times,
            values,
            c=colours[path],
            s=2 if is_crowded else 8,
            linewidths=0,
            zorder=2,
            rasterized=is_crowded,
        )
        axes.set_title(str(table.columns[column]), loc="left", fontsize="medium", **PLAIN)
    bands = panels[-1].stackplot(
        times, chances.T, colors=colours, step="mid", linewidth=0, rasterized=is_crowded
    )
    panels[-1].set(ylim=(0, 1), xmargin=0)
    panels[-1].set_title("probability of each state", loc="left", fontsize="medium")
    if len(numbers) <= palette.N:
        legend = figure.legend(
            bands, [f"state {name}" for name in numbers], loc="outside right upper", frameon=False
        )
        for text in legend.get_texts():
            text.set(**PLAIN)
    return figure


def alignment(model: Any, pair: tuple[Sequence[str], Sequence[str]]) -> Any:
    """An aligner's link probabilities for one (source tokens, target tokens), with a dot on each link."""
    (chances,), (links,) = model.transform([pair]), model.predict([pair])
    if not chances.size:
        raise ValueError("The pair has an empty side, so there is no grid to plot.")
    figure, axes = grid_of(chances, *pair, 1)
    axes.scatter([j for _, j in links], [i for i, _ in links], s=18, color=ACCENT, edgecolors="white")
    return figure


def _topic_labels(model: Any, feature_names: Any, n_words: int) -> list[str]:
    """Each topic's number, with its name or else its top words."""
    check_is_fitted(model)
    if not hasattr(model, "topic_names_"):
        raise ValueError(f"model must be a fitted topic model; got {model!r:.80}.")
    own = zip(model.topic_names_, model.top_words(n_words, feature_names=feature_names), strict=True)
    return [f"{topic} {name or ' '.join(map(str, words))}" for topic, (name, words) in enumerate(own)]


def _places(name: str, wanted: Iterable[Any], present: list[Any]) -> list[int]:
    listed = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else list(wanted)
    if lacking := [one for one in listed if one not in present]:
        raise ValueError(f"{name} has {lacking[0]!r}, but the table has {present!r:.200}.")
    return list(map(present.index, listed))


def _curves(effect: Effect, labels: dict[int, str], intervals: str) -> Any:
    figure, panels = new_panels(len(labels), min(len(labels), 4), 3, 1.9)
    for axes, (column, label) in zip(panels, labels.items(), strict=True):
        estimate, low, high = (100 * table[:, column] for table in (effect.estimate, effect.low, effect.high))
        axes.fill_between(effect.values, low, high, color=COLOUR, alpha=0.2, linewidth=0)
        axes.plot(effect.values, estimate, color=COLOUR)
        axes.set_title(label, loc="left", fontsize="medium", **PLAIN)
        axes.set_ylim(0)
        axes.margins(x=0)
        if isinstance(effect.values[0], pd.Timestamp):
            dates = import_extra("matplotlib.dates", "plots", "A plot")
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=6))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    figure.supxlabel(effect.name, fontsize="medium", **PLAIN)
    figure.supylabel(f"expected share (%)\nwith {intervals}", fontsize="medium", multialignment="center")
    return figure


def _differences(effect: Effect, rows: Sequence[int], labels: dict[int, str], intervals: str) -> Any:
    """The topics are in the order of the first panel's estimates."""
    columns = sorted(labels, key=lambda column: effect.estimate[rows[0], column])
    figure, panels = new_panels(
        len(rows), len(rows), 3.2 + 3 / len(rows), 1.2 + 0.24 * len(columns), sharey=True
    )
    for axes, row in zip(panels, rows, strict=True):
        estimate, low, high = (
            100 * table[row, columns] for table in (effect.estimate, effect.low, effect.high)
        )
        colours = np.where(low > 0, COLOUR, np.where(high < 0, ACCENT, "0.5")).tolist()
        axes.axvline(0, color="0.7", linewidth=0.8)
        axes.hlines(range(len(columns)), low, high, colors=colours)
        axes.scatter(estimate, range(len(columns)), s=22, c=colours, zorder=3)
        title = (
            f"one unit of {effect.name}"
            if effect.kind == "slope"
            else f"{effect.values[row]} against {effect.first}"
        )
        axes.set_title(title, loc="left", fontsize="medium", **PLAIN)
    panels[0].set_yticks(range(len(columns)), [labels[column] for column in columns], **PLAIN)
    figure.supxlabel(f"difference in expected share (percentage points), with {intervals}", fontsize="medium")
    return figure
