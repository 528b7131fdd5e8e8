/* Vectors of LANES floats, in the compiler's vector extensions. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "microkernels.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ivec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint16_t hvec __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
typedef double dvec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef __typeof__((dvec){0} < (dvec){0}) lvec;

/* An instruction set supplies these. `at_least` and `at_most` keep a NaN in x. */
INLINE vec load_some(const float *from, ptrdiff_t count);
INLINE void store_some(float *to, vec x, ptrdiff_t count);
INLINE vec at_least(vec x, vec bound);
INLINE vec at_most(vec x, vec bound);
INLINE vec larger_number(vec x, vec maybe_nan); /* ignores a NaN, as pooling does */
INLINE vec square_root(vec x);
/* sum + x * y, in this order among its neighbours. Left alone, a compiler loads all the operands
   of a tile's step first, which takes more registers than there are. */
INLINE vec accumulate(vec sum, float x, vec y);
INLINE vec accumulate_lanes(vec sum, vec x, vec y);
INLINE vec accumulate_doubles(vec sum, vec x, vec y);
INLINE vec choose(ivec condition, vec then, vec otherwise);
INLINE ivec zero_extended(hvec x);
INLINE ivec sign_extended(const int8_t *bytes);
INLINE vec from_float16(hvec x);
INLINE hvec to_float16(vec x); /* to the nearest, and to even */

INLINE vec splat(float x) { return x - (vec){0}; }
INLINE vec load(const float *from) { return *(const vec *)from; }
INLINE void store(float *to, vec x) { *(vec *)to = x; }

INLINE vec load_up_to(const float *from, ptrdiff_t count) {
  return count >= LANES ? load(from) : load_some(from, count);
}

INLINE void store_up_to(float *to, vec x, ptrdiff_t count) {
  if (count >= LANES) store(to, x);
  else store_some(to, x, count);
}

/* A NaN on either side wins, as in TensorFlow. */
INLINE vec larger(vec x, vec y) { return choose(y != y, y, at_least(x, y)); }
INLINE vec smaller(vec x, vec y) { return choose(y != y, y, at_most(x, y)); }
INLINE vec magnitude(vec x) { return (vec)((ivec)x & INT32_MAX); }
INLINE vec with_sign_of(vec size, vec x) { return (vec)((ivec)size | ((ivec)x & INT32_MIN)); }
INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
