"""Figures of a sentence's tree, and of how sure a grammar is of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgibbs._checks import check_integer
from fastgibbs._system.extras import import_extra
from fastgibbs._trees.tree import Tree, read_given
from fastgibbs.grammar._shared.base import Grammar
from fastgibbs.plots._panels import ACCENT, COLOUR, MOST_LABELS, PLAIN, grid_of, new_panels

_LETTER, _LEVEL = 0.085, 0.42  # inches


def tree(parse: Any, words: Sequence[str] | None = None) -> Any:
    """A bracketed string; or a list of heads, as arcs over the `words`."""
    if isinstance(parse, str) or hasattr(parse, "pformat"):
        return _constituents(read_given(parse, "The tree", keep_function_tags=True))
    heads = np.asarray(parse)
    if (
        words is None
        or isinstance(words, str)
        or heads.shape != (len(words),)
        or heads.dtype.kind not in "iu"
    ):
        raise ValueError(
            f"parse must be a bracketed string, or a head for each of the list of words; got {parse!r:.60}."
        )
    if not 0 <= heads.min() <= heads.max() <= len(heads):
        raise ValueError(f"The heads must be from 0, for the root, to {len(heads):,}.")
    return _arcs(heads.tolist(), list(map(str, words)))


def spans(model: Any, sentence: Sequence[str]) -> Any:
    """The probability that each span of the sentence is a constituent, with a dot on those of its parse. For
    a `DependencyGrammar`, that of each word's heads."""
    if not isinstance(model, Grammar):
        raise ValueError(f"model must be a fitted grammar; got {model!r:.80}.")
    n = check_integer("The number of words to plot", len(sentence), 1, MOST_LABELS)
    (chances,), (parse,) = model.transform([sentence]), model.predict([sentence])
    if not isinstance(parse, str):
        figure, axes = grid_of(chances, sentence, ["(root)", *sentence], 1)
        axes.scatter(parse, range(n), s=18, color=ACCENT, edgecolors="white")
        axes.set(xlabel="head", ylabel="dependent")
        return figure
    figure, axes = grid_of(np.ma.masked_where(np.tri(n, dtype=bool), chances[:-1, 1:]), sentence, sentence, 1)
    found = {(start, end - 1) for _, start, end in Tree.read(parse).brackets if end - start > 1}
    axes.scatter(
        [last for _, last in found], [first for first, _ in found], s=18, color=ACCENT, edgecolors="white"
    )
    axes.set(xlabel="last word", ylabel="first word")
    return figure


def _constituents(parse: Tree) -> Any:
    """Each node is just above its highest child, and midway between its first child and its last."""
    places, width = _places(
        [max(word, tag or "", key=len) for word, tag in zip(parse.words, parse.tags(), strict=True)]
    )
    tops, nodes, lines = [(place, 0) for place in places], [], []  # the highest node so far above each word
    for label, start, end in reversed(parse.brackets):
        children = sorted(set(tops[start:end]))
        node = (children[0][0] + children[-1][0]) / 2, max(level for _, level in children) + 1
        tops[start:end] = [node] * (end - start)
        nodes.append((*node, label))
        lines += [[(node[0], node[1] - 0.22), (x, node[1] - 0.5), (x, level + 0.25)] for x, level in children]
    figure, axes = _sentence(
        parse.words,
        places,
        width,
        check_integer("The tree's height", max(tops, key=lambda top: top[1])[1], 0, 120) + 0.4,
    )
    axes.add_collection(
        import_extra("matplotlib.collections", "plots", "A plot").LineCollection(
            lines, colors="0.55", linewidths=0.9
        )
    )
    for x, level, label in nodes:
        axes.text(x, level, label, color=COLOUR, ha="center", va="center", **PLAIN)
    return figure


def _arcs(heads: list[int], words: list[str]) -> Any:
    """Each arc is just above those within it."""
    (places, width), levels = (
        _places(words),
        np.zeros(len(words)),
    )  # of the highest arc over the gap after each word
    arcs = []
    for dependent, head in sorted(
        enumerate(np.subtract(heads, 1).tolist()), key=lambda arc: abs(arc[0] - arc[1])
    ):
        if head >= 0:
            gaps = slice(*sorted((dependent, head)))
            levels[gaps] = level = levels[gaps].max(initial=0.3) + 0.5
            arcs.append((places[head] + 0.05 * np.sign(dependent - head), places[dependent], level))
    arcs += [(places[word], places[word], levels.max() + 0.8) for word, head in enumerate(heads) if not head]
    figure, axes = _sentence(words, places, width, levels.max() + 1)
    for start, end, level in arcs:
        axes.plot(
            [start, start, end, end],
            [0.3, level, level, 0.35],
            color=(colour := COLOUR if start != end else ACCENT),
            linewidth=1,
        )
        axes.plot(end, 0.38, marker="v", markersize=5, color=colour)
    return figure


def _places(words: list[str]) -> tuple[list[float], float]:
    """The middle of each word, and the width of all, in inches."""
    check_integer("The number of words to plot", len(words), 1, MOST_LABELS)
    widths = _LETTER * np.array([min(len(word), 25) + 2.5 for word in words])
    return (widths.cumsum() - widths / 2).tolist(), float(widths.sum())


def _sentence(words: list[str], places: list[float], width: float, top: float) -> tuple[Any, Any]:
    figure, (axes,) = new_panels(1, 1, width + 0.3, _LEVEL * (top + 0.8))
    axes.set(xlim=(0, width), ylim=(-0.4, top))
    axes.set_axis_off()
    for place, word in zip(places, words, strict=True):
        axes.text(place, 0, word, ha="center", va="center", **PLAIN)
    return figure, axes
