/* The primitives of integer.h for NEON, where pairs take more instructions than floats do. */
#include "../../system/arm_features.h"

#define LOWEST_QUAD -128
#define PAIRS_PAY 0

static int has_dot_products(void) { return CSM_ARM_HAS_DOT_PRODUCTS; }

INLINE ivec widen_pairs(const char *bytes) { return (ivec)vmovl_s8(vld1_s8((const int8_t *)bytes)); }
INLINE void store_shorts(char *to, ivec x) { vst1_s8((int8_t *)to, (int8x8_t)vmovn_s32((int32x4_t)x)); }

INLINE void store_bytes(char *to, ivec x) {
  const int16x4_t shorts = vmovn_s32((int32x4_t)x);
  const int8x8_t bytes = vmovn_s16(vcombine_s16(shorts, shorts));
  memcpy(to, &bytes, LANES);
}

INLINE void dot_pairs(ivec *sums, ivec x, const ivec *w, int vectors, int fused) {
  UNROLLED for (int v = 0; v < vectors; v++) {
    const int16x8_t a = (int16x8_t)x, b = (int16x8_t)w[v];
    sums[v] += (ivec)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
  }
}

INLINE ivec dot_quads(ivec sum, ivec x, ivec w) {
  __asm__ volatile(".arch armv8.2-a+dotprod\nsdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(w));
  return sum;
}
