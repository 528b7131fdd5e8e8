/* Scaling and rounding floats to the integers that integer.h multiplies.

   In 16 bits, a block is scaled by its Euclidean length. By Cauchy and Schwarz, the dot product of
   two blocks is then below 2^31, and a sum that wraps on the way still ends right. Each length is
   a little short of its share, since rounding adds up to half the square root of a block's size. */

#define ROW_LENGTH 32750.f
#define COLUMN_LENGTH 65500.f
/* Below this, some squares may have been flushed to zero, and a length come out short. */
#define LEAST_SQUARES 1e-30f

/* With this added, the low 16 bits of a float hold the nearest integer. */
#define ROUNDER 0x1.8p23f
/* So many rows are measured before any is scaled, which hides the wait for each one's factor. */
#define ROWS_AT_ONCE 4

typedef struct {
  float factor, zero;
  int is_suspect; /* floats must do it, because of NaN, infinity or the ends of their range */
} scaling;

INLINE scaling scaling_of(const float *x, ptrdiff_t count, int to_bytes) {
  vec squares[4] = {{0}}, low = {0}, high = {0};
  ptrdiff_t i = 0;
  for (; i + 4 * LANES <= count; i += 4 * LANES) {
    vec part[4];
    UNROLLED for (int p = 0; p < 4; p++) part[p] = load(x + i + p * LANES), squares[p] += part[p] * part[p];
    low = at_most(low, at_most(at_most(part[0], part[1]), at_most(part[2], part[3])));
    high = at_least(high, at_least(at_least(part[0], part[1]), at_least(part[2], part[3])));
  }
  for (; i < count; i += LANES) {
    const vec part = load_up_to(x + i, count - i);
    squares[0] += part * part, low = at_most(low, part), high = at_least(high, part);
  }
  vec sum = (squares[0] + squares[1]) + (squares[2] + squares[3]);
  UNROLLED for (int step = 1; step < LANES; step *= 2) {
    sum += swap_lanes(sum, step);
    low = at_most(low, swap_lanes(low, step)), high = at_least(high, swap_lanes(high, step));
  }
  if (!(sum[0] >= LEAST_SQUARES && sum[0] <= FLT_MAX)) {
    int is_suspect = 0;
    for (i = 0; i < count; i++) is_suspect |= x[i] != 0;
    return (scaling){1, 0, is_suspect};
  }
  if (!to_bytes) return (scaling){ROW_LENGTH / sqrtf(sum[0])};
  const float factor = 254 / (high[0] - low[0]);
  return (scaling){factor, ceilf(-low[0] * factor)};
}

INLINE void narrow_block(float *row, const csm_blocks *blocks, ptrdiff_t block, const float *x,
                         ptrdiff_t count, ptrdiff_t ahead, scaling by, int to_bytes) {
  const float zero = by.zero + (to_bytes ? LOWEST_QUAD : 0);
  char *out = (char *)row + block * blocks->length * (to_bytes ? 1 : 2);
  row[blocks->header + 2 * block] = 1 / by.factor, row[blocks->header + 2 * block + 1] = zero;
  if (by.is_suspect) row[blocks->header] = NAN;
#pragma GCC unroll 2
  for (ptrdiff_t i = 0; i < count; i += LANES) {
    __builtin_prefetch(x + i + ahead);
    const ivec whole = (ivec)(load_up_to(x + i, count - i) * by.factor + (ROUNDER + zero));
    if (to_bytes) store_bytes(out + i, whole);
    else store_shorts(out + 2 * i, whole);
  }
}

INLINE void narrow_some_rows(float *out, const float *in, ptrdiff_t in_stride, ptrdiff_t rows,
                             const csm_blocks blocks, int to_bytes) {
  for (ptrdiff_t block = 0, k = 0; k < blocks.depth; block++, k += blocks.length) {
    const ptrdiff_t count = least(blocks.length, blocks.depth - k);
    scaling by[ROWS_AT_ONCE];
    for (int r = 0; r < rows; r++) {
      by[r] = blocks.is_exact ? (scaling){1, 128 * to_bytes} : scaling_of(in + r * in_stride + k, count, to_bytes);
    }
    for (int r = 0; r < rows; r++) {
      narrow_block(out + r * blocks.row_words, &blocks, block, in + r * in_stride + k, count, ROWS_AT_ONCE * in_stride, by[r], to_bytes);
    }
  }
}

static void narrow_rows(float *out, const float *in, ptrdiff_t in_stride, ptrdiff_t rows,
                        const csm_blocks *blocks) {
  for (; rows > 0; rows -= ROWS_AT_ONCE) {
    if (blocks->packing == CSM_QUADS) narrow_some_rows(out, in, in_stride, least(rows, ROWS_AT_ONCE), *blocks, 1);
    else narrow_some_rows(out, in, in_stride, least(rows, ROWS_AT_ONCE), *blocks, 0);
    in += ROWS_AT_ONCE * in_stride, out += ROWS_AT_ONCE * blocks->row_words;
  }
}

/* For one vector's columns. Dividing by the largest first keeps the squares within range. */
INLINE vec weight_factors(const float *column, ptrdiff_t width, ptrdiff_t count, int to_bytes) {
  vec largest = splat(1e-30f), squares = {0};
  for (ptrdiff_t k = 0; k < count; k++) largest = larger(largest, magnitude(load(column + k * width)));
  const vec inverse = 1 / largest;
  if (to_bytes) return 127 * inverse;
  for (ptrdiff_t k = 0; k < count; k++) {
    const vec w = load(column + k * width) * inverse;
    squares += w * w;
  }
  return at_most(COLUMN_LENGTH / square_root(squares), splat(32767)) * inverse;
}

static int narrow_weights(char *out, const float *panel, ptrdiff_t width, ptrdiff_t count,
                          const csm_blocks *blocks) {
  const int per_word = csm_per_word(blocks->packing), step_bytes = csm_step_bytes(blocks->packing);
  const int bits = 8 * step_bytes / per_word;
  int is_finite = 1;
  for (ptrdiff_t column = 0; column < width; column += LANES) {
    const float *w = panel + column;
    const vec factors = blocks->is_exact ? splat(1) : weight_factors(w, width, count, bits == 8);
    char *step = out + 2 * width * sizeof(float) + column * step_bytes;
    ivec sums = {0};
    for (ptrdiff_t k = 0; k < count; k += per_word, step += width * step_bytes) {
      ivec packed = {0};
      for (int i = 0; i < least(per_word, count - k); i++) {
        const ivec whole = (ivec)(load(w + (k + i) * width) * factors + ROUNDER) << 16 >> 16;
        sums += whole, packed |= (whole & ((1 << bits) - 1)) << i * bits;
      }
      if (step_bytes == 2) store_shorts(step, packed);
      else *(ivec *)step = packed;
    }
    store((float *)out + column, 1 / factors);
    store((float *)out + width + column, __builtin_convertvector(sums, vec));
    for (int lane = 0; lane < LANES; lane++) is_finite &= factors[lane] > 0;
  }
  return is_finite;
}
