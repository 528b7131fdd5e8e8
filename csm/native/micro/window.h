/* Depthwise convolution and pooling over channels-last pixels. */

INLINE void slide_tile(const csm_window *job, csm_format format, csm_window_kind kind, int whole,
                       ptrdiff_t pixel, ptrdiff_t channel, int rows, int vectors) {
  const ptrdiff_t channels = job->channels, step = job->pixel_step;
  const ptrdiff_t width = whole ? vectors * LANES : channels - channel;
  tile sums;
  const double floor = format == CSM_FLOAT64 && job->floor == -FLT_MAX ? -DBL_MAX : job->floor;
  EACH_SUM sums[r][v] = splat_as(format, kind == CSM_LARGEST ? floor : 0);
  for (ptrdiff_t y = 0; y < job->tap_rows; y++) {
    const float *in = job->in + y * job->row_step + pixel * step + channel;
    ptrdiff_t tap = y * job->weights_row_step + channel;
    for (ptrdiff_t x = 0; x < job->tap_columns; x++, in += job->column_step, tap += channels) {
      UNROLLED for (int v = 0; v < vectors; v++) {
        vec weight = splat_as(format, 1);
        if (kind == CSM_WEIGHTED_SUM) weight = load_up_to(job->weights + tap + v * LANES, FILLED(v));
        UNROLLED for (int r = 0; r < rows; r++) {
          const vec value = load_up_to(in + r * step + v * LANES, FILLED(v));
          if (kind == CSM_LARGEST) sums[r][v] = larger_number_as(format, sums[r][v], value);
          else sums[r][v] = multiply_add_as(format, sums[r][v], value, weight);
        }
      }
    }
  }
  if (kind == CSM_AVERAGE) {
    const vec taps = splat_as(format, job->tap_rows * job->tap_columns);
    EACH_SUM sums[r][v] = divide_as(format, sums[r][v], taps);
  }
  const ptrdiff_t offset = pixel * channels + channel;
  apply_epilogue(sums, &job->epilogue, channel, offset, channels, width, rows, vectors);
  store_tile(job->out + offset, sums, channels, width, rows, vectors);
}

INLINE void slide_channels(const csm_window *job, csm_format format, csm_window_kind kind,
                           ptrdiff_t pixel, int rows, int vectors) {
  ptrdiff_t channel = 0;
  for (; channel + vectors * LANES <= job->channels; channel += vectors * LANES) {
    slide_tile(job, format, kind, 1, pixel, channel, rows, vectors);
  }
  for (; channel < job->channels; channel += LANES) {
    slide_tile(job, format, kind, 0, pixel, channel, rows, 1);
  }
}

INLINE void slide_pixels(const csm_window *job, csm_format format, csm_window_kind kind) {
  for (ptrdiff_t pixel = 0, rows; pixel < job->pixels; pixel += rows) {
    rows = next_tile_rows(job->pixels - pixel);
    WITH_ROWS(2, rows, slide_channels, job, format, kind, pixel)
  }
}

INLINE void slide_as(csm_format format, const csm_window *shared) {
  const csm_window job = *shared; /* a copy, which no store to the output can alias */
  switch (job.kind) {
    case CSM_WEIGHTED_SUM: slide_pixels(&job, format, CSM_WEIGHTED_SUM); break;
    case CSM_AVERAGE: slide_pixels(&job, format, CSM_AVERAGE); break;
    case CSM_LARGEST: slide_pixels(&job, format, CSM_LARGEST); break;
  }
}

static void slide(const csm_window *job) { slide_as(CSM_FLOAT32, job); }
static void slide_doubles(const csm_window *job) { slide_as(CSM_FLOAT64, job); }

/* Neighbouring windows share columns, so each column is loaded once for all that use it. */
INLINE void slide_three_tile(const csm_window *job, int stride, ptrdiff_t pixel, ptrdiff_t channel,
                             int rows, int vectors) {
  const ptrdiff_t channels = job->channels;
  const int last = (rows - 1) * stride + 2;
  const int skips_first = job->pads_first && pixel == 0;
  const int skips_last = job->pads_last && pixel + rows == job->pixels;
  const float *line = job->in + pixel * stride * channels + channel, *taps = job->weights + channel;
  tile sums;
  EACH_SUM sums[r][v] = splat(0);
  for (ptrdiff_t y = 0; y < job->tap_rows; y++, line += job->row_step, taps += 3 * channels) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      const float *in = line + v * LANES;
      vec weights[3];
      UNROLLED for (int x = 0; x < 3; x++) weights[x] = load(taps + x * channels + v * LANES);
      UNROLLED for (int column = 0; column <= last; column++, in += channels) {
        if ((column == 0 && skips_first) || (column == last && skips_last)) continue;
        const vec value = load(in);
        UNROLLED for (int r = 0; r < rows; r++) {
          const int x = column - r * stride;
          if (0 <= x && x < 3) sums[r][v] = accumulate_lanes(sums[r][v], value, weights[x]);
        }
        __asm__("" : "+r"(in)); /* one moving pointer, not an offset for each column */
      }
    }
  }
  const ptrdiff_t offset = pixel * channels + channel;
  apply_epilogue(sums, &job->epilogue, channel, offset, channels, vectors * LANES, rows, vectors);
  store_tile(job->out + offset, sums, channels, vectors * LANES, rows, vectors);
}

INLINE void slide_three_channels(const csm_window *job, int stride, ptrdiff_t pixel, int rows,
                                 int vectors) {
  ptrdiff_t channel = 0;
  for (; channel + vectors * LANES <= job->channels; channel += vectors * LANES) {
    slide_three_tile(job, stride, pixel, channel, rows, vectors);
  }
  if (channel < job->channels) slide_three_tile(job, stride, pixel, channel, rows, 1);
}

/* The channels are a whole number of vectors. */
static void slide_three(const csm_window *shared) {
  const csm_window job = *shared;
  for (ptrdiff_t pixel = 0, rows; pixel < job.pixels; pixel += rows) {
    rows = next_tile_rows(job.pixels - pixel);
    if (job.pixel_step == job.column_step) WITH_ROWS(2, rows, slide_three_channels, &job, 1, pixel)
    else WITH_ROWS(2, rows, slide_three_channels, &job, 2, pixel)
  }
}
