/* For any CPU. A test may set the sizes, to exercise the loops of a CPU that it lacks. */
#ifndef LANES
#define LANES 4
#define PANEL_VECTORS 2
#endif
#define VARIANT "portable"
#define DOT_PRODUCTS "dots_portable.h"
#include "vector.h"

#include "lanewise.h"

INLINE vec at_least(vec x, vec bound) { return choose(x < bound, bound, x); }
INLINE vec at_most(vec x, vec bound) { return choose(x > bound, bound, x); }
INLINE vec larger_number(vec x, vec maybe_nan) { return at_least(x, maybe_nan); }
INLINE vec accumulate(vec sum, float x, vec y) { return sum + x * y; }

INLINE vec square_root(vec x) {
  for (int lane = 0; lane < LANES; lane++) x[lane] = sqrtf(x[lane]);
  return x;
}

#define EXPONENT_GAP ((127 - 15) << 23)

INLINE vec from_float16(hvec x) {
  const ivec bits = zero_extended(x), size = bits & 0x7fff;
  const ivec normal = (size << 13) + EXPONENT_GAP + ((size >= 0x7c00) & EXPONENT_GAP);
  const vec subnormal = __builtin_convertvector(size, vec) * 0x1p-24f;
  return with_sign_of(choose(size < 0x400, subnormal, (vec)normal), (vec)(bits << 16));
}

INLINE hvec to_float16(vec x) {
  const vec size = at_most(magnitude(x), splat(0x1p16f)); /* which becomes infinity */
  const ivec normal = ((ivec)size - EXPONENT_GAP + 0xfff + ((ivec)size >> 13 & 1)) >> 13;
  /* The last place of 0.5 is worth as much as that of a subnormal. */
  const ivec subnormal = (ivec)(size + 0.5f) - (ivec)splat(0.5f);
  const vec number = choose(size < 0x1p-14f, (vec)subnormal, (vec)normal);
  const ivec bits = (ivec)choose(x != x, (vec)((ivec){0} + 0x7e00), number);
  return __builtin_convertvector(bits | ((ivec)x >> 16 & 0x8000), hvec);
}

#include "variant.h"

const csm_microkernels *csm_portable(void) { return &MICROKERNELS; }
