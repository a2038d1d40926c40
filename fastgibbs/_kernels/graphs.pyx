"""Sums and walks over the paths of an acyclic graph. Its arcs are in order of their sources, and the arcs of
node i lie from starts[i] up to starts[i + 1]."""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from .stream cimport fg_stream, fg_uniform


def sort_nodes(const int64_t[::1] starts, const int32_t[::1] targets, int32_t[::1] order):
    """Writes the nodes so that every arc goes forward. Returns -1, or else a node on a cycle."""
    cdef Py_ssize_t n_nodes = order.shape[0], n_left = n_nodes, root, depth
    cdef int32_t[::1] stack = np.empty(n_nodes, np.int32)
    cdef int64_t[::1] next_arcs = np.full(n_nodes, -1, np.int64)  # -1 before a visit, and -2 after
    cdef int32_t node, target
    for root in range(n_nodes):
        if next_arcs[root] != -1:
            continue
        depth, stack[0], next_arcs[root] = 0, root, starts[root]
        while depth >= 0:
            node = stack[depth]
            if next_arcs[node] == starts[node + 1]:
                n_left, depth = n_left - 1, depth - 1
                order[n_left], next_arcs[node] = node, -2
                continue
            target = targets[next_arcs[node]]
            next_arcs[node] += 1
            if next_arcs[target] >= 0:
                return target
            if next_arcs[target] == -1:
                depth += 1
                stack[depth], next_arcs[target] = target, starts[target]
    return -1


def weigh_onward(
    const int64_t[::1] starts,
    const int32_t[::1] targets,
    const double[::1] log_weights,  # (arcs)
    const int32_t[::1] order,
    bint maximize,
    double[::1] onward,  # (nodes) their final log weights; replaced by those of all their paths, or the best
    double[::1] shares,  # (arcs) written unless it maximises: each one's share of its source's paths
    int64_t[::1] best_arcs,  # (nodes) written: the arc with the most weight, or -1 to end here
):
    cdef Py_ssize_t place, arc
    cdef int32_t node
    cdef double peak, total
    with nogil:
        for place in range(order.shape[0] - 1, -1, -1):
            node = order[place]
            peak, best_arcs[node] = onward[node], -1
            for arc in range(starts[node], starts[node + 1]):
                shares[arc] = log_weights[arc] + onward[targets[arc]]
                if shares[arc] > peak:
                    peak, best_arcs[node] = shares[arc], arc
            if maximize:
                onward[node] = peak
                continue
            if peak == -INFINITY:
                shares[starts[node] : starts[node + 1]] = 0
                continue
            total = exp(onward[node] - peak)
            for arc in range(starts[node], starts[node + 1]):
                shares[arc] = exp(shares[arc] - peak)
                total += shares[arc]
            for arc in range(starts[node], starts[node + 1]):
                shares[arc] /= total
            onward[node] = peak + log(total)


def spread(
    const int64_t[::1] starts,
    const int32_t[::1] targets,
    const double[::1] shares,
    const int32_t[::1] order,
    double[::1] visits,  # (nodes) 1 at the start and 0 elsewhere; replaced by each one's probability
    double[::1] marginals,  # (arcs) written
):
    cdef Py_ssize_t place, arc
    with nogil:
        for place in range(order.shape[0]):
            for arc in range(starts[order[place]], starts[order[place] + 1]):
                marginals[arc] = visits[order[place]] * shares[arc]
                visits[targets[arc]] += marginals[arc]


def follow(const int32_t[::1] targets, const int64_t[::1] best_arcs, int32_t node, int64_t[::1] path):
    """Writes the best path's arcs from that node on, and returns their number."""
    cdef Py_ssize_t length = 0
    while best_arcs[node] >= 0:
        path[length] = best_arcs[node]
        node = targets[path[length]]
        length += 1
    return length


def draw(
    const int64_t[::1] starts,
    const int32_t[::1] targets,
    const double[::1] shares,
    const double[::1] finals,  # (nodes) their final log weights
    const int64_t[::1] best_arcs,
    int32_t node,
    uint64_t key,
    uint64_t number,
    int64_t[::1] path,
):
    """Writes the arcs of a random path from that node on, and returns their number."""
    cdef uint64_t stream = fg_stream(key, number)
    cdef Py_ssize_t length = 0, arc
    cdef double left
    while True:
        left, arc = fg_uniform(&stream), starts[node]
        while arc < starts[node + 1] and left >= shares[arc]:
            left, arc = left - shares[arc], arc + 1
        if arc == starts[node + 1]:
            if finals[node] > -INFINITY or best_arcs[node] < 0:
                return length
            arc = best_arcs[node]  # as rounding has left a little over
        path[length], node = arc, targets[arc]
        length += 1
