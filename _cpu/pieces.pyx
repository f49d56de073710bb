"""Connected pieces of regions, found patch by patch so that the work stays in cache."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

include "joining.pxi"
include "balancing.pxi"
include "runs.pxi"


cdef enum:
    PATCHES_PER_THREAD = 128  # between chances for Ctrl-C


cdef struct Split:
    const int *clusters
    int *pieces
    int shape[3]
    int origin[3]  # in the whole image
    int whole[3]
    int64_t pitch
    const int *region_of
    const int *colours
    int bands
    int face_lengths[3]  # what two neighbouring pixels add to a border, along each axis
    int speck_size
    bint masked
    Rule rule
    float limit
    float rise


cdef struct Workspace:
    Graph graph
    Merging merging
    int64_t *spreads
    int *row_starts  # per row: its first run
    int *run_ends  # per run: the column after it
    int *run_regions
    int *run_pieces
    int *links  # pairs of runs of one region that touch
    int64_t link_count
    int *row  # scratch


cdef struct Found:
    int nodes
    int64_t edges
    int64_t *totals
    int64_t *spreads
    int64_t *firsts
    int *ends
    Border *borders


cdef inline void fetch_row(const int *row, int width) noexcept nogil:
    """A patch's rows are too short for the processor to see them coming."""
    cdef int x
    for x in range(0, width, 16):
        fetch_ahead(row + x)


cdef inline int encode_row(
    const Split *split, Workspace *work, const int *clusters, int width, int run, int64_t bands,
) noexcept nogil:
    """Add a row's runs of one region, from number `run`, and give the next number."""
    cdef int64_t totals[1 + MAX_BANDS]
    cdef int64_t *all_totals = work.graph.totals
    cdef int *run_ends = work.run_ends
    cdef int *run_regions = work.run_regions
    cdef const int *region_of = split.region_of
    cdef const int *colours = split.colours
    cdef int64_t i, keep, cluster, end, length, x = 0, start = 0
    cdef int region, previous = ~region_of[clusters[0]]
    cdef uint64_t ends
    for i in range(1 + bands):
        totals[i] = 0
    run -= 1
    while x < width:
        ends = run_ends_among(clusters + x, width - x)
        while ends:
            # A run of one cluster extends the last run or starts one, without a branch.
            end = x + lowest_bit(ends) + 1
            ends &= ends - 1
            cluster = clusters[start]
            region = region_of[cluster]
            keep = -(region == previous)
            run += region != previous
            run_ends[run] = <int>end
            run_regions[run] = region
            length = (end - start) * (cluster != 0)
            totals[0] = (totals[0] & keep) + length
            for i in range(bands):
                totals[1 + i] = (totals[1 + i] & keep) + length * colours[cluster * bands + i]
            for i in range(1 + bands):
                all_totals[run * (1 + bands) + i] = totals[i]
            previous = region
            start = end
        x += SCAN
    return run + 1


cdef inline Border unmeasured(int row, int start, int end, int axis) noexcept nogil:
    """Note where pixels of a row have another run before them along an axis. Most such borders go
    with the specks, so they are measured only afterwards."""
    cdef Border border
    border.length, border.steps = start | end << 16, axis | row << 2
    return border


cdef void measure_borders(const Split *split, Graph *graph, const int *box) noexcept nogil:
    """Give each unmeasured border its length, and the step at its middle."""
    cdef int64_t[3] strides = [split.shape[1] * split.pitch, split.pitch, 1]
    cdef int64_t edge
    cdef unsigned row, height = box[4] - box[1]
    cdef int axis, start, end
    cdef const int *pixel
    cdef Border *border
    for edge in range(graph.edges):
        border = graph.borders + edge
        start, end = border.length & 0xFFFF, border.length >> 16
        axis, row = border.steps & 3, border.steps >> 2
        pixel = split.clusters + (box[0] + row // height) * strides[0] + box[2] + (start + end) // 2
        pixel += (box[1] + row % height) * strides[1]
        border.length = (end - start) * split.face_lengths[axis]
        border.steps = border.length * step_between(
            split.colours + <int64_t>pixel[0] * split.bands,
            split.colours + <int64_t>pixel[-strides[axis]] * split.bands, split.bands,
            split.rule.inverse_range)


cdef void connect_rows(Workspace *work, int row, int other_row, int axis) noexcept nogil:
    """Link the runs of two rows that overlap if they are of one region, else add an edge."""
    cdef int a = work.row_starts[row], b = work.row_starts[other_row], a_end, b_end, x = 0
    cdef int stop = work.row_starts[row + 1]
    cdef const int *run_ends = work.run_ends
    cdef const int *regions = work.run_regions
    cdef int *links = work.links + 2 * work.link_count
    cdef int *edges = work.graph.ends + 2 * work.graph.edges
    cdef Border *borders = work.graph.borders + work.graph.edges
    cdef bint same
    while a < stop:
        same = regions[a] == regions[b]
        links[0] = a
        links[1] = b
        edges[0] = a
        edges[1] = b
        links += 2 * same
        edges += 2 - 2 * same
        a_end = run_ends[a]
        b_end = run_ends[b]
        borders[0] = unmeasured(row, x, min(a_end, b_end), axis)
        borders += 1 - same
        x = min(a_end, b_end)
        a += a_end <= b_end
        b += b_end <= a_end
    work.link_count = (links - work.links) // 2
    work.graph.edges = (edges - work.graph.ends) // 2


cdef void build_graph(const Split *split, Workspace *work, const int *box) noexcept nogil:
    """One node for each run. Those on a seam wait, as their pieces may go on beyond it."""
    cdef int depth = box[3] - box[0], height = box[4] - box[1], width = box[5] - box[2]
    cdef int axis, z, y, x, row, first, run, runs = 0
    cdef Graph *graph = &work.graph
    cdef const int *clusters
    cdef bint on_seam
    cdef bint before[3]
    cdef bint after[3]
    for axis in range(3):
        before[axis] = split.origin[axis] + box[axis] > 0
        after[axis] = split.origin[axis] + box[3 + axis] < split.whole[axis]
    graph.edges = 0
    work.link_count = 0
    work.row_starts[0] = 0
    for row in range(depth * height):
        z = box[0] + row // height
        y = box[1] + row % height
        clusters = split.clusters + (<int64_t>z * split.shape[1] + y) * split.pitch + box[2]
        fetch_row(clusters + 3 * split.pitch, width)
        first = runs
        if split.bands == 3:
            runs = encode_row(split, work, clusters, width, first, 3)
        elif split.bands == 4:
            runs = encode_row(split, work, clusters, width, first, 4)
        else:
            runs = encode_row(split, work, clusters, width, first, split.bands)
        work.row_starts[row + 1] = runs
        on_seam = (
            (before[0] and z == box[0]) or (after[0] and z + 1 == box[3])
            or (before[1] and y == box[1]) or (after[1] and y + 1 == box[4]))
        for run in range(first, runs):
            graph.waits[run] = on_seam
        graph.waits[first] |= before[2]
        graph.waits[runs - 1] |= after[2]
        for run in range(runs - first - 1):
            graph.ends[2 * (graph.edges + run)] = first + run
            graph.ends[2 * (graph.edges + run) + 1] = first + run + 1
            x = work.run_ends[first + run]
            graph.borders[graph.edges + run] = unmeasured(row, x, x + 1, 2)
        graph.edges += runs - first - 1
        if y > box[1]:
            connect_rows(work, row, row - 1, 1)
        if z > box[0]:
            connect_rows(work, row, row - height, 0)
    graph.nodes = runs


cdef void write_pieces(
    const Split *split, Workspace *work, const int *box, int64_t *firsts,
) noexcept nogil:
    cdef int height = box[4] - box[1], width = box[5] - box[2]
    cdef int row, run, x, piece, seen = 0
    cdef int64_t start
    cdef int *line = work.row
    for row in range((box[3] - box[0]) * height):
        start = <int64_t>(box[0] + row // height) * split.shape[1] + box[1] + row % height
        start = start * split.shape[2] + box[2]
        fetch_row(split.pieces + start + 3 * split.shape[2], width)
        x = 0
        for run in range(work.row_starts[row], work.row_starts[row + 1]):
            piece = work.run_pieces[run]
            firsts[seen] = start + x
            seen += piece == seen
            fill_run(line + x, line + work.run_ends[run], piece)
            x = work.run_ends[run]
        memcpy(split.pieces + start, line, width * sizeof(int))


cdef inline void contract_and_follow(Graph *graph, int *joined, int count) noexcept nogil:
    cdef int piece
    contract_nodes(graph)
    for piece in range(count):
        joined[piece] = graph.groups[joined[piece]]


cdef void join_in_patch(
    const Split *split, Workspace *work, const int *box, int *joined,
) noexcept nogil:
    """Absorb the specks, and remove the cheapest borders. `joined` gets each piece's new node."""
    cdef Graph *graph = &work.graph
    cdef Merging *merging = &work.merging
    cdef int piece, pieces = graph.nodes
    for piece in range(pieces):
        joined[piece] = piece
    while unite_nearest(graph, INFINITY, split.speck_size):
        if split.limit:
            recolour_outliers(graph, &split.rule, split.speck_size)
        contract_and_follow(graph, joined, pieces)
        contract_edges(graph)
    graph.spreads = <int64_t *>memset(work.spreads, 0, graph.nodes * sizeof(int64_t))
    if split.limit:
        measure_borders(split, graph, box)
    contract_edges_fully(graph, merging.slots)
    merging.rule = split.rule
    start_merging(merging, split.limit, split.rise, INT64_MAX)
    while split.limit and unite_cheapest(graph, merging):
        if merging.joined:
            contract_and_follow(graph, joined, pieces)
            contract_edges_fully(graph, merging.slots)


cdef void split_patch(
    const Split *split, Workspace *work, const int *box, Found *found,
) noexcept nogil:
    cdef Graph *graph = &work.graph
    build_graph(split, work, box)
    cdef int run, runs = graph.nodes
    graph.spreads = NULL
    separate(graph)
    unite_pairs(graph, work.links, work.link_count)
    contract_nodes(graph)
    contract_edges(graph)
    if split.masked:
        isolate_empty_nodes(graph)
    memcpy(work.run_pieces, graph.groups, runs * sizeof(int))
    join_in_patch(split, work, box, work.links)
    for run in range(runs):
        work.run_pieces[run] = work.links[work.run_pieces[run]]

    cdef int64_t nodes = graph.nodes, edges = graph.edges, columns = 1 + split.bands
    found.totals = <int64_t *>malloc(8 * (nodes * (columns + 2) + 1) + 16 * edges)
    if found.totals == NULL:
        return
    found.nodes, found.edges = graph.nodes, edges
    found.spreads = found.totals + nodes * columns
    found.firsts = found.spreads + nodes
    found.ends = <int *>(found.firsts + nodes + 1)
    found.borders = <Border *>(found.ends + 2 * edges)
    memcpy(found.totals, graph.totals, 8 * nodes * columns)
    memcpy(found.spreads, graph.spreads, 8 * nodes)
    memcpy(found.ends, graph.ends, 8 * edges)
    memcpy(found.borders, graph.borders, 8 * edges)
    write_pieces(split, work, box, found.firsts)


cdef class Workspaces:
    """Room for a patch of single-pixel runs on each thread. Most of it is never touched."""

    cdef Workspace *items
    cdef list arrays

    def __cinit__(self, int threads, int64_t pixels, int bands):
        self.arrays = []
        self.items = <Workspace *>self.take(threads * sizeof(Workspace))
        cdef Workspace *work
        for thread in range(threads):
            work = self.items + <int>thread
            work.graph.bands = bands
            work.graph.totals = <int64_t *>self.take(8 * pixels * (1 + bands))
            work.graph.ends = <int *>self.take(24 * pixels + 8)
            work.graph.borders = <Border *>self.take(24 * pixels + 8)
            work.graph.waits = <unsigned char *>self.take(pixels)
            work.graph.groups = <int *>self.take(4 * pixels)
            work.graph.means = <float *>self.take(4 * pixels * (2 + bands))
            work.graph.nearest = <uint64_t *>self.take(8 * pixels)
            work.spreads = <int64_t *>self.take(8 * pixels)
            work.merging.chosen = <int *>self.take(4 * pixels)
            work.merging.choosing = <unsigned char *>self.take(pixels)
            work.merging.slots = <int *>self.take(4 * slots_for(3 * pixels))
            work.merging.joins = NULL
            work.row_starts = <int *>self.take(4 * pixels + 4)
            work.run_ends = <int *>self.take(4 * pixels)
            work.run_regions = <int *>self.take(4 * pixels)
            work.run_pieces = <int *>self.take(4 * pixels)
            work.links = <int *>self.take(16 * pixels + 8)
            work.row = <int *>self.take(4 * (pixels + FILL))

    cdef void *take(self, size_t size) except NULL:
        cdef unsigned char[::1] memory = np.empty(size, np.uint8)
        self.arrays.append(memory)
        return &memory[0]


def split_patches(
    const int[:, :, ::1] clusters, const int[::1] region_of, const int[:, ::1] colours,
    const int[:, ::1] boxes, int speck_size, bint masked, int[:, :, ::1] pieces, int threads,
    origin, whole, face_lengths, Rule rule, float limit, float rise,
):
    """Split each box (z, y, x, and their ends) into face-connected pieces of one region.

    Pieces smaller than `speck_size` that touch no other box join their nearest neighbours, and
    then those that touch no other box remove the borders that cost under `limit` by the `rule`.
    If `masked`, there may be pieces of cluster 0, which have no size and no edges.
    `pieces` gets numbers that start from 0 in each box; the rows of `clusters` may be longer.
    They lie at `origin` in an image of shape `whole`, whose other boxes count as boxes too.
    Returns each box's first node, all nodes' totals, spreads and first pixels, and the edges with
    their borders, which mean nothing if `limit` is 0.
    """
    cdef Split split
    split.clusters = &clusters[0, 0, 0]
    split.pieces = &pieces[0, 0, 0]
    split.shape = [pieces.shape[0], pieces.shape[1], pieces.shape[2]]
    split.origin = origin
    split.whole = whole
    split.pitch = clusters.shape[2]
    split.region_of = &region_of[0]
    split.colours = &colours[0, 0]
    split.bands = colours.shape[1]
    split.speck_size = speck_size
    split.masked = masked
    split.face_lengths = face_lengths
    split.rule, split.limit, split.rise = rule, limit, rise
    cdef Py_ssize_t box, first, end, count = boxes.shape[0]
    corners = np.asarray(boxes)
    threads = min(threads, count)
    cdef Workspaces works = Workspaces(
        threads, (corners[:, 3:] - corners[:, :3]).prod(axis=1).max(), split.bands)
    cdef Found *found = <Found *>calloc(count, sizeof(Found))
    if found == NULL:
        raise MemoryError
    try:
        for first in range(0, count, PATCHES_PER_THREAD * threads):
            end = min(first + PATCHES_PER_THREAD * threads, count)
            for box in prange(first, end, nogil=True, num_threads=threads, schedule="dynamic"):
                split_patch(&split, works.items + threadid(), &boxes[box, 0], found + box)
            PyErr_CheckSignals()
        return gather(found, count, split.bands)
    finally:
        for box in range(count):
            free(found[box].totals)
        free(found)


def steps_between(
    const int[:, ::1] colours, const int[::1] ours, const int[::1] theirs, float inverse_range,
):
    """Measure the step between each pair of clusters, as within a patch."""
    cdef int[::1] steps = np.empty(ours.shape[0], np.int32)
    cdef Py_ssize_t i
    with nogil:
        for i in range(ours.shape[0]):
            steps[i] = step_between(
                &colours[ours[i], 0], &colours[theirs[i], 0], colours.shape[1], inverse_range)
    return steps.base


cdef tuple gather(const Found *found, Py_ssize_t count, int bands):
    cdef int64_t box, i, node = 0, edge = 0
    for box in range(count):
        if found[box].totals == NULL:
            raise MemoryError
        node += found[box].nodes
        edge += found[box].edges
    cdef int[::1] offsets = np.empty(count, np.int32)
    cdef int64_t[:, ::1] totals = np.empty((node, 1 + bands), np.int64)
    cdef int64_t[::1] firsts = np.empty(node, np.int64)
    cdef int64_t[::1] spreads = np.empty(node, np.int64)
    cdef int[:, ::1] borders = np.empty((edge, 2), np.int32)
    cdef int[::1] ends = np.empty(2 * edge, np.int32)
    node = edge = 0
    for box in range(count):
        offsets[box] = <int>node
        memcpy(&totals[node, 0], found[box].totals, 8 * found[box].nodes * (1 + bands))
        memcpy(&firsts[node], found[box].firsts, 8 * found[box].nodes)
        memcpy(&spreads[node], found[box].spreads, 8 * found[box].nodes)
        memcpy(&borders[edge, 0], found[box].borders, 8 * found[box].edges)
        for i in range(2 * found[box].edges):
            ends[2 * edge + i] = found[box].ends[i] + <int>node
        node += found[box].nodes
        edge += found[box].edges
    edges = ends.base.reshape(-1, 2)
    return offsets.base, totals.base, spreads.base, firsts.base, edges, borders.base
