# A region graph with more edges than memory holds.

cdef enum:
    EDGES_AT_ONCE = 2048


cdef class StreamedGraph(RegionGraph):
    """A region graph whose edges are kept by the caller, such as on disk.

    `revise_edges` calls a function with each batch of edges, and keeps what that returns in the
    batch's place. A round passes over them once, so they name the nodes of before the last join.
    """

    cdef object revise_edges
    cdef object rule  # of the last round
    cdef unsigned char[::1] changed  # per node: whether it has grown since then

    def __init__(self, int64_t[:, ::1] totals, revise_edges):
        super().__init__(totals, np.empty((0, 2), np.int32))
        self.revise_edges = revise_edges
        self.changed = np.empty(totals.shape[0], np.uint8)
        separate(&self.graph)

    def join(self, pairs):
        if self.rule is not None or len(self) < len(self.region_of):
            raise ValueError("a streamed graph takes its pairs before any other join")
        super().join(pairs)

    def join_nearest(self, *, float within2=INFINITY, int64_t smaller_than=INT64_MAX):
        cdef int choosers
        if self.rule != (within2, smaller_than):
            self.changed[:] = True
        self.rule = within2, smaller_than
        with nogil:
            find_means(&self.graph, self.graph.bands)
        self.revise_edges(self.offer_batch)
        with nogil:
            choosers = choose_nearest(&self.graph, within2, smaller_than)
        self.contract_groups()
        return choosers > 0

    cdef contract_groups(self):
        cdef int node, group, count = 0, nodes = self.graph.nodes
        self.follow_groups()
        with nogil:
            for node in range(nodes):
                group = self.graph.groups[node]
                self.changed[group] = group < count
                count += group == count

    def offer_batch(self, int[:, ::1] edges):
        """Two nodes that have not grown did not choose each other last time, nor will they now."""
        cdef Graph graph = self.graph, fresh = self.graph
        cdef int ends[2 * EDGES_AT_ONCE]
        cdef int a, b
        cdef int64_t edge, count, first = 0
        cdef const unsigned char *changed = &self.changed[0]
        graph.ends, graph.edges, fresh.ends = &edges[0, 0], edges.shape[0], ends
        with nogil:
            contract_edges(&graph)
            while first < graph.edges:
                count = 0
                for edge in range(first, min(first + EDGES_AT_ONCE, graph.edges)):
                    a, b = graph.ends[2 * edge], graph.ends[2 * edge + 1]
                    ends[2 * count], ends[2 * count + 1] = a, b
                    count += changed[a] | changed[b]
                first, fresh.edges = first + EDGES_AT_ONCE, count
                if graph.bands == 4:
                    offer_neighbours(&fresh, 4)
                else:
                    offer_neighbours(&fresh, graph.bands)
        return np.asarray(edges)[:graph.edges]


def renumber_pairs(int[:, ::1] pairs, const int[::1] numbers):
    """Overwrite `pairs` with numbers[pairs], and return those of two different nodes."""
    cdef int64_t pair, kept = 0
    cdef int a, b
    with nogil:
        for pair in range(pairs.shape[0]):
            a, b = pairs[pair, 0], pairs[pair, 1]
            pairs[kept, 0], pairs[kept, 1] = numbers[a], numbers[b]
            kept += a != b
    return np.asarray(pairs)[:kept]
