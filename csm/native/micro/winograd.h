/* The transforms of Winograd's minimal filtering, for tiles of 2x2 outputs. Each is M X M^T for a
   small constant matrix M, which evaluates at 0, 1, -1 and infinity.

   Only at this size is an output made of its own window's pixels alone. In a larger tile the other
   pixels cancel, which rounding does not let them do exactly. */

typedef const float coefficients[4][4];

static coefficients FILTER = {{-1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}};
static coefficients IMAGE = {{-1, 0, 1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}};
static coefficients OUTPUT = {{1, 1, 1, 0}, {0, 1, -1, 1}};

INLINE vec dot(const float *row, const vec *x, int count) {
  vec sum = splat(-0.f); /* adding to this is no operation at all */
  UNROLLED for (int i = count - 1; i >= 0; i--) if (row[i] != 0) sum += row[i] * x[i];
  return sum;
}

/* Pixels outside the image are zero. `whole` promises that there are none, nor a partial vector. */
INLINE vec load_pixel(const csm_winograd *job, int y, int x, ptrdiff_t channel, int whole) {
  const float *pixel = job->pixels + y * job->row_step + x * job->column_step + channel;
  if (whole) return load(pixel);
  const int inside = job->top <= y && y < job->bottom && job->left <= x && x < job->right;
  return inside ? load_up_to(pixel, job->channels - channel) : splat(0);
}

/* How many channels, from the first, can be loaded as `whole`. */
INLINE ptrdiff_t whole_channels(const csm_winograd *job, int inputs) {
  const int inside = job->top <= 0 && job->left <= 0 && job->bottom >= inputs && job->right >= inputs;
  return inside ? job->channels & -LANES : 0;
}

INLINE void to_points(const csm_winograd *job, coefficients matrix, int inputs, int whole,
                      ptrdiff_t channel) {
  vec half[4][4], line[4];
  UNROLLED for (int y = 0; y < inputs; y++) {
    UNROLLED for (int x = 0; x < inputs; x++) line[x] = load_pixel(job, y, x, channel, whole);
    UNROLLED for (int x = 0; x < 4; x++) half[x][y] = dot(matrix[x], line, inputs);
  }
  float *point = job->points + channel;
  UNROLLED for (int x = 0; x < 4; x++) {
    UNROLLED for (int y = 0; y < 4; y++, point += job->point_step) {
      store(point, dot(matrix[y], half[x], inputs));
      __asm__("" : "+r"(point)); /* one moving pointer, not an offset for each point */
    }
  }
}

INLINE void all_to_points(const csm_winograd *shared, coefficients matrix, int inputs) {
  const csm_winograd job = *shared;
  const ptrdiff_t whole = whole_channels(&job, inputs);
  ptrdiff_t channel = 0;
  for (; channel < whole; channel += LANES) to_points(&job, matrix, inputs, 1, channel);
  for (; channel < job.channels; channel += LANES) to_points(&job, matrix, inputs, 0, channel);
}

/* Both write whole vectors, so each point needs room up to the next multiple of LANES. */
static void filter_to_points(const csm_winograd *job) { all_to_points(job, FILTER, 3); }
static void image_to_points(const csm_winograd *job) { all_to_points(job, IMAGE, 4); }

static void points_to_image(const csm_winograd *shared) {
  const csm_winograd job = *shared;
  const csm_epilogue epilogue = *job.epilogue;
  for (ptrdiff_t channel = 0; channel < job.channels; channel += LANES) {
    const ptrdiff_t width = job.channels - channel, step = job.column_step;
    const float *point = job.points + channel;
    vec half[2][4], line[4];
    UNROLLED for (int x = 0; x < 4; x++) {
      UNROLLED for (int y = 0; y < 4; y++, point += job.point_step) line[y] = load(point);
      UNROLLED for (int y = 0; y < 2; y++) half[y][x] = dot(OUTPUT[y], line, 4);
    }
    UNROLLED for (int y = 0; y < 2; y++) if (y < job.bottom) {
      const ptrdiff_t offset = y * job.row_step + channel;
      tile sums;
      UNROLLED for (int x = 0; x < 2; x++) sums[x][0] = dot(OUTPUT[x], half[y], 4);
      UNROLLED for (int pixels = 1; pixels <= 2; pixels++) if (pixels == least(job.right, 2)) {
        apply_epilogue(sums, &epilogue, channel, offset, step, width, pixels, 1);
        store_tile(job.pixels + offset, sums, step, width, pixels, 1);
      }
    }
  }
}

/* Of some magnitudes, lane by lane. */
typedef struct {
  vec total, largest;
} spread;

INLINE spread joined(spread a, spread b) {
  return (spread){a.total + b.total, at_least(a.largest, b.largest)};
}

INLINE void measure_row(const csm_winograd *job, int y, ptrdiff_t channel, int whole, spread *row) {
  UNROLLED for (int x = 0; x < 4; x++) {
    const vec size = magnitude(load_pixel(job, y, x, channel, whole));
    row[x] = joined(row[x], (spread){size, size});
  }
}

INLINE int is_suspect(spread window, float ceiling) {
  UNROLLED for (int step = 1; step < LANES; step *= 2) {
    window = joined(window, (spread){swap_lanes(window.total, step), swap_lanes(window.largest, step)});
  }
  return !(window.total[0] <= ceiling && window.total[0] >= 4 * window.largest[0]);
}

static int suspect_windows(const csm_winograd *shared, float ceiling) {
  const csm_winograd job = *shared;
  const ptrdiff_t whole = whole_channels(&job, 4);
  spread lines[2][4];
  UNROLLED for (int y = 0; y < 4; y++) {
    spread row[4] = {0};
    ptrdiff_t channel = 0;
    for (; channel < whole; channel += LANES) measure_row(&job, y, channel, 1, row);
    for (; channel < job.channels; channel += LANES) measure_row(&job, y, channel, 0, row);
    for (int x = 0; x < 2; x++) lines[x][y] = joined(joined(row[1], row[2]), row[3 * x]);
  }
  int suspects = 0;
  UNROLLED for (int output = 0; output < 4; output++) {
    const spread *line = lines[output % 2];
    suspects |= is_suspect(joined(joined(line[1], line[2]), line[output / 2 * 3]), ceiling) << output;
  }
  return suspects;
}
