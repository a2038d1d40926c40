"""Every tree of a short sentence, listed: the slow and readable mathematics of the grammars."""

import math
from collections import Counter
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
from scipy.special import gammaln

LEFT, RIGHT = 0, 1


def derivations(rules, start, words):
    """Each tree as nested tuples (symbol, *children). `rules` has (parent, children), where a word is in a
    tuple of its own. Unary rules must have no loop."""

    @cache
    def over(symbol, i, j):
        if isinstance(symbol, tuple):
            return [symbol[0]] * (j == i + 1 and words[i] == symbol[0])
        return [
            (symbol, *subtrees)
            for parent, children in rules
            if parent == symbol
            for cuts in combinations(range(i + 1, j), len(children) - 1)
            for subtrees in product(
                *(over(child, *span) for child, span in zip(children, pairwise([i, *cuts, j]), strict=True))
            )
        ]

    return over(start, 0, len(words))


def rules_of(tree):
    symbol, *children = tree
    yield symbol, tuple((child,) if isinstance(child, str) else child[0] for child in children)
    for child in children:
        if not isinstance(child, str):
            yield from rules_of(child)


def written(tree):
    return tree if isinstance(tree, str) else f"({tree[0]} {' '.join(map(written, tree[1:]))})"


def spans_of(tree, start=0):
    """Returns the set of spans, and the end."""
    if isinstance(tree, str):
        return set(), start + 1
    spans, end = set(), start
    for child in tree[1:]:
        more, end = spans_of(child, end)
        spans |= more
    return spans | {(start, end)}, end


def weight_of(tree, probabilities):
    return math.prod(probabilities[rule] for rule in rules_of(tree))


def log_marginal(trees, rules, prior):
    """log p(trees), with each symbol's probabilities integrated out."""
    counts, total = Counter(rule for tree in trees for rule in rules_of(tree)), 0
    for parent in {parent for parent, _ in rules}:
        own = np.array([counts[rule] for rule in rules if rule[0] == parent])
        total += (
            gammaln(prior * len(own))
            - gammaln(prior * len(own) + own.sum())
            + (gammaln(prior + own) - gammaln(prior)).sum()
        )
    return total


@cache
def projective_trees(n):
    """Each word's head from 1, with one root and no crossing arcs."""

    def is_tree(heads):
        def reaches_root(word):
            for _ in range(n):
                word = word and heads[word - 1]
            return not word

        arcs = [sorted(arc) for arc in enumerate(heads, 1)]
        crosses = any(i < k < j < m for i, j in arcs for k, m in arcs)
        return heads.count(0) == 1 and not crosses and all(map(reaches_root, range(1, n + 1)))

    return [heads for heads in product(range(n + 1), repeat=n) if is_tree(heads)]


def valence_events(heads, symbols):
    """The cells of root_, dependent_ and stop_ that a tree uses. A decision ends in whether it stops."""
    yield "root", symbols[heads.index(0)]
    for head, symbol in enumerate(symbols, 1):
        for side in (LEFT, RIGHT):
            dependents = [word for word, own in enumerate(heads, 1) if own == head and (word > head) == side]
            yield from (("dependent", symbol, side, symbols[word - 1]) for word in dependents)
            yield from (
                ("stop", symbol, side, min(n, 1), n == len(dependents)) for n in range(len(dependents) + 1)
            )


def valence_weight(heads, symbols, model):
    def probability(name, *cell):
        if name == "stop":
            return model.stop_[cell[:3]] if cell[3] else 1 - model.stop_[cell[:3]]
        return getattr(model, f"{name}_")[cell]

    return math.prod(probability(*event) for event in valence_events(heads, symbols))


def partitions(n):
    """Every way to seat n customers, as the tables' sizes."""
    if not n:
        return [()]
    return [
        (*sizes[:table], (*sizes, 0)[table] + 1, *sizes[table + 1 :])
        for sizes in partitions(n - 1)
        for table in range(len(sizes) + 1)
    ]


def restaurant_probability(fragments, bases, concentration, discount):
    """Of one symbol's fragments under a Pitman-Yor process, summed over their seatings."""
    counts, total = Counter(fragments), 0
    for seating in product(*map(partitions, counts.values())):
        sizes = [size for own in seating for size in own]
        weight = math.prod(concentration + discount * k for k in range(len(sizes)))
        weight *= math.prod(j - discount for size in sizes for j in range(1, size))
        total += weight * math.prod(
            bases[fragment] ** len(own) for fragment, own in zip(counts, seating, strict=True)
        )
    return total / math.prod(concentration + i for i in range(len(fragments)))


def cut_probability(nodes, are_cut, rule_probabilities, concentration, discount, stop):
    """p(trees, cuts). A node is (symbol, rule, its children's numbers)."""

    def piece(node):
        _, rule, children = nodes[node]
        below = [
            (None, stop) if are_cut[child] else (lambda own, base: (own, (1 - stop) * base))(*piece(child))
            for child in children
        ]
        return (rule, *(own for own, _ in below)), rule_probabilities[rule] * math.prod(
            base for _, base in below
        )

    fragments = [(nodes[node][0], *piece(node)) for node in np.flatnonzero(are_cut)]
    bases = {fragment: base for _, fragment, base in fragments}
    return math.prod(
        restaurant_probability(
            [fragment for own, fragment, _ in fragments if own == symbol], bases, concentration, discount
        )
        for symbol in {symbol for symbol, _, _ in fragments}
    )
