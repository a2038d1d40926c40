"""Made-up texts with plain themes, and tagged sentences from a small grammar."""

import csv
import io

import numpy as np
import pandas as pd

THEMES = [
    "orbit rocket launch moon satellite planet comet telescope astronaut gravity galaxy solar",
    "goal team match coach league striker stadium referee trophy penalty season tackle",
    "flour oven butter recipe sugar dough sauce garlic pepper crème simmer spoon",
    "court judge trial jury lawyer verdict appeal witness statute bail plea evidence",
]
THEMES = [theme.split() for theme in THEMES]

GRAMMAR = {
    "DET": ["the", "a", "this"],
    "NOUN": ["dog", "cat", "house", "bird", "run", "café"],
    "VERB": ["sees", "likes", "finds", "run"],
    "PUNCT": [".", '"', "#"],
}


def themed_texts(n_texts=60, seed=0):
    """Text n is on theme n % 4."""
    rng = np.random.default_rng(seed)
    return [
        'The {}, the {} and "{}"; {} of {} in 1999. A {} {} {} or {} {}!'.format(
            *rng.choice(THEMES[n % 4], 10)
        )
        for n in range(n_texts)
    ]


def speeches():
    """The themed texts, in 30 speeches from 1970 on. One party talks of the even themes, the other of the
    odd."""
    numbers = np.arange(60) // 4 * 2 + np.arange(60) % 2
    parties, dates = np.where(numbers % 2, "Republican", "Democratic"), [f"{1970 + n}-01-25" for n in numbers]
    return pd.DataFrame(
        {"text": themed_texts(), "party": parties, "date": dates, "speech": [f"s{n}" for n in numbers]}
    )


def as_table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def tagged_sentences(n_sentences=80, seed=0):
    rng = np.random.default_rng(seed)
    patterns = ["DET NOUN VERB DET NOUN PUNCT", "DET NOUN VERB PUNCT"]
    tags = [patterns[n % 2].split() for n in range(n_sentences)]
    return [[str(rng.choice(GRAMMAR[tag])) for tag in sentence] for sentence in tags], tags


def as_columns(tokens, tags):
    sentences = (zip(*sentence, strict=True) for sentence in zip(tokens, tags, strict=True))
    return "".join("".join(f"{word}\t{tag}\n" for word, tag in sentence) + "\n" for sentence in sentences)


def as_conllu(tokens, tags):
    """Each sentence has comments, a multiword token and an empty node."""
    lines = []
    for number, sentence in enumerate(zip(tokens, tags, strict=True)):
        lines += [f"# newdoc id = d{number}"] * (number % 4 == 0)
        lines += [f"# sent_id = {number}", "1-2\tjoined" + "\t_" * 8]
        for place, (word, tag) in enumerate(zip(*sentence, strict=True), 1):
            lines.append(f"{place}\t{word}\t{word}\t{tag}\tx{tag}\t_\t0\tdep\t_\tSpaceAfter=No")
        lines += [f"{place}.1\tgone\tgo\tVERB" + "\t_" * 6, ""]
    return "\n".join(lines) + "\n"
