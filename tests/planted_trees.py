"""Trees drawn from a grammar that is known."""

from itertools import pairwise

import numpy as np

from fastgibbs._trees.tree import Tree

# Subjects and objects differ, and the verb agrees with its subject, which only substates can learn.
ENGLISH = {
    "S": {"NP:one VP:one": 0.5, "NP:many VP:many": 0.5},
    "NP:one": {"D:one N:one": 0.5, "D:one A N:one": 0.2, "P:one": 0.3},
    "NP:many": {"N:many": 0.4, "A N:many": 0.2, "P:many": 0.4},
    "NP:object": {"D:one N:one": 0.4, "N:many": 0.3, "NP:plain PP:of": 0.3},
    "NP:plain": {"D:one N:one": 0.5, "N:many": 0.5},
    "VP:one": {"V:one": 0.2, "V:one NP:object": 0.5, "V:one NP:object PP:with": 0.3},
    "VP:many": {"V:many": 0.2, "V:many NP:object": 0.5, "V:many NP:object PP:with": 0.3},
    "PP:of": {"I:of NP:object": 1},
    "PP:with": {"I:with NP:object": 1},
}
WORDS = {
    "D:one": "a every", "N:one": "dog cat bird", "N:many": "dogs cats birds",
    "P:one": "she he", "P:many": "we they",
    "A": "old small", "V:one": "sees likes", "V:many": "see like", "I:of": "of", "I:with": "with",
}  # fmt: skip


def planted_treebank(n_sentences, seed=0):
    """The sentences, and their trees. A label is what comes before the colon."""
    rng = np.random.default_rng(seed)

    def draw(symbol):
        if symbol in WORDS:
            return f"({symbol.partition(':')[0]} {rng.choice(WORDS[symbol].split())})"
        children = rng.choice(list(ENGLISH[symbol]), p=list(ENGLISH[symbol].values())).split()
        return f"({symbol.partition(':')[0]} {' '.join(map(draw, children))})"

    trees = [f"(TOP {draw('S')})" for _ in range(n_sentences)]
    return [Tree.read(tree).words for tree in trees], trees


def planted_grammar():
    """The same grammar in NLTK's notation."""
    lines = [
        f"{parent} -> {children} [{share}]"
        for parent, own in ENGLISH.items()
        for children, share in own.items()
    ]
    lines += [f"{tag} -> {' | '.join(map(repr, words.split()))}" for tag, words in WORDS.items()]
    return "\n".join(lines).replace(":", "_")


def some_tree(words):
    """One that the words alone decide, with unary chains and nodes of three children."""

    def over(own):
        sizes = [sum(map(ord, word)) for word in own]
        label = "AB"[sum(sizes) % 2]
        if len(own) == 1:
            return f"({label} (T{sizes[0] % 2} {own[0]}))" if sizes[0] % 3 else f"(T{sizes[0] % 2} {own[0]})"
        cuts = sorted({0, 1 + sizes[0] % (len(own) - 1), 1 + sizes[-1] % (len(own) - 1), len(own)})
        inner = f"({label} {' '.join(over(own[i:j]) for i, j in pairwise(cuts))})"
        return inner if sum(sizes) % 7 else f"(A (B {inner}))"

    return f"(TOP {over(words)})" if len(words) else ""
