# The merge rule of our presets. With lengths in spatial and colours in range bandwidths, it costs
#
#     SCALE h^2 (d^2 + FLOOR2) (1 / L + (d / s)^4 / sqrt(L))
#
# to remove a border of length L between regions whose means are d apart, where 1/h = 1/n1 + 1/n2
# for their sizes, and s is the distance from which a colour is striking. Borders that cost under 1
# go, as do all between regions that are alike. docs/method.md gives the reason for each factor.
# Floats come from exactly rounded operations, and no result depends on the order of the edges.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, sqrtf

cdef extern from *:
    """
    #define SCALE 0.88f
    #define FLOOR2 0.1f
    #define STRIKING2 16.0f
    #define STRIKING_IF_EVEN2 4.0f
    #define MOST_STRIKING2 64.0f
    #define SMALLEST_DETAIL (1.0f / 16)
    #define ALIKE_IF_EVEN2 0.5625f
    #define ALIKE_IF_VARIED2 0.0225f
    #define ALIKE_IF_NOISY2 2.25f
    #define MOST_NOISE2 0.1f
    #define UNSEEN_STEP2 0.15f
    #define ALIKE_COST 0.5f
    #define FIRST_LIMIT (1.0f / 64)
    """
    const float SCALE, FLOOR2
    const float STRIKING2, STRIKING_IF_EVEN2  # s^2, and its least value
    const float MOST_STRIKING2  # a colour that is farther is an outlier
    const float SMALLEST_DETAIL
    const float ALIKE_IF_EVEN2, ALIKE_IF_VARIED2, ALIKE_IF_NOISY2  # limits of d^2
    const float MOST_NOISE2  # variance beyond it is texture
    const float UNSEEN_STEP2
    const float ALIKE_COST  # of regions with the very same colour
    const float FIRST_LIMIT  # of the costs in the first round

cdef enum:
    STEPS_PER_BANDWIDTH = 8
    STRIKING2_PER_VARIANCE = 100
    GROUND_BOXES = 200  # a region of this size adds 1 to s^2, and smaller ones add more
    VARIANCE_WEIGHT = 24
    STEP2_PER_VARIANCE = 5
    NOISE_PIXELS = 600
    NOISE_PIXELS_PER_LENGTH = 4
    BUSY_SHARE = 5  # the limit stays while one node in so many joins


# What a round needs to know of a node, in its row of `Graph.means`.
cdef enum:
    INVERSE_SIZE
    INVERSE_STRIKING2
    FIRST_BAND


cdef struct Rule:
    float inverse_range
    float box_pixels  # in a box with one spatial bandwidth along each side
    float length_unit
    int64_t max_size


cdef struct Merging:
    Rule rule
    float limit  # of this round's costs
    float last_limit
    float rise
    int64_t smaller_than  # only such nodes choose a neighbour
    int joined  # in the last round
    float least_left  # the lowest cost that it found above the limit
    int *chosen  # scratch, per node: the edge of its cheapest border
    unsigned char *choosing  # scratch, per node
    int *slots  # scratch, of slots_for(edges)
    int *joins  # unless NULL, gets the ends of the borders that a round removes
    float *costs  # and their costs


cdef inline float *facts_of(const Graph *graph, int64_t node, int64_t bands) noexcept nogil:
    return graph.means + node * (FIRST_BAND + bands)


cdef inline void describe_node(
    Graph *graph, const Rule *rule, int64_t node, int64_t bands,
) noexcept nogil:
    cdef const int64_t *totals = graph.totals + node * (1 + bands)
    cdef float *facts = facts_of(graph, node, bands)
    cdef double share = 1.0 / max(totals[0], 1)
    cdef float inverse_size = <float>(rule.box_pixels * share)
    cdef float variance = <float>(graph.spreads[node] * share) * (
        rule.inverse_range * rule.inverse_range)
    cdef int64_t band
    facts[INVERSE_SIZE] = inverse_size * (graph.waits[node] == 0)  # it may be of any size
    # Less stands out against a ground that is large and even.
    facts[INVERSE_STRIKING2] = 1 / min(
        STRIKING_IF_EVEN2 + STRIKING2_PER_VARIANCE * variance + GROUND_BOXES * inverse_size,
        STRIKING2)
    for band in range(bands):
        facts[FIRST_BAND + band] = <float>(totals[1 + band] * share * rule.inverse_range)


cdef inline float colour_distance2(
    const Graph *graph, int64_t a, int64_t b, int64_t bands,
) noexcept nogil:
    cdef const float *ours = facts_of(graph, a, bands) + FIRST_BAND
    cdef const float *theirs = facts_of(graph, b, bands) + FIRST_BAND
    cdef float distance2 = 0
    cdef int64_t band
    for band in range(bands):
        distance2 += (ours[band] - theirs[band]) * (ours[band] - theirs[band])
    return distance2


cdef inline float alike_within2(
    float distance2, float variance, float inverse_pixels, Border border,
) noexcept nogil:
    """Return the squared distance under which two regions count as one colour, however large."""
    # Two textures must be closer than two even areas, as different things often have one mean.
    cdef float within2 = max(ALIKE_IF_EVEN2 - VARIANCE_WEIGHT * variance, ALIKE_IF_VARIED2)
    # So may two slopes, but then their border shows a step that their means do not.
    cdef float step = <float>border.steps / (<float>border.length * STEPS_PER_BANDWIDTH)
    within2 *= step * step < max(distance2, UNSEEN_STEP2) + STEP2_PER_VARIANCE * variance
    # In noise, means differ by chance; and more so, the more pixels have chosen their side.
    cdef float chance2 = min(variance, MOST_NOISE2) * inverse_pixels * (
        NOISE_PIXELS + <float>NOISE_PIXELS_PER_LENGTH * border.length)
    return max(within2, min(chance2, ALIKE_IF_NOISY2))


cdef inline float border_cost(
    const Graph *graph, const Rule *rule, int64_t a, int64_t b, Border border, int64_t bands,
) noexcept nogil:
    cdef float distance2 = colour_distance2(graph, a, b, bands)
    cdef float span = border.length * rule.length_unit
    cdef const float *ours = facts_of(graph, a, bands)
    cdef const float *theirs = facts_of(graph, b, bands)
    cdef float inverse_h = ours[INVERSE_SIZE] + theirs[INVERSE_SIZE]
    cdef float striking = min(distance2, MOST_STRIKING2) * max(
        ours[INVERSE_STRIKING2], theirs[INVERSE_STRIKING2])
    # A striking detail counts as no smaller than the usual minimum size, whatever that is set to.
    striking *= max(inverse_h * SMALLEST_DETAIL, <float>1)
    cdef float cost = SCALE * (distance2 + FLOOR2) * (1 + striking * striking * sqrtf(span)) / (
        inverse_h * inverse_h * span)
    if not ((cost > ALIKE_COST) & (distance2 < ALIKE_IF_NOISY2) | (rule.max_size > 0)):
        return cost
    cdef int64_t size = graph.totals[a * (1 + bands)] + graph.totals[b * (1 + bands)]
    if 0 < rule.max_size < size or inverse_h == 0:
        return INFINITY
    cdef float variance = <float>(graph.spreads[a] + graph.spreads[b]) / <float>size
    cdef float alike2 = alike_within2(
        distance2, variance * rule.inverse_range * rule.inverse_range, inverse_h / rule.box_pixels,
        border)
    if distance2 >= alike2:
        return cost
    return min(cost, ALIKE_COST + (1 - ALIKE_COST) * distance2 / alike2)


cdef inline void offer_borders(Graph *graph, Merging *merging, int64_t bands) noexcept nogil:
    """Each node keeps its cheapest border. Of equals, it takes that to the earliest neighbour."""
    cdef Graph local = graph[0]
    cdef Rule rule = merging.rule
    cdef int *chosen = merging.chosen
    cdef unsigned char *choosing = merging.choosing
    cdef int64_t node, edge, a, b
    cdef uint64_t key
    for node in range(local.nodes):
        describe_node(&local, &rule, node, bands)
        local.nearest[node] = UINT64_MAX
        choosing[node] = (
            (local.totals[node * (1 + bands)] < merging.smaller_than) & (local.waits[node] == 0))
    for edge in range(local.edges):
        a, b = local.ends[2 * edge], local.ends[2 * edge + 1]
        if not choosing[a] | choosing[b]:
            continue
        key = ranking(border_cost(&local, &rule, a, b, local.borders[edge], bands))
        chosen[a] ^= (chosen[a] ^ <int>edge) & -((key | <uint64_t>b) < local.nearest[a])
        chosen[b] ^= (chosen[b] ^ <int>edge) & -((key | <uint64_t>a) < local.nearest[b])
        local.nearest[a] = min(local.nearest[a], key | <uint64_t>b)
        local.nearest[b] = min(local.nearest[b], key | <uint64_t>a)
    for node in range(local.nodes):
        local.nearest[node] |= <uint64_t>choosing[node] - 1


cdef inline void take_colour(int64_t *ours, const int64_t *theirs, int64_t bands) noexcept nogil:
    """Give one node's totals the mean of another's. An outlier that is absorbed, such as a hot
    pixel, would otherwise make the small leaf that took it stand out."""
    cdef int64_t band
    for band in range(1, 1 + bands):
        ours[band] = theirs[band] // theirs[0] * ours[0]


cdef void recolour_outliers(Graph *graph, const Rule *rule, int64_t smaller_than) noexcept nogil:
    """After `unite_nearest`, let each node that has chosen a far colour take that colour."""
    cdef int64_t node, size = 1 + graph.bands
    cdef uint64_t key, far = ranking(MOST_STRIKING2 / (rule.inverse_range * rule.inverse_range))
    for node in range(graph.nodes):
        key = graph.nearest[node]
        if (key >= far) & (key != UINT64_MAX):
            if graph.totals[node * size] < smaller_than and not graph.waits[node]:
                take_colour(
                    graph.totals + node * size, graph.totals + <uint32_t>key * size, graph.bands)


cdef inline void absorb(
    Graph *graph, const Rule *rule, int kept, int other, float distance2, int64_t bands,
) noexcept nogil:
    cdef int64_t *ours = graph.totals + kept * (1 + bands)
    cdef int64_t *theirs = graph.totals + other * (1 + bands)
    cdef double between = <double>ours[0] * theirs[0] / (ours[0] + theirs[0])
    cdef int64_t i
    if distance2 < MOST_STRIKING2:
        between *= distance2 / (rule.inverse_range * rule.inverse_range)
        graph.spreads[kept] += <int64_t>between
    elif ours[0] < theirs[0]:
        take_colour(ours, theirs, bands)
    else:
        take_colour(theirs, ours, bands)
    graph.spreads[kept] += graph.spreads[other]
    graph.spreads[other] = 0
    for i in range(1 + bands):
        ours[i], theirs[i] = ours[i] + theirs[i], 0
    graph.waits[kept] |= graph.waits[other]
    graph.groups[other] = kept
    describe_node(graph, rule, kept, bands)


cdef inline void take_borders(Graph *graph, Merging *merging, int64_t bands) noexcept nogil:
    """Join each node across its cheapest border. A join is costed again after those before it in
    the round, so that none chain through a gradient."""
    cdef const Rule *rule = &merging.rule
    cdef uint64_t key, least = ranking(INFINITY), limit = ranking(merging.limit)
    cdef uint32_t bits
    cdef int node, a, b
    cdef int64_t size
    cdef float cost, distance2
    separate(graph)
    merging.joined = 0
    for node in range(graph.nodes):
        key = graph.nearest[node]
        if key >= limit:
            least = min(least, key)
            continue
        a, b = root(graph.groups, node), root(graph.groups, <uint32_t>key)
        size = graph.totals[a * (1 + bands)]
        if (a == b) | (size >= merging.smaller_than) | graph.waits[a]:
            continue
        # A smaller node of another colour chooses for itself, or a thin line would lose its bits.
        distance2 = colour_distance2(graph, a, b, bands)
        if (distance2 >= 1) & (size > graph.totals[b * (1 + bands)]) & (graph.waits[b] == 0):
            continue
        cost = border_cost(graph, rule, a, b, graph.borders[merging.chosen[node]], bands)
        if cost >= merging.limit:
            continue
        if merging.joins != NULL:
            merging.joins[2 * merging.joined] = node
            merging.joins[2 * merging.joined + 1] = <uint32_t>key
            merging.costs[merging.joined] = cost
        merging.joined += 1
        absorb(graph, rule, min(a, b), max(a, b), distance2, bands)
    bits = least >> 32
    memcpy(&merging.least_left, &bits, 4)


cdef bint unite_cheapest(Graph *graph, Merging *merging) noexcept nogil:
    """Do one round, on a graph that has no repeated edges. Say whether another is due."""
    if graph.bands == 3:
        offer_borders(graph, merging, 3)
        take_borders(graph, merging, 3)
    elif graph.bands == 4:
        offer_borders(graph, merging, 4)
        take_borders(graph, merging, 4)
    else:
        offer_borders(graph, merging, graph.bands)
        take_borders(graph, merging, graph.bands)
    if merging.joined * <int64_t>BUSY_SHARE < graph.nodes:
        # Cheap borders go first, nearly as if all were sorted.
        merging.limit = min(
            merging.rise * (merging.limit if merging.joined else merging.least_left),
            merging.last_limit)
    return merging.joined > 0 or merging.least_left < merging.last_limit


cdef inline void start_merging(
    Merging *merging, float last_limit, float rise, int64_t smaller_than,
) noexcept nogil:
    merging.limit, merging.last_limit = FIRST_LIMIT, min(last_limit, FLT_MAX)
    merging.rise, merging.smaller_than = rise, smaller_than


cdef inline int step_between(
    const int *ours, const int *theirs, int bands, float inverse_range,
) noexcept nogil:
    """Measure the distance of two modes, for `Border.steps`."""
    cdef float offset, distance2 = 0
    cdef int band
    for band in range(bands):
        offset = (ours[band] - theirs[band]) * inverse_range
        distance2 += offset * offset
    return <int>(sqrtf(min(distance2, MOST_STRIKING2)) * STEPS_PER_BANDWIDTH + <float>0.5)
