# A region graph with more edges than memory holds.

cdef class StreamedGraph(RegionGraph):
    """It keeps no edges. `revise_edges` calls a function with each batch of them, and keeps what
    that returns in the batch's place.

    Each round passes over the edges once: they are contracted and offered for the next round.
    """

    cdef object revise_edges

    def __init__(self, int64_t[:, ::1] totals, revise_edges):
        super().__init__(totals, np.empty((0, 2), np.int32))
        self.revise_edges = revise_edges
        separate(&self.graph)
        self.sweep()

    def join_nearest(self, *, float within2=INFINITY, int64_t smaller_than=INT64_MAX):
        cdef int choosers
        with nogil:
            choosers = choose_nearest(&self.graph, within2, smaller_than)
        if choosers:
            self.contract_groups()
        return choosers > 0

    cdef contract_groups(self):
        self.follow_groups()
        self.sweep()

    cdef sweep(self):
        with nogil:
            find_means(&self.graph, self.graph.bands)
        self.revise_edges(self.offer_batch)

    def offer_batch(self, int[:, ::1] edges):
        cdef Graph graph = self.graph
        graph.ends, graph.edges = &edges[0, 0], edges.shape[0]
        with nogil:
            contract_edges(&graph)
            if graph.bands == 4:
                offer_neighbours(&graph, 4)
            else:
                offer_neighbours(&graph, graph.bands)
        return np.asarray(edges)[:graph.edges]


def renumber_pairs(const int[:, ::1] pairs, const int[::1] numbers):
    """numbers[pairs], without the rows of (0, 0)."""
    cdef int64_t pair, kept = 0
    cdef int[:, ::1] edges = np.empty((pairs.shape[0], 2), np.int32)
    with nogil:
        for pair in range(pairs.shape[0]):
            edges[kept, 0], edges[kept, 1] = numbers[pairs[pair, 0]], numbers[pairs[pair, 1]]
            kept += pairs[pair, 0] != 0
    return np.asarray(edges)[:kept]
