# Judges how likely a person is to draw each fragment: the part of a border that lies in one square.

include "network.pxi"

cdef enum:
    SQUARE = 32  # its side in samples; in a volume it is a cube
    SCALES = 4
    SURROUNDINGS_SCALE = 2
    MOST_CHANNELS = FIRST_COLOUR + 257 + CHANNEL_GROUP

SCALE_COUNT = SCALES


# Two leaves, and sums over the pairs of neighbouring samples that they part.
cdef struct Fragment:
    int ends[2]
    float place[3]
    float normal[3]  # from the first leaf to the second
    float length, gradient, step, chroma_step


# The calm side of a fragment is that of the leaf with the lower mean gradient.
cdef struct OwnTerms:
    float length, gradient, step, chroma_step
    float leaf_brightness, leaf_chroma, leaf_hue  # how the two leaves differ
    float calm_leaf_gradient, busy_leaf_gradient
    float calm_brightness, busy_brightness
    float saturation


# From the channels on the fragment, and one block away on either side.
cdef struct ScaleTerms:
    float brightness, chroma, hue  # how the sides differ
    float turn  # how their slopes' directions differ
    float line  # how the middle's brightness stands out from both
    float gradient, calm_gradient, busy_gradient
    float alignment, calm_alignment, busy_alignment
    float calm_roughness, busy_roughness
    float calm_grain, busy_grain


cdef struct Terms:
    OwnTerms own
    ScaleTerms scales[SCALES]


cdef enum:
    TERM_COUNT = 12 + 15 * SCALES

cdef Terms NAMED
TERMS = (
    *<dict>NAMED.own,
    *[f"{name}_{BLOCK << scale}" for scale in range(SCALES) for name in <dict>NAMED.scales[0]])


cdef struct Blocks:
    const float *channels
    int shape[3]


cdef struct Scene:
    Image image
    const float *gradient
    const int *leaves
    const float *cues
    const float *network
    Py_ssize_t cue_count, channel_count
    Blocks pyramid[SCALES]


cdef inline void add_pair(
    const Scene *scene, Py_ssize_t at, Py_ssize_t near, Fragment *fragment,
) noexcept nogil:
    cdef const Image *image = &scene.image
    cdef Py_ssize_t plane, size = image.depth * image.height * image.width
    cdef float chroma2 = 0
    for plane in range(1, image.count):
        chroma2 += squared(image.planes[plane * size + near] - image.planes[plane * size + at])
    chroma2 *= CHROMA_GAIN2 * image.chroma_weight
    fragment.length += 1
    fragment.gradient += (scene.gradient[at] + scene.gradient[near]) / 2
    fragment.step += sqrtf(squared(image.planes[near] - image.planes[at]) + chroma2)
    fragment.chroma_step += sqrtf(chroma2)


cdef int gather(const Scene *scene, const Py_ssize_t *corner, Fragment *fragments) noexcept nogil:
    """Find the fragments of one square, and count them. Two with one hash may come in parts."""
    cdef Py_ssize_t[3] shape = [scene.image.depth, scene.image.height, scene.image.width]
    cdef Py_ssize_t[3] steps = [shape[1] * shape[2], shape[2], 1]
    cdef Py_ssize_t[3] ends
    cdef int recent[1 << RECENT_BITS]
    cdef unsigned short found[SQUARE * SQUARE]
    cdef Py_ssize_t axis, i, z, y, x, at, pairs, step
    cdef const int *leaves = scene.leaves
    cdef Fragment *fragment
    cdef int *slot
    cdef int a, b, count = 0
    memset(recent, -1, sizeof(recent))
    for axis in range(3):
        step = steps[axis]
        for i in range(3):
            ends[i] = min(corner[i] + SQUARE, shape[i] - (i == axis))
        for z in range(corner[0], ends[0]):
            pairs = 0
            for y in range(ends[1] - corner[1]):
                at = z * steps[0] + (corner[1] + y) * steps[1] + corner[2]
                for x in range(ends[2] - corner[2]):  # a branch here would be mispredicted
                    found[pairs] = <unsigned short>(y * SQUARE + x)
                    pairs += leaves[at + x] != leaves[at + x + step]
            for i in range(pairs):
                y, x = corner[1] + found[i] // SQUARE, corner[2] + found[i] % SQUARE
                at = z * steps[0] + y * steps[1] + x
                a = min(leaves[at], leaves[at + step]) - 1
                b = max(leaves[at], leaves[at + step]) - 1
                if a < 0:
                    continue
                slot = &recent[hash_bits(pair_key(a, b), RECENT_BITS)]
                fragment = fragments + max(slot[0], 0)
                if slot[0] < 0 or fragment.ends[0] != a or fragment.ends[1] != b:
                    slot[0], fragment = count, fragments + count
                    memset(fragment, 0, sizeof(Fragment))
                    fragment.ends[0], fragment.ends[1] = a, b
                    count += 1
                fragment.place[0] += z + <float>0.5 * (axis == 0)
                fragment.place[1] += y + <float>0.5 * (axis == 1)
                fragment.place[2] += x + <float>0.5 * (axis == 2)
                fragment.normal[axis] += 2 * (leaves[at] < leaves[at + step]) - 1
                add_pair(scene, at, at + step, fragment)
    return count


cdef inline void interpolate(
    const Blocks *blocks, Py_ssize_t count, const float *place, const float *normal, float offset,
    float *channels,
) noexcept nogil:
    """Read the channels `offset` along the normal from a place, both in blocks."""
    cdef Py_ssize_t axis, group, i, pitch = count
    cdef Py_ssize_t[3] steps
    cdef float[3] shares
    cdef float[CHANNEL_GROUP] face
    cdef const float *block = blocks.channels
    cdef float position
    cdef int below
    for axis in range(2, -1, -1):
        position = clamp(place[axis] + offset * normal[axis], 0, blocks.shape[axis] - 1)
        below = <int>position
        shares[axis], steps[axis] = position - below, pitch * (below + 1 < blocks.shape[axis])
        block += below * pitch
        pitch *= blocks.shape[axis]
    for group in range(count // CHANNEL_GROUP):
        blend_four(block, steps + 1, shares + 1, channels)
        if steps[0]:
            blend_four(block + steps[0], steps + 1, shares + 1, face)
            for i in range(CHANNEL_GROUP):
                channels[i] = between(channels[i], face[i], shares[0])
        block, channels = block + CHANNEL_GROUP, channels + CHANNEL_GROUP


cdef inline float between(float a, float b, float share) noexcept nogil:
    return a + share * (b - a)


cdef inline void blend_four(
    const float *block, const Py_ssize_t *steps, const float *shares, float *channels,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(CHANNEL_GROUP):
        channels[i] = between(
            between(block[i], block[steps[1] + i], shares[1]),
            between(block[steps[0] + i], block[steps[0] + steps[1] + i], shares[1]), shares[0])


cdef inline float align(float *channels, const float *normal) noexcept nogil:
    """Divide the direction by the gradient. Returns from 0, where the slopes run along the
    fragment, to 2, where they cross it."""
    cdef float share = <float>1 / (channels[SLOPE_SIZE] + <float>0.25)
    channels[COSINE] *= share
    channels[SINE] *= share
    return fabsf(
        <float>1 + channels[COSINE] * (squared(normal[2]) - squared(normal[1]))
        + channels[SINE] * (<float>2 * normal[2] * normal[1]))


cdef inline void find_terms(
    const Scene *scene, const Fragment *fragment, Terms *terms,
) noexcept nogil:
    cdef float[SCALES][3][MOST_CHANNELS] read
    cdef float[3] normal, place
    cdef float mean = 1 / fragment.length, weight = scene.image.chroma_weight, saturation2 = 0
    cdef const float *a = scene.cues + fragment.ends[0] * scene.cue_count
    cdef const float *b = scene.cues + fragment.ends[1] * scene.cue_count
    cdef Py_ssize_t i, scale, chromas = scene.image.count - 1
    cdef float to_busy = 1 / max(<float>1, sqrtf(
        squared(fragment.normal[0]) + squared(fragment.normal[1]) + squared(fragment.normal[2])))
    if b[MEAN_GRADIENT] < a[MEAN_GRADIENT]:
        a, b, to_busy = b, a, -to_busy
    for i in range(3):
        normal[i] = fragment.normal[i] * to_busy
    for scale in range(SCALES):
        for i in range(3):
            place[i] = (fragment.place[i] * mean + <float>0.5) / (BLOCK << scale) - <float>0.5
        for i in range(3):
            interpolate(
                &scene.pyramid[scale], scene.channel_count, place, normal, i - 1, read[scale][i])
    for scale in range(SCALES):
        terms.scales[scale] = compare_sides(
            read[scale][0], read[scale][1], read[scale][2], normal, chromas, weight)

    cdef Difference apart = difference_of(a + BRIGHTNESS, b + BRIGHTNESS, chromas, weight)
    for i in range(chromas):
        saturation2 += squared(a[FIRST_CHROMA + i])
    terms.own = OwnTerms(
        fragment.length, fragment.gradient * mean, fragment.step * mean,
        fragment.chroma_step * mean, apart.brightness, apart.chroma, apart.hue, a[MEAN_GRADIENT],
        b[MEAN_GRADIENT], max(read[0][0][FIRST_COLOUR], <float>0),
        max(read[0][2][FIRST_COLOUR], <float>0), sqrtf(weight * saturation2))


cdef inline ScaleTerms compare_sides(
    float *calm, float *middle, float *busy, const float *normal, Py_ssize_t chromas,
    float chroma_weight,
) noexcept nogil:
    cdef Difference apart = difference_of(
        calm + FIRST_COLOUR, busy + FIRST_COLOUR, chromas, chroma_weight)
    cdef ScaleTerms terms
    terms.brightness, terms.chroma, terms.hue = apart.brightness, apart.chroma, apart.hue
    terms.alignment = align(middle, normal)
    terms.calm_alignment, terms.busy_alignment = align(calm, normal), align(busy, normal)
    terms.turn = sqrtf(squared(calm[COSINE] - busy[COSINE]) + squared(calm[SINE] - busy[SINE]))
    terms.line = fabsf(<float>2 * middle[FIRST_COLOUR] - calm[FIRST_COLOUR] - busy[FIRST_COLOUR])
    terms.gradient = middle[SLOPE_SIZE]
    terms.calm_gradient, terms.busy_gradient = calm[SLOPE_SIZE], busy[SLOPE_SIZE]
    terms.calm_roughness, terms.busy_roughness = calm[ROUGHNESS], busy[ROUGHNESS]
    terms.calm_grain, terms.busy_grain = calm[GRAIN], busy[GRAIN]
    return terms


cdef inline void fill_row(const Terms *terms, const float *network, float *row) noexcept nogil:
    cdef const OwnTerms *own = &terms.own
    cdef float around = terms.scales[SURROUNDINGS_SCALE].gradient
    cdef float relief2 = squared(max(own.gradient - around, own.step - own.gradient, <float>0))
    # A power stands in for exp, which differs between machines.
    cdef float root = clamp(1 + log_odds_of(<const float *>terms, TERM_COUNT, network) / 8, 0, 2)
    cdef float odds = squared(squared(squared(root)))
    row[LENGTH], row[CONTACTS] = own.length, 0
    row[CHANCE], row[ROOT_ODDS] = own.length * odds / (1 + odds), own.length * root
    row[GRADIENT], row[SURROUNDINGS] = own.length * own.gradient, own.length * around
    row[STEP], row[RELIEF] = own.length * own.step, own.length * relief2 / (relief2 + 1)


cdef Py_ssize_t judge_band(
    const Scene *scene, Py_ssize_t z, Py_ssize_t y, Fragment *fragments, int *edges, float *rows,
) noexcept nogil:
    """Fill the edges and rows of one band of squares, and count them."""
    cdef Py_ssize_t[3] corner = [z, y, 0]
    cdef Py_ssize_t i, axis, count = 0
    cdef Terms terms
    while corner[2] < scene.image.width:
        for i in range(gather(scene, corner, fragments)):
            find_terms(scene, fragments + i, &terms)
            memcpy(edges + 2 * count, fragments[i].ends, 2 * sizeof(int))
            if scene.network:
                fill_row(&terms, scene.network, rows + count * BORDER_COLUMNS)
            else:
                for axis in range(3):
                    rows[axis] = fragments[i].place[axis] / fragments[i].length
                memcpy(rows + 3, &terms, sizeof(terms))
                rows += 3 + TERM_COUNT
            count += 1
        corner[2] += SQUARE
    return count


cdef Py_ssize_t most_pairs(
    const int[:, :, ::1] leaves, Py_ssize_t front, Py_ssize_t top,
) noexcept nogil:
    """Bound the pairs of samples in two leaves that start in one band of squares."""
    cdef Py_ssize_t z, y, x, total = 0
    cdef const int *row
    cdef const int *below
    cdef const int *behind
    cdef int pairs
    for z in range(front, min(front + SQUARE, leaves.shape[0])):
        for y in range(top, min(top + SQUARE, leaves.shape[1])):
            row, below = &leaves[z, y, 0], &leaves[z, min(y + 1, leaves.shape[1] - 1), 0]
            behind = &leaves[min(z + 1, leaves.shape[0] - 1), y, 0]
            pairs = 2  # the last sample's
            for x in range(leaves.shape[2] - 1):
                pairs += (row[x] != row[x + 1]) + (row[x] != below[x]) + (row[x] != behind[x])
            total += pairs
    return total


def border_rows(
    const float[:, :, :, ::1] planes, float chroma_weight, const int[:, :, ::1] leaves,
    const float[:, :, ::1] gradient, pyramid, const float[:, ::1] cues, contacts,
    const float[::1] network, int threads,
):
    """Edges and their rows: one for each of `contacts`, and then one for each fragment.

    `pyramid` has the (z, y, x, channel) means of the blocks at each scale. For fitting, there is
    no `network`, and a fragment's row has its place and its TERMS.
    """
    cdef Scene scene
    cdef const float[:, :, :, ::1] blocks
    scene.image, scene.gradient = image_of(planes, chroma_weight), &gradient[0, 0, 0]
    scene.leaves, scene.network = &leaves[0, 0, 0], NULL
    if network is not None:
        scene.network = &network[0]
    scene.cues, scene.cue_count = &cues[0, 0], cues.shape[1]
    for scale in range(SCALES):
        blocks = pyramid[scale]
        scene.pyramid[scale].channels, scene.channel_count = &blocks[0, 0, 0, 0], blocks.shape[3]
        scene.pyramid[scale].shape = pyramid[scale].shape[:3]

    cdef Py_ssize_t band, count = len(contacts), down = (leaves.shape[1] + SQUARE - 1) // SQUARE
    cdef Py_ssize_t bands = down * ((leaves.shape[0] + SQUARE - 1) // SQUARE)
    cdef Py_ssize_t[::1] starts = np.full(bands + 1, count, np.intp)
    cdef Py_ssize_t[::1] counts = np.empty(bands, np.intp)
    with nogil:
        for band in range(bands):
            starts[band + 1] = starts[band] + most_pairs(
                leaves, band // down * SQUARE, band % down * SQUARE)
    threads = min(threads, bands)
    cdef Py_ssize_t columns = 3 + TERM_COUNT if network is None else BORDER_COLUMNS
    cdef int[:, ::1] edges = np.empty((starts[bands], 2), np.int32)
    cdef float[:, ::1] rows = np.empty((starts[bands], columns), np.float32)
    cdef signed char[:, ::1] fragments = np.empty(
        (threads, 3 * SQUARE * SQUARE * min(SQUARE, leaves.shape[0]) * sizeof(Fragment)), np.int8)
    edges.base[:count], rows.base[:count] = contacts, np.arange(columns) == CONTACTS
    for band in prange(bands, nogil=True, num_threads=threads, schedule="dynamic"):
        counts[band] = judge_band(
            &scene, band // down * SQUARE, band % down * SQUARE,
            <Fragment *>&fragments[threadid(), 0], &edges[starts[band], 0], &rows[starts[band], 0])
    with nogil:
        for band in range(bands):
            memmove(&edges[count, 0], &edges[starts[band], 0], counts[band] * edges.strides[0])
            memmove(&rows[count, 0], &rows[starts[band], 0], counts[band] * rows.strides[0])
            count += counts[band]
    return edges.base[:count], rows.base[:count]
