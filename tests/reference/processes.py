"""Dirichlet-process models by enumeration, as Chinese restaurants."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
from scipy.special import gammaln


def partitions(n_items):
    """Each as labels in order of first use."""
    labellings = [()]
    for _ in range(n_items):
        labellings = [(*labels, k) for labels in labellings for k in range(max(labels, default=-1) + 2)]
    return labellings


def in_order_of_use(labels):
    first = {}
    return np.array([first.setdefault(label, len(first)) for label in labels], np.int32)


def rising(x, n):
    return math.exp(gammaln(x + n) - gammaln(x))


def stirling(n, m):
    """Unsigned, of the first kind: the weight of seating n customers at m tables."""
    if n == 0 or m == 0:
        return int(n == m)
    return stirling(n - 1, m - 1) + (n - 1) * stirling(n - 1, m)


def franchise(groups, labels, gamma, alpha, kappa=0.0):
    """p(labels), where item i is a customer of restaurant groups[i], summed over all numbers of tables. With
    a stickiness `kappa`, restaurant k may open tables of dish k by itself; restaurant -1 is not sticky."""
    cells = Counter(zip(groups, labels, strict=True))
    choices = [
        [
            (dish, m - own, stirling(n, m) * math.comb(m, own) * alpha ** (m - own) * kappa**own)
            for m in range(1, n + 1)
            for own in range(m + 1 if kappa and group == dish else 1)
        ]
        for (group, dish), n in cells.items()
    ]
    total = 0.0
    for choice in itertools.product(*choices):
        tables = Counter()
        for dish, m, _ in choice:
            tables[dish] += m
        weight = math.prod(w for *_, w in choice) * math.prod(
            gamma * math.factorial(m - 1) for m in tables.values()
        )
        total += weight / rising(gamma, tables.total())
    return total / math.prod(rising(alpha + kappa * (group >= 0), n) for group, n in Counter(groups).items())


def emissions(words, labels, n_words, beta):
    pairs = math.prod(rising(beta, n) for n in Counter(zip(labels, words, strict=True)).values())
    return pairs / math.prod(rising(n_words * beta, n) for n in Counter(labels).values())


def normalized(states, weights):
    return np.array(states, np.int32), np.array(weights) / sum(weights)


def hdp_posterior(docs, words, gamma, alpha, beta):
    states, n_words = partitions(len(words)), max(words) + 1
    return normalized(
        states, [franchise(docs, z, gamma, alpha) * emissions(words, z, n_words, beta) for z in states]
    )


def infinite_hmm_posterior(sequences, gamma, alpha, kappa, beta):
    words = list(itertools.chain(*sequences))
    is_first = [place == 0 for sequence in sequences for place in range(len(sequence))]
    states, weights = partitions(len(words)), []
    for z in states:
        before = [-1 if first else z[t - 1] for t, first in enumerate(is_first)]
        weights.append(franchise(before, z, gamma, alpha, kappa) * emissions(words, z, max(words) + 1, beta))
    return normalized(states, weights)


EDGE = ""


def base_probability(word, texts, stop, longest):
    letters = Counter("".join(texts))
    spelling = math.prod((letters[letter] or 1) / (letters.total() + 1) for letter in word)
    return (
        spelling * stop * (1 - stop) ** (len(word) - 1) / (1 - (1 - stop) ** longest) * (len(word) <= longest)
    )


def unigram_joint(utterances, base, concentration):
    counts = Counter(itertools.chain(*utterances))
    words = math.prod(rising(concentration * base(word), n) for word, n in counts.items())
    ends = math.factorial(len(utterances)) * math.factorial(counts.total() - len(utterances))
    return words / rising(concentration, counts.total()) * ends / math.factorial(counts.total() + 1)


def bigram_joint(utterances, base, concentration, pair_concentration):
    """Summed over all numbers of tables."""
    pairs = Counter(pair for words in utterances for pair in itertools.pairwise([EDGE, *words, EDGE]))
    followed, total = Counter(), 0.0
    for (before, _), n in pairs.items():
        followed[before] += n
    for choice in itertools.product(*(range(1, n + 1) for n in pairs.values())):
        served, weight = defaultdict(int), 1.0
        for ((_, word), n), m in zip(pairs.items(), choice, strict=True):
            served[word] += m
            weight *= stirling(n, m) * pair_concentration**m
        weight *= math.prod(
            rising(concentration * (base(word) if word else 1) / 2, m) for word, m in served.items()
        )
        total += weight / rising(concentration, sum(choice))
    return total / math.prod(rising(pair_concentration, n) for n in followed.values())


def cuts_of(text, longest):
    """Every way to cut it: whether each letter ends a word, and the words."""
    for ends in itertools.product((0, 1), repeat=len(text) - 1):
        stops = [place for place, end in enumerate((*ends, 1), 1) if end]
        words = [text[a:b] for a, b in itertools.pairwise([0, *stops])]
        if max(map(len, words)) <= longest:
            yield (*ends, 1), words


def segmentation_posterior(texts, joint, longest):
    ways = [
        list(zip(*way, strict=True)) for way in itertools.product(*(cuts_of(text, longest) for text in texts))
    ]
    return normalized([sum(ends, ()) for ends, _ in ways], [joint(utterances) for _, utterances in ways])
