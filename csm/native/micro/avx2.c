#include "microkernels.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

static const csm_microkernels MICROKERNELS;

/* Every CPU with these two has F16C, which older compilers cannot ask about. */
const csm_microkernels *csm_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &MICROKERNELS : NULL;
}

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c,prfchw"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,f16c,prfchw")
#endif

#define LANES 8
#define PANEL_VECTORS 2
#define VARIANT "avx2"
#define DOT_PRODUCTS "dots_x86.h"
#include "vector.h"

INLINE __m256i first(ptrdiff_t count) {
  return (__m256i)((ivec){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count);
}

INLINE vec load_some(const float *from, ptrdiff_t count) {
  return _mm256_maskload_ps(from, first(count));
}

INLINE void store_some(float *to, vec x, ptrdiff_t count) {
  _mm256_maskstore_ps(to, first(count), x);
}

INLINE vec at_least(vec x, vec bound) { return _mm256_max_ps(bound, x); }
INLINE vec at_most(vec x, vec bound) { return _mm256_min_ps(bound, x); }
INLINE vec larger_number(vec x, vec maybe_nan) { return at_least(x, maybe_nan); }
INLINE vec square_root(vec x) { return _mm256_sqrt_ps(x); }

INLINE vec accumulate_lanes(vec sum, vec x, vec y) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  return sum;
}

INLINE vec accumulate(vec sum, float x, vec y) { return accumulate_lanes(sum, splat(x), y); }

INLINE vec accumulate_doubles(vec sum, vec x, vec y) {
  __asm__ volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  return sum;
}

INLINE ivec zero_extended(hvec x) { return (ivec)_mm256_cvtepu16_epi32((__m128i)x); }
INLINE ivec sign_extended(const int8_t *bytes) { return (ivec)_mm256_cvtepi8_epi32(_mm_loadl_epi64((void *)bytes)); }
INLINE vec from_float16(hvec x) { return _mm256_cvtph_ps((__m128i)x); }
INLINE hvec to_float16(vec x) { return (hvec)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }

INLINE vec choose(ivec condition, vec then, vec otherwise) {
  return _mm256_blendv_ps(otherwise, then, (__m256)condition);
}

#include "variant.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#else
const csm_microkernels *csm_avx2(void) { return NULL; }
#endif
