"""`Lattice` against every path of small graphs, and its reader."""

import gzip
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

from fastgibbs.lattices import Lattice


def random_graph(seed):
    """It has parallel arcs, dead ends, nodes that nothing reaches, and final nodes with arcs that leave
    them."""
    rng = np.random.default_rng(seed)
    names, ends = rng.permutation(50)[:8] * 1000, np.sort(rng.integers(8, size=(22, 2)), axis=1)
    sources, targets = names[np.vstack([ends[ends[:, 0] < ends[:, 1]], [1, 6]]).T]
    weights = rng.normal(size=len(sources))
    weights[0] = -np.inf
    return sources, targets, weights, names[1], {names[6]: 0.5, names[4]: -1.0}


def every_path(sources, targets, weights, node, finals):
    paths = {(): finals[node]} if node in finals else {}
    for arc in np.flatnonzero((sources == node) & (weights > -np.inf)).tolist():
        paths |= {
            (arc, *rest): weights[arc] + own
            for rest, own in every_path(sources, targets, weights, targets[arc], finals).items()
        }
    return paths


@pytest.mark.parametrize("seed", range(8))
def test_every_answer_equals_brute_force(seed):
    *arcs, start, finals = graph = random_graph(seed)
    paths = every_path(*graph)
    lattice = Lattice(*arcs, start=start, finals=finals, labels=range(100, 100 + len(arcs[0])))
    chances = dict(zip(paths, softmax(list(paths.values())), strict=True))
    assert lattice.log_z == pytest.approx(logsumexp(list(paths.values())))
    expected = [sum(chance for path, chance in chances.items() if arc in path) for arc in range(len(arcs[0]))]
    np.testing.assert_allclose(lattice.marginals(), expected, atol=1e-12)
    ranked = sorted(paths, key=paths.get, reverse=True)
    for n in (1, 3, len(paths) + 5):
        assert [tuple(path.arcs) for path in lattice.n_best(n)] == ranked[:n]
    assert lattice.best_path()[1:] == ([100 + arc for arc in ranked[0]], pytest.approx(paths[ranked[0]]))
    drawn = Counter(tuple(path.arcs.tolist()) for path in lattice.sample(4000, random_state=0))
    assert set(drawn) <= set(paths)
    assert all(
        stats.binomtest(drawn[path], 4000, min(chance, 1)).pvalue > 1e-6 for path, chance in chances.items()
    )


def test_a_million_steps_neither_underflow_nor_recurse():
    nodes = np.arange(10**6).repeat(2)
    lattice = Lattice(nodes, nodes + 1, np.tile(np.log([0.25, 0.75]) - 30, 10**6))
    assert lattice.log_z == pytest.approx(-3e7, rel=1e-10)
    np.testing.assert_allclose(lattice.marginals()[-2:], [0.25, 0.75], rtol=1e-6)
    assert len(lattice.n_best(2)[1].arcs) == len(lattice.sample()[0].arcs) == 10**6


@pytest.mark.parametrize(
    ("arcs", "params", "message"),
    [
        (([0, 5, 7, 7], [5, 7, 5, 9], [0] * 4), {}, "cycle through node [57],"),
        (([0, 3], [3, 3], [0, 0]), {"finals": [3]}, "cycle through node 3"),
        (([0, 1], [2, 2], [0, 0]), {}, r"nodes \[0, 1\]. Name one with start"),
        (([0], [1], [-np.inf]), {}, "No path leads from the start, node 0"),
        (([0], [1], [0]), {"finals": [4], "start": 0}, "No path"),
        (([0], [1], [np.nan]), {}, "Entry 0 of log_weights is nan"),
        (([0], [1], [np.inf]), {}, "Entry 0 of log_weights is inf"),
        (([0], [1, 2], [0]), {}, "targets has 2 entries"),
        (([0], [1], [0]), {"labels": "ab"}, "labels has 2 entries"),
        (([-1], [1], [0]), {}, "sources must hold nodes"),
        (([0], [1.5], [0]), {}, "targets must hold nodes"),
        (([], [], []), {}, "Name one with start"),
    ],
)
def test_a_wrong_graph_is_named(arcs, params, message):
    with pytest.raises(ValueError, match=message):
        Lattice(*arcs, **params)


@pytest.mark.parametrize(
    ("text", "params", "labels"),
    [
        ("3 1 a 0.5\n3 1 b 2\n1 2 c\n2 0.25\n", {}, ["a", "c"]),
        ("3\t1\ta\t.5\r\n\r\n2\t2.5e-1\r\n1\t2\tc\t0\r\n3\t2\td\tInfinity\r\n3\t1\tb\t2.0", {}, ["a", "c"]),
        ("3 1 a x 0.5\n3 1 b y 2\n1 2 c <eps>\n2 0.25\n", {}, [("a", "x"), ("c", "<eps>")]),
    ],
)
def test_openfsts_text_is_read_in_its_forms(text, params, labels, tmp_path):
    (path := tmp_path / "graph.txt.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    for lattice in (Lattice.from_openfst(path, **params), Lattice.from_text(text, **params)):
        assert lattice.log_z == pytest.approx(np.logaddexp(-0.5, -2) - 0.25)
        assert lattice.best_path()[1:] == (labels, -0.75)


def test_a_fourth_field_of_whole_numbers_needs_a_word_from_the_user():
    with pytest.raises(ValueError, match="acceptor=True"):
        Lattice.from_text(text := "0 1 5 2\n1")
    assert [Lattice.from_text(text, acceptor=flag).log_z for flag in (True, False)] == [-2, 0]
    assert Lattice.from_text("0 1 a b\n1").labels == (("a", "b"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no arc"),
        ("0 1 a\n", "No path"),
        ("0 x a\n1", "Line 1 .* 'x' where a state"),
        ("0 1 a\n\n1 2 b 1,5\n2", "Line 3 .* '1,5' where a cost"),
        ("0 1 a b 1\n1 2 c\n2", "Line 2 .* 3 fields"),
    ],
)
def test_wrong_text_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        Lattice.from_text(text)
