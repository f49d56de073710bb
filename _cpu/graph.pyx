"""The region adjacency graph, on which clusters, pieces and a hierarchy's leaves are merged."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

include "joining.pxi"
include "balancing.pxi"

cdef extern from * nogil:
    void fetch_ahead "__builtin_prefetch"(const void *)
    int popcount "__builtin_popcount"(unsigned)
    int lowest_bit "__builtin_ctz"(unsigned)


cdef class RegionGraph:
    """Regions and their contacts. It takes over the arrays that it is given.

    `totals` has a row for each node: its size, and its sum in each band. `edges` has a row for
    each pair of nodes that touch, and may have repeats. `region_of` follows the first nodes
    through every join. Only `join_cheapest` needs the nodes' `spreads`, and `borders` with a
    `Border` for each edge.
    """

    cdef Graph graph
    cdef object arrays
    cdef readonly object region_of

    def __init__(self, totals, edges, borders=None, spreads=None):
        self.adopt(totals, edges, borders, spreads)
        self.region_of = np.arange(len(totals), dtype=np.int32)
        with nogil:
            separate(&self.graph)
            contract_edges(&self.graph)

    cdef adopt(
        self, int64_t[:, ::1] totals, int[:, ::1] edges, int[:, ::1] borders=None,
        int64_t[::1] spreads=None,
    ):
        cdef int nodes = totals.shape[0], bands = totals.shape[1] - 1
        cdef unsigned char[::1] waits = np.zeros(nodes, np.uint8)
        cdef int[::1] groups = np.empty(nodes, np.int32)
        cdef float[::1] means = np.empty(<int64_t>nodes * (2 + bands), np.float32)
        cdef uint64_t[::1] nearest = np.empty(nodes, np.uint64)
        if borders is None:
            borders = np.zeros((edges.shape[0], 2), np.int32)
        self.arrays = totals, edges, waits, groups, means, nearest, borders, spreads
        self.graph = Graph(
            nodes, bands, edges.shape[0], &totals[0, 0], NULL, &edges[0, 0],
            <Border *>&borders[0, 0], &waits[0], &groups[0], &means[0], &nearest[0])
        if spreads is not None:
            self.graph.spreads = &spreads[0]

    def __len__(self):
        return self.graph.nodes

    @property
    def totals(self):
        return np.asarray(self.arrays[0])[:self.graph.nodes]

    @property
    def edges(self):
        return np.asarray(self.arrays[1])[:self.graph.edges]

    @property
    def waits(self):
        """True for a node that may be joined, but chooses no neighbour. A join passes it on."""
        return np.asarray(self.arrays[2]).view(bool)[:self.graph.nodes]

    def isolate_empty_nodes(self):
        with nogil:
            isolate_empty_nodes(&self.graph)

    def join(self, const int[:, ::1] pairs):
        """Join the given pairs of nodes."""
        with nogil:
            separate(&self.graph)
            unite_pairs(&self.graph, &pairs[0, 0], pairs.shape[0])
        self.contract_groups()

    def join_nearest(self, *, float within2=INFINITY, int64_t smaller_than=INT64_MAX):
        """Join every node smaller than `smaller_than` to the neighbour nearest in mean colour,
        if their squared distance is below `within2`, all at once. Say whether any joined.

        Of neighbours equally near, the earliest is taken.
        """
        cdef int choosers
        with nogil:
            choosers = unite_nearest(&self.graph, within2, smaller_than)
        if choosers:
            self.contract_groups()
        return choosers > 0

    def join_cheapest(
        self, Rule rule, float limit, float rise, *, int64_t smaller_than=INT64_MAX,
        list history=None,
    ):
        """Join the nodes smaller than `smaller_than` across every border that costs under `limit`
        by balancing.pxi. The rounds allow ever higher costs, each `rise` times the last.

        `history` gets each round's joins, as pairs of the first nodes, and their costs.
        """
        if self.graph.spreads == NULL and self.graph.nodes:
            raise ValueError("the graph has no spreads")
        cdef int[::1] chosen = np.empty(self.graph.nodes, np.int32)
        cdef unsigned char[::1] choosing = np.empty(self.graph.nodes, np.uint8)
        cdef int[::1] slots = np.empty(slots_for(self.graph.edges), np.int32)
        cdef int[:, ::1] joins = np.empty((self.graph.nodes * (history is not None), 2), np.int32)
        cdef float[::1] costs = np.empty(joins.shape[0], np.float32)
        cdef Merging merging
        cdef bint more = True
        merging.rule, merging.slots, merging.joined = rule, &slots[0], True
        merging.chosen, merging.choosing = &chosen[0], &choosing[0]
        merging.joins, merging.costs = NULL, &costs[0]
        if history is not None:
            merging.joins = &joins[0, 0]
        start_merging(&merging, limit, rise, smaller_than)
        separate(&self.graph)
        while more:
            with nogil:
                if merging.joined:
                    contract_edges_fully(&self.graph, merging.slots)
                more = unite_cheapest(&self.graph, &merging)
            if merging.joined:
                if history is not None:
                    members = np.empty(self.graph.nodes, np.int32)
                    members[self.region_of] = np.arange(len(self.region_of))
                    pairs = members[joins.base[:merging.joined]]
                    history.append((pairs, costs.base[:merging.joined].copy()))
                self.follow_groups()

    cdef contract_groups(self):
        self.follow_groups()
        with nogil:
            contract_edges(&self.graph)

    cdef follow_groups(self):
        cdef int[::1] region_of = self.region_of
        cdef Py_ssize_t node
        # A huge graph takes seconds, so Ctrl-C gets its chance between the passes.
        PyErr_CheckSignals()
        with nogil:
            contract_nodes(&self.graph)
            for node in range(region_of.shape[0]):
                region_of[node] = self.graph.groups[region_of[node]]
        PyErr_CheckSignals()


include "borders.pxi"


def pairs_in_matrix(const int[:, ::1] words):
    """The (row, column) of each bit that is set, with 32 columns to a word."""
    cdef Py_ssize_t row, word, count = 0
    cdef unsigned bits
    for row in range(words.shape[0]):
        for word in range(words.shape[1]):
            if words[row, word]:
                count += popcount(words[row, word])
    cdef int[:, ::1] pairs = np.empty((count, 2), np.int32)
    count = 0
    for row in range(words.shape[0]):
        for word in range(words.shape[1]):
            bits = words[row, word]
            while bits:
                pairs[count, 0] = row
                pairs[count, 1] = 32 * word + lowest_bit(bits)
                count += 1
                bits &= bits - 1
    return pairs.base
