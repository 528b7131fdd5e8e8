#include "microkernels.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

static const csm_microkernels MICROKERNELS;

const csm_microkernels *csm_avx512(void) {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") ? &MICROKERNELS : NULL;
}

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512bw,fma,prfchw"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512bw,fma,prfchw")
#endif

#define LANES 16
#define PANEL_VECTORS 4
#define VARIANT "avx512"
#define DOT_PRODUCTS "dots_x86.h"
#include "vector.h"

INLINE __mmask16 first(ptrdiff_t count) { return (__mmask16)((1u << count) - 1); }

INLINE vec load_some(const float *from, ptrdiff_t count) {
  return _mm512_maskz_loadu_ps(first(count), from);
}

INLINE void store_some(float *to, vec x, ptrdiff_t count) {
  _mm512_mask_storeu_ps(to, first(count), x);
}

INLINE vec at_least(vec x, vec bound) { return _mm512_max_ps(bound, x); }
INLINE vec at_most(vec x, vec bound) { return _mm512_min_ps(bound, x); }
INLINE vec larger_number(vec x, vec maybe_nan) { return at_least(x, maybe_nan); }
INLINE vec square_root(vec x) { return _mm512_sqrt_ps(x); }

INLINE vec accumulate_lanes(vec sum, vec x, vec y) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  return sum;
}

INLINE vec accumulate(vec sum, float x, vec y) { return accumulate_lanes(sum, splat(x), y); }

INLINE vec accumulate_doubles(vec sum, vec x, vec y) {
  __asm__ volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  return sum;
}

INLINE ivec zero_extended(hvec x) { return (ivec)_mm512_cvtepu16_epi32((__m256i)x); }
INLINE ivec sign_extended(const int8_t *bytes) { return (ivec)_mm512_cvtepi8_epi32(_mm_loadu_si128((void *)bytes)); }
INLINE vec from_float16(hvec x) { return _mm512_cvtph_ps((__m256i)x); }
INLINE hvec to_float16(vec x) { return (hvec)_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }

INLINE vec choose(ivec condition, vec then, vec otherwise) {
  return _mm512_mask_blend_ps(_mm512_movepi32_mask((__m512i)condition), otherwise, then);
}

#include "variant.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#else
const csm_microkernels *csm_avx512(void) { return NULL; }
#endif
