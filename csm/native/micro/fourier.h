/* Discrete Fourier transforms of LANES signals at once, by Stockham's self-sorting passes. */

/* Wholly, for the small radices, so that their points stay in registers. */
#define SHORT _Pragma("GCC unroll 5")

typedef struct {
  vec re, im;
} cvec;

INLINE cvec c_add(cvec a, cvec b) { return (cvec){a.re + b.re, a.im + b.im}; }
INLINE cvec c_subtract(cvec a, cvec b) { return (cvec){a.re - b.re, a.im - b.im}; }
INLINE cvec c_scale(cvec a, float factor) { return (cvec){a.re * factor, a.im * factor}; }
INLINE cvec c_conjugate(cvec a) { return (cvec){a.re, -a.im}; }
INLINE cvec c_by_minus_i(cvec a) { return (cvec){a.im, -a.re}; }

INLINE cvec c_turn(cvec a, const float *root) {
  return (cvec){a.re * root[0] - a.im * root[1], a.re * root[1] + a.im * root[0]};
}

/* The transform of `radix` points in place. Root k of that order is at roots[k * step]. */
INLINE void butterfly(cvec *x, int radix, const float *roots, ptrdiff_t step) {
  if (radix == 2) {
    const cvec difference = c_subtract(x[0], x[1]);
    x[0] = c_add(x[0], x[1]), x[1] = difference;
  } else if (radix == 4) {
    const cvec even = c_add(x[0], x[2]), odd = c_add(x[1], x[3]), near = c_subtract(x[0], x[2]);
    const cvec far = c_by_minus_i(c_subtract(x[1], x[3]));
    x[0] = c_add(even, odd), x[1] = c_add(near, far);
    x[2] = c_subtract(even, odd), x[3] = c_subtract(near, far);
  } else { /* Points j and radix - j have the same cosines, and opposite sines. */
    cvec sums[CSM_LARGEST_RADIX / 2 + 1], differences[CSM_LARGEST_RADIX / 2 + 1];
    const cvec first = x[0];
    SHORT for (int j = 1; j <= radix / 2; j++) {
      sums[j] = c_add(x[j], x[radix - j]), differences[j] = c_subtract(x[j], x[radix - j]);
      x[0] = c_add(x[0], sums[j]);
    }
    SHORT for (int k = 1; k <= radix / 2; k++) {
      cvec level = first, rise = {splat(0), splat(0)};
      int power = 0;
      SHORT for (int j = 1; j <= radix / 2; j++) {
        power += power + k < radix ? k : k - radix;
        level = c_add(level, c_scale(sums[j], roots[power * step]));
        rise = c_subtract(rise, c_scale(differences[j], roots[power * step + 1]));
      }
      x[k] = c_add(level, c_by_minus_i(rise)), x[radix - k] = c_subtract(level, c_by_minus_i(rise));
    }
  }
}

/* `done` interleaved transforms, each of radix * rest points, become done * radix shorter ones. */
INLINE void fourier_pass(cvec *restrict out, const cvec *restrict in, int radix, ptrdiff_t done,
                         ptrdiff_t rest, const float *restrict roots, ptrdiff_t step) {
  cvec x[CSM_LARGEST_RADIX];
  for (ptrdiff_t p = 0; p < rest; p++) {
    for (ptrdiff_t q = 0; q < done; q++) {
      SHORT for (int j = 0; j < radix; j++) x[j] = in[(j * rest + p) * done + q];
      butterfly(x, radix, roots, rest * done * step);
      out[p * radix * done + q] = x[0];
      SHORT for (int j = 1; j < radix; j++) {
        out[(p * radix + j) * done + q] = p ? c_turn(x[j], roots + j * p * done * step) : x[j];
      }
    }
  }
}

/* Gives whichever of the two buffers holds the result. */
static cvec *fourier_passes(cvec *x, cvec *spare, ptrdiff_t size, const float *roots,
                            ptrdiff_t step) {
  for (ptrdiff_t done = 1, rest = size; rest > 1;) {
    int radix = rest % 4 ? 2 : 4;
    while (rest % radix) radix++;
    rest /= radix;
    if (radix == 4) fourier_pass(spare, x, 4, done, rest, roots, step);
    else if (radix == 2) fourier_pass(spare, x, 2, done, rest, roots, step);
    else if (radix == 3) fourier_pass(spare, x, 3, done, rest, roots, step);
    else if (radix == 5) fourier_pass(spare, x, 5, done, rest, roots, step);
    else fourier_pass(spare, x, radix, done, rest, roots, step);
    cvec *const result = spare;
    spare = x, x = result, done *= radix;
  }
  return x;
}

/* A real signal is transformed as half as many complex points. This turns their spectrum into
   its own, or the conjugate of its own into the conjugate of theirs. */
INLINE void untangle(cvec *out, const cvec *in, ptrdiff_t half, const float *roots, float factor) {
  for (ptrdiff_t k = 0; k <= half; k++) {
    const cvec mirror = c_conjugate(in[half - k]);
    const cvec odd = c_by_minus_i(c_turn(c_subtract(in[k], mirror), roots + 2 * k));
    out[k] = c_scale(c_add(c_add(in[k], mirror), odd), factor);
  }
}

INLINE void conjugate_all(cvec *x, ptrdiff_t size, float factor) {
  for (ptrdiff_t k = 0; k < size; k++) x[k] = c_scale(c_conjugate(x[k]), factor);
}

static void load_signals(cvec *x, const csm_fourier *job, ptrdiff_t size) {
  if (job->count < LANES) memset(x, 0, size * sizeof(cvec));
  if (job->point_step == 2) {
    transpose((float *)x, LANES, job->in, job->in_step, job->count, 2 * size);
    return;
  }
  for (ptrdiff_t k = 0; k < size; k++) {
    float *restrict re = (float *)&x[k].re, *restrict im = (float *)&x[k].im;
    const float *restrict points = job->in + k * job->point_step;
    for (int n = 0; n < job->count; n++) re[n] = points[2 * n], im[n] = points[2 * n + 1];
  }
}

static void store_signals(const cvec *x, const csm_fourier *job, ptrdiff_t size) {
  if (job->point_step == 2) {
    transpose(job->out, job->out_step, (const float *)x, LANES, 2 * size, job->count);
    return;
  }
  for (ptrdiff_t k = 0; k < size; k++) {
    const float *restrict re = (const float *)&x[k].re, *restrict im = (const float *)&x[k].im;
    float *restrict points = job->out + k * job->point_step;
    for (int n = 0; n < job->count; n++) points[2 * n] = re[n], points[2 * n + 1] = im[n];
  }
}

/* An inverse is the conjugate of the forward transform of the conjugate. */
static void fourier(const csm_fourier *job) {
  const ptrdiff_t size = job->is_real ? job->length / 2 : job->length;
  cvec *x = (cvec *)job->scratch, *spare = x + size + 1;
  load_signals(x, job, size + (job->is_real && job->is_inverse));
  if (job->is_inverse) conjugate_all(x, size + job->is_real, 1);
  if (job->is_real && job->is_inverse) {
    x[0].im = x[size].im = splat(0);
    untangle(spare, x, size, job->roots, 1);
    spare = x, x = spare + size + 1;
  }
  if (fourier_passes(x, spare, size, job->roots, job->is_real ? 4 : 2) == spare) {
    cvec *const result = spare;
    spare = x, x = result;
  }
  if (job->is_inverse) conjugate_all(x, size, 1.0f / job->length);
  if (job->is_real && !job->is_inverse) {
    x[size] = x[0];
    untangle(spare, x, size, job->roots, 0.5f);
    spare[0].im = spare[size].im = splat(0);
    x = spare;
  }
  store_signals(x, job, size + (job->is_real && !job->is_inverse));
}
