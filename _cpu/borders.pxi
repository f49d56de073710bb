# A region graph that knows how its regions and borders look, and what each border costs to remove.
# Its floats come from exactly rounded operations in a fixed order, so they are alike everywhere.

from cython.parallel cimport prange

include "terms.pxi"
include "choosing.pxi"

cdef enum:
    EDGES_PER_THREAD = 2000
    EDGES_IN_CACHE = 30000
    EDGES_AHEAD = 8


cdef class BorderGraph(RegionGraph):
    """Each node starts as a leaf, with a row of `cues`. A pixel is `size_unit` samples.

    Each pair in `edges` has a row of `borders`; those of the same nodes are added up. Nodes with
    no contact only meet in the smaller image, and cannot join.
    """

    cdef float[:, ::1] cues, borders
    cdef const float[::1] network
    cdef float[::1] costs, perimeters, chances
    cdef int[::1] first_leaves, slots
    cdef unsigned char[::1] changed
    cdef int chromas, threads
    cdef float chroma_weight, size_unit, highest_cost

    def __init__(
        self, sizes, cues, edges, borders, int chromas, float chroma_weight, float size_unit,
        const float[::1] network, int threads,
    ):
        self.threads, self.highest_cost = threads, SURE_COST
        self.adopt(np.array(sizes, np.int64).reshape(-1, 1), edges)
        self.cues, self.borders, self.network = cues, borders, network
        self.chromas, self.chroma_weight, self.size_unit = chromas, chroma_weight, size_unit
        self.costs = np.zeros(len(edges), np.float32)
        self.perimeters = np.empty(len(sizes), np.float32)
        self.chances = np.empty(len(sizes), np.float32)
        self.first_leaves = np.arange(len(sizes), dtype=np.int32)
        self.slots = np.empty(slots_for(len(edges)), np.int32)
        self.changed = np.ones(len(sizes), np.uint8)
        with nogil:
            separate(&self.graph)
            self.merge_repeated_edges()
        cues[:, CLUTTER] = self.chances.base / (self.perimeters.base + 1)

    def choose_borders(self):
        """Return the keys of the borders to remove in this round, the cheapest first."""
        cdef Graph *graph = &self.graph
        cdef uint64_t[::1] keys = np.full(graph.nodes, UINT64_MAX, np.uint64)
        cdef int64_t edge, a, b
        cdef uint64_t key
        cdef int threads = min(self.threads, 1 + graph.edges // EDGES_PER_THREAD)
        for edge in prange(graph.edges, nogil=True, num_threads=threads, schedule="static"):
            if graph.edges > EDGES_IN_CACHE:
                self.fetch_cues(min(edge + EDGES_AHEAD, graph.edges - 1))
            self.renew_cost(edge)
        with nogil:
            for edge in range(graph.edges):
                if self.borders[edge, CONTACTS] > 0:
                    a, b = graph.ends[2 * edge], graph.ends[2 * edge + 1]
                    key = key_of(self.costs[edge], edge)
                    keys[a], keys[b] = min(keys[a], key), min(keys[b], key)
        return choose_offers(keys, graph.totals, &self.highest_cost)

    def join_across(self, const uint64_t[::1] keys):
        """Remove borders in turn. Gives a leaf on each side of each that went, and its cost.

        A border stays if its smaller region has just been joined, as its cost no longer holds.
        Else a speck could be the bridge between two objects.
        """
        cdef Graph *graph = &self.graph
        cdef int[:, ::1] leaves = np.empty((keys.shape[0], 2), np.int32)
        cdef float[::1] costs = np.empty(keys.shape[0], np.float32)
        cdef int64_t i, node, made = 0, count = 0
        cdef int a, b
        with nogil:
            memset(&self.changed[0], 0, graph.nodes)
            for i in range(keys.shape[0]):
                a, b = self.ends_by_size(<uint32_t>keys[i])
                if not self.changed[a]:
                    self.changed[a] = self.changed[b] = True
                    leaves[made, 0], leaves[made, 1], costs[made] = a, b, cost_in(keys[i])
                    made += 1
            separate(graph)
            for i in range(made):
                a, b = root(graph.groups, leaves[i, 0]), root(graph.groups, leaves[i, 1])
                leaves[i, 0], leaves[i, 1] = self.first_leaves[a], self.first_leaves[b]
                self.blend(min(a, b), max(a, b))
                unite(graph.groups, a, b)
            for node in range(graph.nodes):
                if graph.groups[node] == node:
                    self.first_leaves[count] = self.first_leaves[node]
                    self.changed[count] = self.changed[node]
                    count += 1
            contract_nodes(graph)
            self.merge_repeated_edges()
        return leaves.base[:made], costs.base[:made]

    def describe(self):
        """For fitting: a leaf on each side of each contact, and its TERMS."""
        cdef int64_t edge, count = self.graph.edges
        cdef float[:, ::1] terms = np.empty((count, TERM_COUNT), np.float32)
        for edge in range(count):
            (<Terms *>&terms[edge, 0])[0] = self.find_terms(edge)
        real = np.asarray(self.borders[:count, CONTACTS]) > 0
        return self.first_leaves.base[self.edges[real]], terms.base[real]

    cdef void blend(self, int kept, int other) noexcept nogil:
        cdef float *a = &self.cues[self.first_leaves[kept], 0]
        cdef const float *b = &self.cues[self.first_leaves[other], 0]
        cdef int64_t *sizes = self.graph.totals
        cdef float share = <float>(<double>sizes[other] / (sizes[kept] + sizes[other]))
        cdef int i
        for i in range(FIRST_CHROMA + self.chromas):
            a[i] += share * (b[i] - a[i])
        for i in range(FIRST_CHROMA + self.chromas, self.cues.shape[1]):
            a[i] = sqrtf(a[i] * a[i] + share * (b[i] * b[i] - a[i] * a[i]))
        sizes[kept], sizes[other] = sizes[kept] + sizes[other], 0

    cdef void merge_repeated_edges(self) noexcept nogil:
        """Renumber the borders' ends by `groups`, and sum along the perimeters."""
        cdef Graph *graph = &self.graph
        cdef uint64_t slot_count = 2 * graph.edges + 1
        cdef int64_t edge, column, kept = 0
        cdef float row[BORDER_COLUMNS]
        cdef int *ends = graph.ends
        cdef int *slots = &self.slots[0]
        cdef float *borders = &self.borders[0, 0]
        cdef int *slot
        cdef int a, b
        memset(slots, -1, slots_for(graph.edges) * sizeof(int))
        for edge in range(graph.edges):
            a, b = graph.groups[ends[2 * edge]], graph.groups[ends[2 * edge + 1]]
            a, b = min(a, b), max(a, b)
            if a == b:
                continue
            memcpy(row, borders + edge * BORDER_COLUMNS, sizeof(row))
            if self.changed[a] | self.changed[b]:  # no other can have a repeat
                slot = slot_of(slots, slot_count, graph, a, b)
                if slot[0] >= 0:
                    for column in range(BORDER_COLUMNS):
                        borders[<int64_t>slot[0] * BORDER_COLUMNS + column] += row[column]
                    continue
                slot[0] = <int>kept
            ends[2 * kept], ends[2 * kept + 1], self.costs[kept] = a, b, self.costs[edge]
            memcpy(borders + kept * BORDER_COLUMNS, row, sizeof(row))
            kept += 1
        graph.edges = kept
        memset(&self.perimeters[0], 0, graph.nodes * sizeof(float))
        memset(&self.chances[0], 0, graph.nodes * sizeof(float))
        for edge in range(2 * kept):
            self.chances[ends[edge]] += borders[edge // 2 * BORDER_COLUMNS + CHANCE]
            self.perimeters[ends[edge]] += borders[edge // 2 * BORDER_COLUMNS + LENGTH]

    cdef inline void fetch_cues(self, int64_t edge) noexcept nogil:
        cdef int column = 0, a = self.graph.ends[2 * edge], b = self.graph.ends[2 * edge + 1]
        while self.changed[a] | self.changed[b] and column < self.cues.shape[1]:
            fetch_ahead(&self.cues[self.first_leaves[a], column])
            fetch_ahead(&self.cues[self.first_leaves[b], column])
            column += 16

    cdef inline void renew_cost(self, int64_t edge) noexcept nogil:
        cdef Terms terms
        cdef int a = self.graph.ends[2 * edge], b = self.graph.ends[2 * edge + 1]
        if self.changed[a] | self.changed[b] and self.borders[edge, CONTACTS] > 0:
            terms = self.find_terms(edge)
            self.costs[edge] = log_odds_of(<const float *>&terms, TERM_COUNT, &self.network[0])

    cdef inline Side side(self, int node) noexcept nogil:
        return Side(
            &self.cues[self.first_leaves[node], 0], self.graph.totals[node] * self.size_unit,
            self.perimeters[node], self.chances[node])

    cdef inline (int, int) ends_by_size(self, int64_t edge) noexcept nogil:
        cdef int a = self.graph.ends[2 * edge], b = self.graph.ends[2 * edge + 1]
        return (b, a) if self.graph.totals[a] > self.graph.totals[b] else (a, b)

    cdef inline Terms find_terms(self, int64_t edge) noexcept nogil:
        cdef int a, b
        a, b = self.ends_by_size(edge)
        return terms_of(
            &self.borders[edge, 0], self.side(a), self.side(b), self.chromas, self.chroma_weight)
