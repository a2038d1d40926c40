"""The figure of where texts change their subject."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fastgibbs.plots._panels import ACCENT, COLOUR, PLAIN, new_panels

_MOST_TEXTS, _MOST_LABELLED = 50, 40


def passages(
    probabilities: Sequence[Any],
    lengths: Sequence[Sequence[int]],
    key_words: Sequence[Sequence[Sequence[str]]] | None = None,
    *,
    titles: Sequence[str] | None = None,
) -> Any:
    """A panel for each document, from a `DiscourseSegmenter`'s `transform`, `predict` and `key_words`. Key
    words are shown for up to 40 passages."""
    if not 0 < len(probabilities) == len(lengths) <= _MOST_TEXTS:
        raise ValueError(
            f"probabilities and lengths must be of the same 1 to {_MOST_TEXTS} documents; got "
            f"{len(probabilities)} and {len(lengths)}."
        )
    figure, panels = new_panels(len(lengths), 1, 11, 2.8)
    for number, (axes, chances, own) in enumerate(zip(panels, probabilities, lengths, strict=True)):
        for passage, (first, last) in enumerate(pairwise(accumulate(own, initial=0))):
            axes.axvspan(first, last, color="0.93" if passage % 2 else "white", zorder=0, linewidth=0)
            if key_words is not None and len(own) <= _MOST_LABELLED:
                is_wide, words = last - first > sum(own) / 13, key_words[number][passage][:3]
                label = "\n".join(words) if is_wide else "".join(words[:1])
                axes.text(
                    (first + last) / 2,
                    1.62,
                    label,
                    color=ACCENT,
                    ha="center",
                    va="top",
                    fontsize="small",
                    rotation=0 if is_wide else 90,
                    **PLAIN,
                )
        axes.vlines(np.arange(1, len(chances) + 1), 0, chances, color=COLOUR)
        axes.set(
            xlim=(0, max(sum(own), 1)),
            ylim=(0, 1.65),
            yticks=[0, 0.5, 1],
            xlabel="sentence",
            ylabel="p(boundary)",
        )
        axes.set_title("" if titles is None else titles[number], loc="left", fontsize="medium", **PLAIN)
    return figure
