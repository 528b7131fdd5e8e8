/* Matrix products, one panel of the right-hand matrix at a time. */

#define FLOATS_PER_LINE 16

INLINE const float *left_row(const csm_product *job, ptrdiff_t row, ptrdiff_t tap) {
  if (job->table) return job->table[row * job->left_stride + tap] + job->table_offset;
  return job->left + row * job->left_stride;
}

/* A panel's rows of the output lie too far apart for the CPU to foresee them. Another core may have
   had them last, so they are asked for as lines to write. */
INLINE void prefetch_tile(const csm_product *job, ptrdiff_t row, int rows, int vectors) {
  const float *residual = job->epilogue ? job->epilogue->residual : NULL;
  EACH_SUM if (v * LANES % FLOATS_PER_LINE == 0) {
    const ptrdiff_t offset = (row + r) * job->out_stride + v * LANES;
    __builtin_prefetch(job->out + offset, 1);
    if (residual) __builtin_prefetch(residual + offset);
  }
}

static void claim(float *out, ptrdiff_t stride, int rows) {
  prefetch_tile(&(csm_product){.out = out, .out_stride = stride}, 0, rows, PANEL_VECTORS);
}

/* The upcoming weights are fetched a few bytes with each step down a tile's depth. In bursts, the
   requests would fill the cache's queue, and the arithmetic would wait behind them. */
typedef struct {
  const char *next;
  ptrdiff_t pace;
} lookahead;

INLINE lookahead lookahead_of(const csm_product *job) {
  if (!job->upcoming_size) return (lookahead){(const char *)job->panel, 0};
  const ptrdiff_t steps = (job->rows + TILE_ROWS - 1) / TILE_ROWS * job->taps * job->depth;
  const ptrdiff_t bytes = least(job->upcoming_size, steps * FLOATS_PER_LINE) * sizeof(float);
  return (lookahead){(const char *)job->upcoming, (bytes + steps - 1) / steps};
}

INLINE void multiply_tile(const csm_product *job, ptrdiff_t row, lookahead *ahead,
                          csm_format format, int rows, int vectors) {
  const ptrdiff_t width = job->width, depth = job->depth, stride = job->out_stride;
  const ptrdiff_t panel_stride = job->panel_stride;
  const float *panel = job->panel;
  float *out = job->out + row * stride;
  tile sums;
  EACH_SUM sums[r][v] = splat(0);
  prefetch_tile(job, row, rows, vectors);
  for (ptrdiff_t tap = 0; tap < job->taps; tap++) {
    const float *left[TILE_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) left[r] = left_row(job, row + r, tap);
#pragma GCC unroll 2
    for (ptrdiff_t k = 0; k < depth; k++, panel += panel_stride) {
      __builtin_prefetch(ahead->next, 0, 2);
      ahead->next += ahead->pace;
      vec weights[PANEL_VECTORS];
      UNROLLED for (int v = 0; v < vectors; v++) weights[v] = load(panel + v * LANES);
      EACH_SUM sums[r][v] = accumulate_element(format, sums[r][v], left[r], k, weights[v]);
    }
  }
  if (job->resume) {
    EACH_SUM {
      sums[r][v] = add_as(format, sums[r][v], load_up_to(out + r * stride + v * LANES, FILLED(v)));
    }
  }
  if (job->epilogue) {
    apply_epilogue(sums, job->epilogue, 0, row * stride, stride, width, rows, vectors);
  }
  store_tile(out, sums, stride, width, rows, vectors);
}

/* One row has too few sums to hide the latency of an addition, so it keeps four sets. Each takes a
   quarter of the depth, since memory gives more to several streams than to one. */
INLINE void multiply_strided_vector(const csm_product *job, csm_format format, ptrdiff_t stride,
                                    int vectors) {
  const ptrdiff_t width = job->width, depth = job->depth;
  const float *left = job->left, *panel = job->panel;
  const int rows = 4;
  const ptrdiff_t quarter = depth / rows;
  tile sums;
  EACH_SUM sums[r][v] = splat(0);
  /* Another thread may have had these last. */
  __builtin_prefetch(job->out, 1);
  __builtin_prefetch(job->epilogue->residual);
  for (ptrdiff_t step = 0; step < quarter; step++) {
    EACH_SUM {
      const ptrdiff_t k = r * quarter + step;
      sums[r][v] = multiply_add_as(format, sums[r][v], splat_element(format, left, k),
                                   load_as(format, panel, k * stride + v * LANES));
    }
  }
  UNROLLED for (int v = 0; v < vectors; v++) {
    for (ptrdiff_t k = rows * quarter; k < depth; k++) {
      sums[0][v] = multiply_add_as(format, sums[0][v], splat_element(format, left, k),
                                   load_as(format, panel, k * stride + v * LANES));
    }
    sums[0][v] = add_as(format, add_as(format, sums[0][v], sums[1][v]),
                        add_as(format, sums[2][v], sums[3][v]));
  }
  apply_epilogue(sums, job->epilogue, 0, 0, 0, width, 1, vectors);
  store_tile(job->out, sums, 0, width, 1, vectors);
}

INLINE void multiply_vector(const csm_product *job, csm_format format, int unused_rows, int vectors) {
  /* With the stride of a packed panel as a constant, every address fits in the registers. */
  if (job->panel_stride == vectors * LANES) {
    multiply_strided_vector(job, format, vectors * LANES, vectors);
  } else {
    multiply_strided_vector(job, format, job->panel_stride, vectors);
  }
}

static void multiply_row_widening(const csm_product *job, csm_format format) {
  if (format == CSM_FLOAT16) {
    WITH_SIZES(job->width, 1, multiply_vector, job, CSM_FLOAT16)
  } else if (format == CSM_BFLOAT16) {
    WITH_SIZES(job->width, 1, multiply_vector, job, CSM_BFLOAT16)
  } else {
    WITH_SIZES(job->width, 1, multiply_vector, job, CSM_INT8)
  }
}

#define COLUMNS_AT_ONCE 4

/* Columns that lie `apart` make longer streams than neighbours would. */
INLINE void dot_columns(float *dots, const csm_product *job, const float *left, ptrdiff_t first,
                        ptrdiff_t apart) {
  const ptrdiff_t depth = job->depth;
  const float *columns[COLUMNS_AT_ONCE];
  vec sums[COLUMNS_AT_ONCE] = {{0}};
  ptrdiff_t k = 0;
  UNROLLED for (int c = 0; c < COLUMNS_AT_ONCE; c++) {
    columns[c] = job->panel + least(first + c * apart, job->width - 1) * job->panel_stride;
  }
  for (; k + LANES <= depth; k += LANES) {
    UNROLLED for (int c = 0; c < COLUMNS_AT_ONCE; c++) sums[c] += load(left + k) * load(columns[c] + k);
  }
  UNROLLED for (int c = 0; c < COLUMNS_AT_ONCE; c++) {
    if (k < depth) sums[c] += load_some(left + k, depth - k) * load_some(columns[c] + k, depth - k);
    UNROLLED for (int step = 1; step < LANES; step *= 2) sums[c] += swap_lanes(sums[c], step);
    dots[first + c * apart] = sums[c][0];
  }
}

INLINE void dot_row(const csm_product *job, ptrdiff_t row, int unused_rows, int vectors) {
  const ptrdiff_t apart = vectors * LANES / COLUMNS_AT_ONCE, offset = row * job->out_stride;
  tile sums;
  for (ptrdiff_t first = 0; first < apart; first++) {
    dot_columns((float *)sums[0], job, left_row(job, row, 0), first, apart);
  }
  apply_epilogue(sums, job->epilogue, 0, offset, 0, job->width, 1, vectors);
  store_tile(job->out + offset, sums, 0, job->width, 1, vectors);
}

static void multiply_by_columns(const csm_product *job) {
  for (ptrdiff_t row = 0; row < job->rows; row++) {
    WITH_SIZES(job->width, 1, dot_row, job, row)
  }
}

/* The usual case, in a loop of its own: shallow layers feel every test that a tile makes. */
static __attribute__((noinline)) ptrdiff_t multiply_plain_tiles(const csm_product *shared,
                                                                lookahead ahead) {
  static const csm_epilogue nothing = {.lowest = -INFINITY, .highest = INFINITY};
  const csm_epilogue epilogue = shared->epilogue ? *shared->epilogue : nothing;
  csm_product job = *shared;
  job.width = PANEL_VECTORS * LANES, job.panel_stride = job.width;
  job.table = NULL, job.taps = 1, job.epilogue = &epilogue;
  ptrdiff_t row = 0;
  for (; next_tile_rows(job.rows - row) == TILE_ROWS; row += TILE_ROWS) {
    multiply_tile(&job, row, &ahead, CSM_FLOAT32, TILE_ROWS, PANEL_VECTORS);
  }
  return row;
}

INLINE void multiply_as(csm_format format, const csm_product *job) {
  if (job->rows == 1 && !job->table && !job->resume && job->epilogue) {
    WITH_SIZES(job->width, 1, multiply_vector, job, format)
    return;
  }
  lookahead ahead = lookahead_of(job);
  ptrdiff_t row = 0;
  const int is_whole = job->width == PANEL_VECTORS * LANES && job->panel_stride == job->width;
  if (format == CSM_FLOAT32 && !job->table && is_whole) {
    row = multiply_plain_tiles(job, ahead);
    ahead.next += row / TILE_ROWS * job->depth * ahead.pace;
  }
  for (ptrdiff_t rows; row < job->rows; row += rows) {
    rows = next_tile_rows(job->rows - row);
    WITH_SIZES(job->width, rows, multiply_tile, job, row, &ahead, format)
  }
}

static void multiply(const csm_product *job) { multiply_as(CSM_FLOAT32, job); }
static void multiply_doubles(const csm_product *job) { multiply_as(CSM_FLOAT64, job); }
