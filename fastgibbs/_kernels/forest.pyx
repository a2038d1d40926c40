"""Passes over forests, with the arithmetic in simd/forest.h. simd/charts.h describes the arrays, and
`_inference/forests.py` how many sentences share them."""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t

import numpy as np

from .charts cimport fg_edge, fg_forest, fg_node, fg_substates
from .dispatch cimport FG_LANES, fg_routines, routines
from .growing cimport Rows, on_cache_line


cdef void add_merging_losses(
    const fg_forest* forest, const double[:, ::1] shares, double[:, ::1] losses
) noexcept nogil:
    """For each pair of substates 2k and 2k + 1: how the tree's log weight would fall if they were one at this
    node alone (Petrov et al. 2006). `shares` are within each pair, and 0 where there is no pair."""
    cdef int32_t node, symbol, k
    cdef const float* inside
    cdef const float* outside
    cdef double apart, together
    for node in range(1, forest.n_nodes):
        symbol = forest.nodes[node].symbol
        inside, outside = forest.inside + forest.places[node], forest.outside + forest.places[node]
        for k in range(0, forest.places[node + 1] - forest.places[node], 2):
            apart = <double>inside[k] * outside[k] + <double>inside[k + 1] * outside[k + 1]
            if apart > 1e-6 and shares[symbol, k + 1]:
                together = shares[symbol, k] * inside[k] + shares[symbol, k + 1] * inside[k + 1]
                together *= <double>outside[k] + outside[k + 1]
                losses[symbol, k // 2] -= log(max(1 - apart + together, 1e-10))


def run(
    str instruction_set,
    grammar,
    forests,
    double[::1] log_weights,
    float[::1] posteriors=None,  # (edges) written
    float[:, ::1] sums=None,  # (rows, width) added to
    const double[:, ::1] shares=None,  # (symbols, width)
    double[:, ::1] losses=None,  # (symbols, width / 2) added to
):
    """Without any of the last four, it needs no outside pass. A forest with no edge has no weight."""
    cdef const fg_routines* routine = routines(instruction_set)
    cdef const int32_t[::1] sizes = grammar.padded_sizes
    cdef const int64_t[::1] rule_rows = grammar.rule_rows
    cdef const int32_t[:, ::1] rows = grammar.rows, nodes = forests.nodes, edges = forests.edges
    cdef const float[:, ::1] weights = grammar.weights
    cdef const int64_t[::1] node_offsets = forests.node_offsets, edge_offsets = forests.edge_offsets
    cdef int64_t number, node, need, most_nodes = 0, room = 0
    for number in range(log_weights.shape[0]):
        need = FG_LANES
        for node in range(node_offsets[number] + 1, node_offsets[number + 1]):
            need += sizes[nodes[node, 0]]
        room, most_nodes = max(room, need), max(most_nodes, node_offsets[number + 1] - node_offsets[number])
    cdef float[::1] tables = np.zeros(2 * room + 3 * FG_LANES, np.float32)
    cdef float* inside = <float*>on_cache_line(&tables[0])
    cdef int64_t[::1] places = np.empty(most_nodes + 2, np.int64)
    cdef int32_t[::1] exponents = np.empty(most_nodes + 1, np.int32)
    cdef float[::1] factors = np.empty(most_nodes + 1, np.float32)
    cdef fg_substates substates = fg_substates(
        weights.shape[1], grammar.skips, &sizes[0], &rule_rows[0], &rows[0, 0], &weights[0, 0], NULL
    )
    cdef fg_forest forest = fg_forest(
        0, 0, NULL, NULL, &places[0], &exponents[0], &factors[0], inside, inside + room + FG_LANES, NULL
    )
    if sums is not None:
        substates.sums = &sums[0, 0]
    with nogil:
        for number in range(log_weights.shape[0]):
            forest.n_nodes = node_offsets[number + 1] - node_offsets[number]
            forest.n_edges = edge_offsets[number + 1] - edge_offsets[number]
            log_weights[number] = -INFINITY
            if not forest.n_edges:
                continue
            forest.nodes = <const fg_node*>&nodes[node_offsets[number], 0]
            forest.edges = <const fg_edge*>&edges[edge_offsets[number], 0]
            log_weights[number] = routine.forest_inside(&substates, &forest)
            if log_weights[number] == -INFINITY or (posteriors is None and sums is None and losses is None):
                continue
            if posteriors is not None:
                forest.posteriors = &posteriors[edge_offsets[number]]
            routine.forest_outside(&substates, &forest)
            if losses is not None:
                add_merging_losses(&forest, shares, losses)


def best_edges(forests, const double[::1] gains, int64_t[::1] sizes):
    """The edges of each forest's tree with the greatest sum of `gains`, from the top down and from left to
    right. They count from the forest's first. `sizes` gets how many each has."""
    cdef const int32_t[:, ::1] edges = forests.edges
    cdef const int64_t[::1] node_offsets = forests.node_offsets, edge_offsets = forests.edge_offsets
    cdef int64_t most_nodes = np.diff(forests.node_offsets).max(initial=0) + 1
    cdef double[::1] totals = np.empty(most_nodes)
    cdef int64_t[::1] chosen = np.empty(most_nodes, np.int64), waiting = np.empty(most_nodes, np.int64)
    cdef Rows result = Rows(1)
    cdef int64_t number, node, edge, n_nodes, n_waiting, side
    cdef double total
    with nogil:
        for number in range(sizes.shape[0]):
            n_nodes, sizes[number], totals[0] = node_offsets[number + 1] - node_offsets[number], 0, 0
            for node in range(1, n_nodes):
                totals[node] = -INFINITY
            for edge in range(edge_offsets[number], edge_offsets[number + 1]):
                total = gains[edge] + totals[edges[edge, 1]] + totals[edges[edge, 2]]
                if total > totals[edges[edge, 0]]:
                    totals[edges[edge, 0]], chosen[edges[edge, 0]] = total, edge
            waiting[0], n_waiting = n_nodes - 1, n_nodes > 1 and totals[n_nodes - 1] > -INFINITY
            while n_waiting:
                n_waiting -= 1
                edge = chosen[waiting[n_waiting]]
                result.add()[0] = edge - edge_offsets[number]
                sizes[number] += 1
                for side in range(2, 0, -1):
                    if edges[edge, side]:
                        waiting[n_waiting], n_waiting = edges[edge, side], n_waiting + 1
    return result.array()[:, 0]
