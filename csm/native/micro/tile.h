/* A tile of sums that stays in registers. Its sizes must be constants where these are inlined. */

#define TILE_ROWS 6

typedef vec tile[TILE_ROWS][PANEL_VECTORS];

#define EACH_SUM                           \
  UNROLLED for (int r = 0; r < rows; r++) \
  UNROLLED for (int v = 0; v < vectors; v++)

/* How many floats of vector v lie within `width`: only the last can be cut short. */
#define FILLED(v) ((v) < vectors - 1 ? LANES : width - (v) * LANES)

/* Call `function(..., rows, vectors)` with both sizes as constants. */
#define WITH_ROWS(vectors, rows, function, ...)   \
  switch (rows) {                                 \
    case 6: function(__VA_ARGS__, 6, vectors); break; \
    case 5: function(__VA_ARGS__, 5, vectors); break; \
    case 4: function(__VA_ARGS__, 4, vectors); break; \
    case 3: function(__VA_ARGS__, 3, vectors); break; \
    case 2: function(__VA_ARGS__, 2, vectors); break; \
    default: function(__VA_ARGS__, 1, vectors);   \
  }
#if PANEL_VECTORS == 4
#define WITH_SIZES(width, ...)                            \
  if (width > 3 * LANES) WITH_ROWS(4, __VA_ARGS__)        \
  else if (width > 2 * LANES) WITH_ROWS(3, __VA_ARGS__)   \
  else if (width > LANES) WITH_ROWS(2, __VA_ARGS__)       \
  else WITH_ROWS(1, __VA_ARGS__)
#else
#define WITH_SIZES(width, ...)                 \
  if (width > LANES) WITH_ROWS(2, __VA_ARGS__) \
  else WITH_ROWS(1, __VA_ARGS__)
#endif

/* The size of the next tile. A lone last row would wait on its own additions, so sizes are even. */
INLINE int next_tile_rows(ptrdiff_t remaining) {
  static const char even[] = {0, 1, 2, 3, 4, 5, 6, 4, 4, 5, 5, 6, 6, 5, 5};
  return remaining < (ptrdiff_t)sizeof even ? even[remaining] : TILE_ROWS;
}

/* `channel` is the tile's first, and `offset` its place in the output. */
INLINE void apply_epilogue(vec (*sums)[PANEL_VECTORS], const csm_epilogue *epilogue, ptrdiff_t channel,
                           ptrdiff_t offset, ptrdiff_t stride, ptrdiff_t width, int rows,
                           int vectors) {
  const float *term = epilogue->terms + channel;
  for (unsigned steps = epilogue->steps; steps; steps >>= 2) {
    if ((steps & 3) == CSM_ADD_RESIDUAL) {
      const float *residual = epilogue->residual + offset;
      EACH_SUM sums[r][v] += load_up_to(residual + r * stride + v * LANES, FILLED(v));
      continue;
    }
    if ((steps & 3) == CSM_ADD) {
      EACH_SUM sums[r][v] += load(term + v * LANES);
    } else {
      EACH_SUM sums[r][v] *= load(term + v * LANES);
    }
    term += epilogue->term_step;
  }
  if (epilogue->lowest > -INFINITY) {
    EACH_SUM sums[r][v] = at_least(sums[r][v], splat(epilogue->lowest));
  }
  if (epilogue->highest < INFINITY) {
    EACH_SUM sums[r][v] = at_most(sums[r][v], splat(epilogue->highest));
  }
}

INLINE void store_tile(float *out, vec (*sums)[PANEL_VECTORS], ptrdiff_t stride, ptrdiff_t width, int rows,
                       int vectors) {
  if (width >= vectors * LANES) {
    EACH_SUM store(out + r * stride + v * LANES, sums[r][v]);
  } else {
    EACH_SUM store_up_to(out + r * stride + v * LANES, sums[r][v], FILLED(v));
  }
}
