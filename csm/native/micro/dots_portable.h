/* The primitives of integer.h for any little-endian CPU. */

#define LOWEST_QUAD 0
#define PAIRS_PAY 1

static int has_dot_products(void) { return 1; }

INLINE ivec widen_pairs(const char *bytes) {
  ivec pairs = {0};
  UNROLLED for (int lane = 0; lane < LANES; lane++, bytes += 2) {
    pairs[lane] = (uint16_t)(int8_t)bytes[0] | (uint32_t)(int8_t)bytes[1] << 16;
  }
  return pairs;
}

INLINE void store_shorts(char *to, ivec x) {
  UNROLLED for (int lane = 0; lane < LANES; lane++) memcpy(to + 2 * lane, &(int16_t){x[lane]}, 2);
}

INLINE void store_bytes(char *to, ivec x) {
  UNROLLED for (int lane = 0; lane < LANES; lane++) to[lane] = x[lane];
}

INLINE void dot_pairs(ivec *sums, ivec x, const ivec *w, int vectors, int fused) {
  UNROLLED for (int v = 0; v < vectors; v++) {
    sums[v] += (x << 16 >> 16) * (w[v] << 16 >> 16) + (x >> 16) * (w[v] >> 16);
  }
}

INLINE ivec dot_quads(ivec sum, ivec x, ivec w) {
  UNROLLED for (int bit = 0; bit < 32; bit += 8) sum += (x >> bit & 255) * (w << (24 - bit) >> 24);
  return sum;
}
