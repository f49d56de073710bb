# The region graph, and the paper's way to join its nodes: each to its nearest neighbour, at once.

from libc.stdint cimport INT32_MAX, UINT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

include "hashing.pxi"


cdef struct Border:
    int length
    int steps  # the sum along it of the distance between the modes on its two sides


cdef struct Graph:
    int nodes
    int bands
    int64_t edges
    int64_t *totals  # per node: its size, and then its sum in each band
    int64_t *spreads  # per node: the sum of its parts' squared distances from its mean
    int *ends  # per edge: two nodes; repeats are allowed
    Border *borders  # per edge; repeats add up
    unsigned char *waits  # per node: it may be joined, but chooses no neighbour
    int *groups  # per node: its union-find parent, and after `contract_nodes` its new number
    float *means  # scratch, for 2 + bands values of each node
    uint64_t *nearest  # scratch


cdef enum:
    NEARBY_PROBES = 8


cdef inline int root(int *parents, int node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


cdef inline void unite(int *parents, int a, int b) noexcept nogil:
    """A parent is never a later node than its child, which `contract_nodes` relies on."""
    a = root(parents, a)
    b = root(parents, b)
    parents[max(a, b)] = min(a, b)


cdef void separate(Graph *graph) noexcept nogil:
    cdef int node
    for node in range(graph.nodes):
        graph.groups[node] = node


cdef void unite_pairs(Graph *graph, const int *ends, int64_t count) noexcept nogil:
    cdef int64_t pair
    for pair in range(count):
        unite(graph.groups, ends[2 * pair], ends[2 * pair + 1])


cdef inline uint64_t ranking(float distance2) noexcept nogil:
    """Orders as the distance does, and leaves the low half for a node to break ties."""
    cdef uint32_t bits
    memcpy(&bits, &distance2, 4)
    return <uint64_t>bits << 32


cdef inline void find_means(Graph *graph, int64_t bands) noexcept nogil:
    """Work out each node's mean colour, and forget its nearest neighbour."""
    cdef int64_t node, band
    cdef float *means = graph.means
    cdef uint64_t *nearest = graph.nearest
    cdef const int64_t *totals
    cdef double share
    for node in range(graph.nodes):
        totals = graph.totals + node * (1 + bands)
        share = 1.0 / max(totals[0], 1)
        for band in range(bands):
            means[node * bands + band] = <float>(totals[1 + band] * share)
        nearest[node] = UINT64_MAX


cdef inline void offer_neighbours(Graph *graph, int64_t bands) noexcept nogil:
    """Each node keeps the nearest of those that the edges offer it."""
    cdef int64_t band, edge, a, b
    cdef float distance2, offset
    cdef const float *means = graph.means
    cdef uint64_t *nearest = graph.nearest
    cdef const int *ends = graph.ends
    for edge in range(graph.edges):
        a = ends[2 * edge]
        b = ends[2 * edge + 1]
        distance2 = 0
        for band in range(bands):
            offset = means[a * bands + band] - means[b * bands + band]
            distance2 += offset * offset
        nearest[a] = min(nearest[a], ranking(distance2) | <uint64_t>b)
        nearest[b] = min(nearest[b], ranking(distance2) | <uint64_t>a)


cdef int unite_nearest(Graph *graph, float within2, int64_t smaller_than) noexcept nogil:
    if graph.bands == 3:
        find_means(graph, 3)
        offer_neighbours(graph, 3)
    elif graph.bands == 4:
        find_means(graph, 4)
        offer_neighbours(graph, 4)
    else:
        find_means(graph, graph.bands)
        offer_neighbours(graph, graph.bands)
    return choose_nearest(graph, within2, smaller_than)


cdef int choose_nearest(Graph *graph, float within2, int64_t smaller_than) noexcept nogil:
    """Unite each small node with its nearest neighbour, if that is near; count those that do."""
    cdef int node, choosers = 0
    cdef int64_t size = 1 + graph.bands
    separate(graph)
    for node in range(graph.nodes):
        if (
            (graph.nearest[node] < ranking(within2))
            & (graph.totals[node * size] < smaller_than)
            & (graph.waits[node] == 0)
        ):
            unite(graph.groups, node, <uint32_t>graph.nearest[node])
            choosers += 1
    return choosers


cdef inline void sum_groups(Graph *graph, int64_t size) noexcept nogil:
    cdef int64_t node, group, parent, i, keep
    cdef int count = 0
    cdef int *groups = graph.groups
    cdef int64_t *totals = graph.totals
    cdef int64_t *spreads = graph.spreads
    cdef unsigned char *waits = graph.waits
    for node in range(graph.nodes):
        # In place, as a group's number is at most its first node's. Branches would be mispredicted.
        parent = groups[node]
        groups[node] = count
        group = groups[parent]
        groups[node] = <int>group
        keep = -(parent != node)
        count += parent == node
        waits[group] = (waits[group] & keep) | waits[node]
        if spreads != NULL:
            spreads[group] = (spreads[group] & keep) + spreads[node]
        for i in range(size):
            totals[group * size + i] = (totals[group * size + i] & keep) + totals[node * size + i]
    graph.nodes = count


cdef inline bint is_pair(const int *ends, int a, int b) noexcept nogil:
    return (ends[0] == a) & (ends[1] == b)


cdef inline Border added(Border a, Border b) noexcept nogil:
    a.length = <int>min(<int64_t>a.length + b.length, INT32_MAX)
    a.steps = <int>min(<int64_t>a.steps + b.steps, INT32_MAX)
    return a


cdef void contract_edges(Graph *graph) noexcept nogil:
    """Renumber the edges' ends by `groups`, and drop those inside a node. It never branches."""
    cdef int64_t edge, kept = 0
    cdef int a, b
    cdef int *ends = graph.ends
    cdef Border *borders = graph.borders
    cdef const int *groups = graph.groups
    for edge in range(graph.edges):
        a, b = groups[ends[2 * edge]], groups[ends[2 * edge + 1]]
        ends[2 * kept], ends[2 * kept + 1], borders[kept] = a, b, borders[edge]
        kept += a != b
    graph.edges = kept


cdef inline int64_t slots_for(int64_t edges) noexcept nogil:
    return 2 * edges + 1 + NEARBY_PROBES


cdef inline int *slot_of(
    int *slots, uint64_t count, const Graph *graph, int a, int b,
) noexcept nogil:
    """Find the slot with the edge of a < b, or a free one. Edges come roughly in the order of
    their nodes, so it lies in b's share of the table if it can."""
    cdef uint64_t mixed = hash_bits(pair_key(a, b), 32)
    cdef uint64_t slot = (count - 1) // graph.nodes * b + mixed % NEARBY_PROBES
    cdef int64_t probes = 0
    while slots[slot] >= 0 and not is_pair(graph.ends + 2 * <int64_t>slots[slot], a, b):
        probes += 1
        slot = mixed * count >> 32 if probes == NEARBY_PROBES else slot + 1
        slot *= slot < count + NEARBY_PROBES
    return slots + slot


cdef void contract_edges_fully(Graph *graph, int *slots) noexcept nogil:
    """Renumber the edges' ends by `groups`, and add up their repeats too."""
    cdef Graph local = graph[0]
    cdef int64_t edge, kept = 0
    cdef int a, b
    cdef int *slot
    memset(slots, -1, slots_for(local.edges) * sizeof(int))
    for edge in range(local.edges):
        a, b = local.groups[local.ends[2 * edge]], local.groups[local.ends[2 * edge + 1]]
        a, b = min(a, b), max(a, b)
        if a == b:
            continue
        slot = slot_of(slots, 2 * local.edges + 1, &local, a, b)
        if slot[0] >= 0:
            local.borders[slot[0]] = added(local.borders[slot[0]], local.borders[edge])
            continue
        slot[0] = <int>kept
        local.ends[2 * kept], local.ends[2 * kept + 1] = a, b
        local.borders[kept] = local.borders[edge]
        kept += 1
    graph.edges = kept


cdef void isolate_empty_nodes(Graph *graph) noexcept nogil:
    """A masked piece has no size, and joins nothing."""
    cdef int64_t edge, a, b, kept = 0, size = 1 + graph.bands
    cdef int *ends = graph.ends
    for edge in range(graph.edges):
        a, b = ends[2 * edge], ends[2 * edge + 1]
        ends[2 * kept], ends[2 * kept + 1] = <int>a, <int>b
        graph.borders[kept] = graph.borders[edge]
        kept += (graph.totals[a * size] > 0) & (graph.totals[b * size] > 0)
    graph.edges = kept


cdef void contract_nodes(Graph *graph) noexcept nogil:
    """Make each united group one node. Nodes keep the order of their first members.

    The edges name the old nodes until `contract_edges`.
    """
    if graph.bands == 3:
        sum_groups(graph, 4)
    elif graph.bands == 4:
        sum_groups(graph, 5)
    else:
        sum_groups(graph, 1 + graph.bands)
