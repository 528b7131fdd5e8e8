/* Matrix products in 16 or 8 bits, one panel of the right-hand matrix at a time. */

/* sum + the dot product of each lane's two int16s or four bytes. A `fused` one, and quads, need a
   CPU that `has_dot_products`. The left bytes stand for numbers from LOWEST_QUAD up. */
INLINE void dot_pairs(ivec *sums, ivec x, const ivec *w, int vectors, int fused);
INLINE ivec dot_quads(ivec sum, ivec x, ivec w);
INLINE ivec widen_pairs(const char *bytes);
/* These keep the low bits of each lane. */
INLINE void store_shorts(char *to, ivec x);
INLINE void store_bytes(char *to, ivec x);
#include DOT_PRODUCTS

typedef int32_t word __attribute__((may_alias));

INLINE void sum_block(ivec (*sums)[PANEL_VECTORS], const float **left, ptrdiff_t first,
                      ptrdiff_t end, const char *weights, lookahead *ahead, csm_packing packing,
                      int rows, int vectors) {
  const int vector_bytes = csm_step_bytes(packing) * LANES;
  EACH_SUM sums[r][v] = (ivec){0};
#pragma GCC unroll 2
  for (ptrdiff_t k = first; k < end; k++, weights += vectors * vector_bytes) {
    __builtin_prefetch(ahead->next, 0, 2);
    ahead->next += ahead->pace;
    ivec w[PANEL_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
      const char *vector = weights + v * vector_bytes;
      w[v] = packing == CSM_NARROW_PAIRS ? widen_pairs(vector) : *(const ivec *)vector;
    }
    UNROLLED for (int r = 0; r < rows; r++) {
      const ivec x = ((const word *)left[r])[k] - (ivec){0};
      if (packing != CSM_QUADS) dot_pairs(sums[r], x, w, vectors, packing == CSM_FUSED_PAIRS);
      else UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = dot_quads(sums[r][v], x, w[v]);
    }
  }
}

INLINE void multiply_integer_tile(const csm_product *job, const csm_blocks *blocks, ptrdiff_t row,
                                  lookahead *ahead, csm_packing packing, int rows, int vectors) {
  const ptrdiff_t width = job->width, stride = job->out_stride, padded = vectors * LANES;
  const ptrdiff_t steps = blocks->length / csm_per_word(packing);
  const char *panel = (const char *)job->panel;
  float *out = job->out + row * stride;
  tile totals, results;
  prefetch_tile(job, row, rows, vectors);
  EACH_SUM totals[r][v] = splat(0);
  for (ptrdiff_t tap = 0; tap < job->taps; tap++) {
    const float *left[TILE_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) left[r] = left_row(job, row + r, tap);
    for (ptrdiff_t first = 0, header = blocks->header; first < job->depth; first += steps, header += 2) {
      const float *scales = (const float *)panel, *column_sums = scales + padded;
      const ptrdiff_t end = least(first + steps, job->depth);
      ivec sums[TILE_ROWS][PANEL_VECTORS];
      panel += 2 * padded * sizeof(float);
      __asm__ volatile("" : "+m"(totals)); /* the registers are for the integers */
      sum_block(sums, left, first, end, panel, ahead, packing, rows, vectors);
      panel += (end - first) * padded * csm_step_bytes(packing);
      __asm__ volatile("" : "+m"(totals));
      if (blocks->is_exact) {
        EACH_SUM {
          const ivec column_sum = __builtin_convertvector(load(column_sums + v * LANES), ivec);
          totals[r][v] = (vec)((ivec)totals[r][v] + sums[r][v] - (int32_t)left[r][header + 1] * column_sum);
        }
        continue;
      }
      EACH_SUM {
        vec sum = __builtin_convertvector(sums[r][v], vec);
        if (packing == CSM_QUADS) sum -= left[r][header + 1] * load(column_sums + v * LANES);
        totals[r][v] += sum * load(scales + v * LANES) * left[r][header];
      }
    }
  }
  __asm__ volatile("" : "+m"(totals));
  EACH_SUM results[r][v] = totals[r][v];
  if (job->epilogue) {
    apply_epilogue(results, job->epilogue, 0, row * stride, stride, width, rows, vectors);
  }
  store_tile(out, results, stride, width, rows, vectors);
}

INLINE void multiply_packed(csm_product job, const csm_blocks blocks, csm_packing packing) {
  job.depth = (blocks.depth + csm_per_word(packing) - 1) / csm_per_word(packing);
  lookahead ahead = lookahead_of(&job);
  for (ptrdiff_t row = 0, rows; row < job.rows; row += rows) {
    rows = next_tile_rows(job.rows - row);
    WITH_SIZES(job.width, rows, multiply_integer_tile, &job, &blocks, row, &ahead, packing)
  }
}

#define DEFINE_MULTIPLY(packing)                                                                      \
  static __attribute__((noinline)) void multiply_##packing(const csm_product *job, const csm_blocks *blocks) { \
    multiply_packed(*job, *blocks, packing);                                                          \
  }
DEFINE_MULTIPLY(CSM_PAIRS)
DEFINE_MULTIPLY(CSM_FUSED_PAIRS)
DEFINE_MULTIPLY(CSM_NARROW_PAIRS)
DEFINE_MULTIPLY(CSM_QUADS)

static void multiply_integers(const csm_product *job, const csm_blocks *blocks) {
  switch (blocks->packing) {
    case CSM_PAIRS: multiply_CSM_PAIRS(job, blocks); break;
    case CSM_FUSED_PAIRS: multiply_CSM_FUSED_PAIRS(job, blocks); break;
    case CSM_NARROW_PAIRS: multiply_CSM_NARROW_PAIRS(job, blocks); break;
    case CSM_QUADS: multiply_CSM_QUADS(job, blocks); break;
  }
}

#include "narrowing.h"

static const csm_integer_kernels INTEGER_KERNELS = {
    .has_dot_products = has_dot_products,
    .pairs_pay = PAIRS_PAY,
    .narrow_rows = narrow_rows,
    .narrow_weights = narrow_weights,
    .multiply = multiply_integers,
};
