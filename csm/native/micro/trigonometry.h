/* Sines, cosines and angles of vectors, to a unit or two in the last place. */

typedef double wide_vec __attribute__((vector_size(8 * LANES)));

INLINE int any_lane(ivec condition) {
  uint64_t words[LANES / 2], found = 0;
  memcpy(words, &condition, sizeof words);
  UNROLLED for (int i = 0; i < LANES / 2; i++) found |= words[i];
  return found != 0;
}

/* The sine of x plus that many quarter turns. The series are Taylor's. */
INLINE vec turned_sine(vec x, int quarters) {
  const double high = 0x1.921fb544p0, low = 0x1.0b4611a626331p-34; /* of pi / 2 */
  const vec rounder = splat(0x1.8p23f), shifted = x * 0.63661977f + rounder;
  const wide_vec whole = __builtin_convertvector(shifted - rounder, wide_vec);
  const wide_vec rest = (__builtin_convertvector(x, wide_vec) - whole * high) - whole * low;
  const vec r = __builtin_convertvector(rest, vec), square = r * r;
  const vec sine = r * POLYNOMIAL(square, 1.f / 362880, -1.f / 5040, 1.f / 120, -1.f / 6, 1);
  const vec cosine = POLYNOMIAL(square, -1.f / 3628800, 1.f / 40320, -1.f / 720, 1.f / 24, -.5f, 1);
  const ivec turns = (ivec)shifted + quarters, is_far = magnitude(x) > 0x1p17f;
  vec result = (vec)((ivec)choose((turns & 1) != 0, cosine, sine) ^ ((turns & 2) << 30));
  if (any_lane(is_far)) {
    for (int lane = 0; lane < LANES; lane++) {
      if (is_far[lane]) result[lane] = quarters ? cosf(x[lane]) : sinf(x[lane]);
    }
  }
  return result;
}

/* The angle of the point (x, y). The polynomial is a minimax fit from 0 to 1. */
INLINE vec angle(vec y, vec x) {
  const ivec is_steep = magnitude(y) > magnitude(x);
  const vec low = magnitude(choose(is_steep, x, y)), high = magnitude(choose(is_steep, y, x));
  const vec slope = choose(low == high, choose(low == 0, low, splat(1)), low / high);
  const vec square = slope * slope;
  vec result = slope + slope * square * POLYNOMIAL(square, 0.0029206802f, -0.016367882f, 0.04321179f, -0.07552209f,
                                                   0.10666002f, -0.14211054f, 0.19993773f, -0.33333153f);
  result = choose(is_steep, 1.57079633f - result, result);
  return with_sign_of(magnitude(choose((ivec)x < 0, 3.14159265f - result, result)), y);
}
