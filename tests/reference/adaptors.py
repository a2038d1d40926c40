"""An adaptor grammar's posterior, by following every way in which it could have told its sentences in
turn."""

from collections import Counter


def posterior(rules, adapted, sentences, concentration, discount):
    """From each tuple of the sentences' trees to its probability. `rules` has a list of tuples of children
    for each symbol, and each rule has a prior of 1. A history is the rules that were used, and the customers
    so far, each with its symbol, table, words and tree."""

    def tell(symbol, words, history):
        if symbol not in rules:
            yield from [(symbol, history, 1.0)] * (words == symbol)
            return
        if symbol not in adapted:
            yield from expand(symbol, words, history)
            return
        tables = Counter(customer for customer in history[1] if customer[0] == symbol)
        total = tables.total() + concentration
        for table, size in tables.items():
            if table[2] == words:
                yield table[3], (history[0], (*history[1], table)), (size - discount) / total
        for tree, (used, seated), p in expand(symbol, words, history):
            yield (
                tree,
                (used, (*seated, (symbol, len(tables), words, tree))),
                p * (concentration + discount * len(tables)) / total,
            )

    def expand(symbol, words, history):
        used = [children for parent, children in history[0] if parent == symbol]
        for children in rules[symbol]:
            chance = (used.count(children) + 1) / (len(used) + len(rules[symbol]))
            for trees, later, p in in_turn(children, words, ((*history[0], (symbol, children)), history[1])):
                yield f"({symbol} {' '.join(trees)})", later, chance * p

    def in_turn(symbols, words, history):
        if not symbols:
            yield from [((), history, 1.0)] * (not words)
        for end in range(1, len(words) - len(symbols) + 2) if symbols else ():
            for tree, middle, p in tell(symbols[0], words[:end], history):
                for others, later, q in in_turn(symbols[1:], words[end:], middle):
                    yield (tree, *others), later, p * q

    ways = [((), ((), ()), 1.0)]
    for words in sentences:
        ways = [
            ((*trees, tree), later, p * q)
            for trees, history, p in ways
            for tree, later, q in tell(next(iter(rules)), words, history)
        ]
    weights = Counter()
    for trees, _, p in ways:
        weights[trees] += p
    total = weights.total()
    return {trees: weight / total for trees, weight in weights.items()}
