# The rows that cues.pyx fills and borders.pxi reads.

cdef enum:
    BINS = 16
    TEXTURE_BINS = 32
    CHROMA_GAIN2 = 6  # at the borders that people draw, chroma changes less than brightness

# A leaf's row has these means. Then come the roots of its histograms: of texture, and of each
# chroma.
cdef enum:
    MEAN_CONTRAST
    BRIGHTNESS
    FIRST_CHROMA

# A border's row has sums over the pairs of neighbouring samples that it parts, and its contacts.
cdef enum:
    LENGTH
    CONTRAST
    STEP
    TEXTURE_STEP
    CHROMA_STEP
    RELIEF
    CONTACTS
    BORDER_COLUMNS
