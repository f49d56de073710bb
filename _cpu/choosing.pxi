# Which borders a round of the hierarchy removes. Each region offers its cheapest, as a key.

cdef extern from *:
    """
    #define LEAST_SHARE 0.15
    #define MOST_SHARE 0.6
    #define SURE_COST -3.0f
    #define MOST_RISE 0.5f
    #define SPECK_SHARE 0.0025f
    #define SPECK_WORTH 0.2f
    #define FEW_REGIONS 30.0f
    #define UNSEEN_COST -6.0f
    #define SPECK_DISCOUNT 0.7f
    #define STRIKING_COST 0.5f
    """
    const double LEAST_SHARE, MOST_SHARE  # of the offers that are taken before costs are renewed
    const float SURE_COST  # offers beyond the least share are taken if they are below it
    const float MOST_RISE  # of the highest cost, in a round that has a cheaper offer
    const float SPECK_SHARE  # of the image
    const float SPECK_WORTH  # in the count of regions
    const float FEW_REGIONS
    const float UNSEEN_COST  # about that of a border across a smooth slope
    const float SPECK_DISCOUNT  # of what a border costs above that
    const float STRIKING_COST  # the discount fades around it


cdef inline uint64_t key_of(float cost, int64_t edge) noexcept nogil:
    """Orders as the cost does, and then as the edge, which is its low half."""
    cdef uint64_t key = ranking(cost)
    return (~key >> 32 << 32 if key >> 63 else key | 1ULL << 63) | <uint64_t>edge


cdef inline float cost_in(uint64_t key) noexcept nogil:
    cdef uint32_t bits = (key ^ 1ULL << 63 if key >> 63 else ~key) >> 32
    cdef float cost
    memcpy(&cost, &bits, 4)
    return cost


cdef inline float share_below(float value, float threshold) noexcept nogil:
    """Falls steeply from 1 to 0 around the threshold."""
    return 1 / (1 + squared(squared(squared(value / threshold))))


cdef void discount_specks(uint64_t *offers, const int64_t *sizes, int count) noexcept nogil:
    """A cut of few regions should not spend them on specks, so specks then offer for less.

    They still outlast the borders that nobody can see, and a striking one keeps its cost. So small
    things on plain ground stay.
    """
    cdef int64_t pixels = 0
    cdef int node, specks = 0
    cdef float cost, seen
    for node in range(count):
        pixels += sizes[node]
    cdef float speck = SPECK_SHARE * pixels
    for node in range(count):
        specks += sizes[node] < speck
    cdef float regions = count - specks + SPECK_WORTH * specks
    if regions > 4 * FEW_REGIONS:
        return
    cdef float discount = SPECK_DISCOUNT * share_below(regions, FEW_REGIONS)
    for node in range(count):
        if offers[node] != UINT64_MAX:
            cost = cost_in(offers[node])
            seen = max(cost - UNSEEN_COST, <float>0)
            seen *= share_below(seen, STRIKING_COST - UNSEEN_COST)
            cost -= discount * share_below(sizes[node], speck) * seen
            offers[node] = key_of(cost, <uint32_t>offers[node])


cdef choose_offers(uint64_t[::1] offers, const int64_t *sizes, float *highest):
    """Return the keys to take, the cheapest first. A region with no offer has UINT64_MAX.

    `highest` is the cost that the rounds have reached. It rises slowly, so that a ground's last
    parts have the rounds that they need to join before the many things on it do.
    """
    cdef Py_ssize_t node, count = 0, sure = 0
    with nogil:
        discount_specks(&offers[0], sizes, offers.shape[0])
        for node in range(offers.shape[0]):
            count += offers[node] != UINT64_MAX
            sure += offers[node] < key_of(SURE_COST, 0)
    if count == 0:
        return offers.base[:0]
    offers.base.sort()
    count = max(1 + <Py_ssize_t>(count * LEAST_SHARE), min(sure, <Py_ssize_t>(count * MOST_SHARE)))
    cdef float limit = min(highest[0] + MOST_RISE, cost_in(offers[count - 1]))
    highest[0] = max(highest[0], limit, cost_in(offers[0]))
    while cost_in(offers[count - 1]) > highest[0]:
        count -= 1
    return offers.base[:count]
