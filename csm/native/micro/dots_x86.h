/* The primitives of integer.h for AVX2 and AVX-512. VNNI's instructions are spelled out, so that the
   same code serves the CPUs with and without them. */
#include <cpuid.h>

#define LOWEST_QUAD 0
#define PAIRS_PAY 1

#if LANES == 16
#define VNNI(name, sum, x, w) __asm__ volatile(name " %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w))

static int has_dot_products(void) { return __builtin_cpu_supports("avx512vnni"); }
INLINE ivec widen_pairs(const char *bytes) { return (ivec)_mm512_cvtepi8_epi16(_mm256_loadu_si256((void *)bytes)); }
INLINE void store_shorts(char *to, ivec x) { _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16((__m512i)x)); }
INLINE void store_bytes(char *to, ivec x) { _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)x)); }
#else
#define VNNI(name, sum, x, w) __asm__ volatile("%{vex%} " name " %2, %1, %0" : "+x"(sum) : "x"(x), "x"(w))

static int has_dot_products(void) {
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 4 & 1;
}

INLINE ivec widen_pairs(const char *bytes) { return (ivec)_mm256_cvtepi8_epi16(_mm_loadu_si128((void *)bytes)); }

INLINE __m128i low_bits(ivec x, int mask) {
  const __m256i kept = (__m256i)(x & mask);
  return _mm_packus_epi32(_mm256_castsi256_si128(kept), _mm256_extracti128_si256(kept, 1));
}

INLINE void store_shorts(char *to, ivec x) { _mm_storeu_si128((void *)to, low_bits(x, 0xffff)); }

INLINE void store_bytes(char *to, ivec x) {
  _mm_storel_epi64((void *)to, _mm_packus_epi16(low_bits(x, 0xff), _mm_setzero_si128()));
}
#endif

/* With its products before its sums, a row leaves fewer sums in the multipliers' way. */
INLINE void dot_pairs(ivec *sums, ivec x, const ivec *w, int vectors, int fused) {
  ivec pairs[PANEL_VECTORS];
  UNROLLED for (int v = 0; v < vectors; v++) {
    if (fused) VNNI("vpdpwssd", sums[v], x, w[v]);
    else __asm__ volatile("vpmaddwd %2, %1, %0" : "=v"(pairs[v]) : "v"(x), "v"(w[v]));
  }
  UNROLLED for (int v = 0; v < vectors && !fused; v++) {
    __asm__ volatile("vpaddd %1, %0, %0" : "+v"(sums[v]) : "v"(pairs[v]));
  }
}

INLINE ivec dot_quads(ivec sum, ivec x, ivec w) {
  VNNI("vpdpbusd", sum, x, w);
  return sum;
}
