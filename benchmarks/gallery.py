"""Draws the gallery's pictures of tags, links and meaning into docs/: python -m benchmarks.gallery."""

from pathlib import Path

import fastgibbs as fg
from benchmarks import corpora, meaning
from fastgibbs import plots

DOCS = Path(__file__).parents[1] / "docs"


def main() -> None:
    tagger = fg.BayesianHMM(15, random_state=0).fit(corpora.tagged_sentences("wsj")[0])
    pairs = corpora.pairs("hansards")
    pair = next(own for own in pairs if all(11 <= len(side) <= 13 for side in own))
    uses = [(row[3].split(), int(row[2])) for row in meaning.rows_of("senses/line.tsv.gz")]
    figures = {
        "tags": plots.top_words(tagger, 6),
        "links": plots.alignment(fg.HMMAligner().fit(pairs), pair),
        "senses": plots.top_words(fg.WordSenses(10, random_state=0).fit(uses), 6),
    }
    for name, figure in figures.items():
        figure.savefig(DOCS / f"{name}.png", dpi=80)


if __name__ == "__main__":
    main()
