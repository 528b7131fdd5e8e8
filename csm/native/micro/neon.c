#include "microkernels.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define LANES 4
#define PANEL_VECTORS 4
#define VARIANT "neon"
#define DOT_PRODUCTS "dots_neon.h"
#include "vector.h"

#include "lanewise.h"

INLINE vec at_least(vec x, vec bound) { return (vec)vmaxq_f32((float32x4_t)x, (float32x4_t)bound); }
INLINE vec at_most(vec x, vec bound) { return (vec)vminq_f32((float32x4_t)x, (float32x4_t)bound); }
INLINE vec larger_number(vec x, vec maybe_nan) { return choose(x < maybe_nan, maybe_nan, x); }
INLINE vec square_root(vec x) { return (vec)vsqrtq_f32((float32x4_t)x); }
INLINE vec from_float16(hvec x) { return (vec)vcvt_f32_f16((float16x4_t)x); }
INLINE hvec to_float16(vec x) { return (hvec)vcvt_f16_f32((float32x4_t)x); }

INLINE vec accumulate(vec sum, float x, vec y) {
  __asm__ volatile("fmla %0.4s, %2.4s, %1.s[0]" : "+w"(sum) : "w"(x), "w"(y));
  return sum;
}

#include "variant.h"

const csm_microkernels *csm_neon(void) { return &MICROKERNELS; }
#else
const csm_microkernels *csm_neon(void) { return NULL; }
#endif
