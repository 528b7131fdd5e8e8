/* The primitives of vector.h for an instruction set that has no masked loads or blends. */

INLINE vec load_some(const float *from, ptrdiff_t count) {
  vec x = {0};
  UNROLLED for (int lane = 0; lane < LANES; lane++) if (lane < count) x[lane] = from[lane];
  return x;
}

INLINE void store_some(float *to, vec x, ptrdiff_t count) {
  UNROLLED for (int lane = 0; lane < LANES; lane++) if (lane < count) to[lane] = x[lane];
}

INLINE vec accumulate_lanes(vec sum, vec x, vec y) { return sum + x * y; }
INLINE vec accumulate_doubles(vec sum, vec x, vec y) { return (vec)((dvec)sum + (dvec)x * (dvec)y); }
INLINE ivec zero_extended(hvec x) { return __builtin_convertvector(x, ivec); }

INLINE ivec sign_extended(const int8_t *bytes) {
  ivec x;
  UNROLLED for (int lane = 0; lane < LANES; lane++) x[lane] = bytes[lane];
  return x;
}

INLINE vec choose(ivec condition, vec then, vec otherwise) {
  return (vec)((condition & (ivec)then) | (~condition & (ivec)otherwise));
}
