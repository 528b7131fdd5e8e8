/* The microkernels of one instruction set. They see pointers and sizes, and allocate nothing.
   Sizes and strides count elements. */
#ifndef CSM_MICROKERNELS_H
#define CSM_MICROKERNELS_H

#include <stddef.h>

typedef enum { CSM_FLOAT32, CSM_FLOAT16, CSM_BFLOAT16, CSM_INT8, CSM_FLOAT64 } csm_format;

typedef enum { CSM_ADD = 1, CSM_MULTIPLY, CSM_ADD_RESIDUAL } csm_epilogue_step;

/* Applied to sums while they are in registers: the steps in turn, and then a clamp. */
typedef struct {
  unsigned steps; /* two bits each, from the lowest up */
  /* A row for each step but the residual's, which may be read a vector past its end. */
  const float *terms;
  ptrdiff_t term_step;
  const float *residual; /* laid out like the output, or NULL */
  float lowest, highest;
} csm_epilogue;

/* out[rows, width] = left[rows, taps * depth] * panel[taps * depth, width], for one panel. */
typedef struct {
  ptrdiff_t rows, width, taps, depth;
  /* With a table, tap t of row r starts at table[r * left_stride + t] + table_offset.
     Without one there is one tap, which starts at left + r * left_stride. */
  const float *left, **table;
  ptrdiff_t left_stride, table_offset;
  /* Rows of the panel are readable up to a whole number of vectors. */
  const float *panel;
  ptrdiff_t panel_stride;
  float *out;
  ptrdiff_t out_stride;
  int resume;                   /* add to the sums that `out` holds */
  const csm_epilogue *epilogue; /* NULL while more of the depth is to come */
  const float *upcoming;        /* weights to fetch meanwhile */
  ptrdiff_t upcoming_size;
} csm_product;

/* What a lane multiplies at each step. The left operand is int16 but for quads. */
typedef enum {
  CSM_PAIRS,        /* two int16 weights */
  CSM_FUSED_PAIRS,  /* the same, with an instruction that also adds */
  CSM_NARROW_PAIRS, /* two int8 weights, widened as they are loaded */
  CSM_QUADS,        /* four int8 weights, by four bytes */
} csm_packing;

static inline int csm_per_word(csm_packing packing) { return packing == CSM_QUADS ? 4 : 2; }
static inline int csm_step_bytes(csm_packing packing) { return packing == CSM_NARROW_PAIRS ? 2 : 4; }

/* A tap's `depth` is cut into blocks of `length`, a multiple of 16, which each have their own scale.

   A row on the left is `row_words` of four bytes: its integers, and then from `header` on each
   block's scale and the integer that stands for zero. Its first scale is NaN if floats must do it.
   A block of a panel is its columns' scales, their sums, and then the weights step by step.
   If `is_exact`, a tap is one block of whole numbers, and the output is int32. */
typedef struct {
  csm_packing packing;
  ptrdiff_t depth, length, header, row_words;
  int is_exact;
} csm_blocks;

typedef struct {
  int (*has_dot_products)(void);
  int pairs_pay; /* whether they are faster than floats */
  void (*narrow_rows)(float *out, const float *in, ptrdiff_t in_stride, ptrdiff_t rows,
                      const csm_blocks *);
  /* One block, from `count` rows of a panel of floats. Gives whether they were all finite. */
  int (*narrow_weights)(char *out, const float *panel, ptrdiff_t width, ptrdiff_t count,
                        const csm_blocks *);
  /* Over the whole depth. */
  void (*multiply)(const csm_product *, const csm_blocks *);
} csm_integer_kernels;

typedef enum { CSM_WEIGHTED_SUM, CSM_AVERAGE, CSM_LARGEST } csm_window_kind;

/* A run of output pixels whose windows all keep the same taps inside the image. */
typedef struct {
  csm_window_kind kind;
  ptrdiff_t pixels, channels, tap_rows, tap_columns;
  const float *in; /* the first pixel's first tap */
  ptrdiff_t pixel_step, row_step, column_step;
  const float *weights; /* the first tap's */
  ptrdiff_t weights_row_step;
  float *out;
  csm_epilogue epilogue;
  float floor; /* the least that CSM_LARGEST gives */
  /* For `slide_three`: whether the first and the last column of inputs are padding. */
  int pads_first, pads_last;
} csm_window;

/* Winograd's minimal filtering for a 3x3 filter: a tile of 2x2 outputs needs one product at each of
   16 points. */
typedef struct {
  ptrdiff_t channels;
  float *points; /* point p of channel c is at points[p * point_step + c] */
  ptrdiff_t point_step;
  float *pixels; /* the tile's top left pixel, which may itself be outside the image */
  ptrdiff_t row_step, column_step;
  int top, bottom, left, right; /* the rows and columns of the tile that are inside */
  const csm_epilogue *epilogue;
} csm_winograd;

enum { CSM_LARGEST_RADIX = 31 };

/* Up to a vector's worth of signals, whose length has no larger prime factor than that. A real
   signal's length is even, and its spectrum has length / 2 + 1 points. */
typedef struct {
  ptrdiff_t length, count;
  int is_real, is_inverse;
  const float *in;
  float *out;
  /* From one signal to the next, and from one complex point to the next. Either the points of a
     signal are adjacent, or the signals are. */
  ptrdiff_t in_step, out_step, point_step;
  const float *roots; /* exp(-2 pi i k / length), for k up to length, in pairs */
  float *scratch;     /* four vectors for each point of the spectrum, and for one more */
} csm_fourier;

/* `count` results from up to three operands. Row functions take `count` rows of `length`. */
typedef void (*csm_map)(void *out, const void *const *in, ptrdiff_t count, ptrdiff_t length);

typedef struct {
  const char *name;
  csm_map function;
} csm_named_map;

typedef struct {
  const char *name;
  ptrdiff_t lanes, tile_rows, panel_width;
  void (*multiply)(const csm_product *);
  /* One row, with no table, by the whole depth of a panel of halves or int8. */
  void (*multiply_row_widening)(const csm_product *, csm_format);
  /* Over the whole depth of a panel that lies column by column, `panel_stride` apart. */
  void (*multiply_by_columns)(const csm_product *);
  /* Asks for some rows of a panel's width, as lines to write. They need not exist. */
  void (*claim)(float *out, ptrdiff_t stride, int rows);
  void (*slide)(const csm_window *);
  /* For these, a double counts as two floats everywhere but in `depth`, and epilogues are empty. */
  void (*multiply_doubles)(const csm_product *);
  void (*slide_doubles)(const csm_window *);
  /* A weighted sum three adjacent taps wide, where `pixel_step` is one or two `column_step`s. */
  void (*slide_three)(const csm_window *);
  void (*filter_to_points)(const csm_winograd *);
  void (*image_to_points)(const csm_winograd *);
  void (*points_to_image)(const csm_winograd *);
  /* A bit for each output of a tile, row by row, whose window's magnitudes add up to more than
     `ceiling` or to NaN, or have a quarter of that sum in one value. */
  int (*suspect_windows)(const csm_winograd *, float ceiling);
  /* out[c, r] = in[r, c], for any elements of four bytes */
  void (*transpose)(float *out, ptrdiff_t out_stride, const float *in, ptrdiff_t in_stride,
                    ptrdiff_t rows, ptrdiff_t columns);
  /* out[r, :columns] = in[r, :columns], then zeros up to a whole number of vectors */
  void (*copy_padded)(float *out, const float *in, ptrdiff_t in_stride, ptrdiff_t rows,
                      ptrdiff_t columns);
  void (*fourier)(const csm_fourier *);
  const csm_integer_kernels *integers;
  const csm_named_map *maps; /* ends with a NULL name */
} csm_microkernels;

/* Each gives NULL if the build or the CPU lacks its instruction set. */
const csm_microkernels *csm_avx512(void);
const csm_microkernels *csm_avx2(void);
const csm_microkernels *csm_neon(void);
const csm_microkernels *csm_portable(void);

#endif
