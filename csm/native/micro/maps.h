/* Elementwise and row functions, named FUNCTION_DTYPE after the dtype of their last operand.
   An elementwise output may be the very memory of an operand, but overlaps none in any other way. */

typedef float float32;
typedef double float64;
typedef int8_t int8;
typedef int16_t int16;
typedef int32_t int32;
typedef int64_t int64;
typedef uint8_t uint8, boolean;

#define MAP(name) \
  static void name(void *out, const void *const *in, ptrdiff_t count, ptrdiff_t length)

#define VECTOR_MAPS(X)                                                      \
  X(add, 2, x + y)                                                          \
  X(subtract, 2, x - y)                                                     \
  X(multiply, 2, x * y)                                                     \
  X(divide, 2, x / y)                                                       \
  X(maximum, 2, larger(x, y))                                               \
  X(minimum, 2, smaller(x, y))                                              \
  X(leaky_relu, 2, choose(x > 0, x, x * y))                                 \
  X(negate, 1, -x)                                                          \
  X(abs, 1, magnitude(x))                                                   \
  X(sqrt, 1, square_root(x))                                                \
  X(rsqrt, 1, 1 / square_root(x))                                           \
  X(exp, 1, exponential(x))                                                 \
  X(log, 1, logarithm(x))                                                   \
  X(expm1, 1, whole_exponential_minus_one(x))                               \
  X(log1p, 1, logarithm_of_one_plus(x))                                     \
  X(sin, 1, turned_sine(x, 0))                                              \
  X(cos, 1, turned_sine(x, 1))                                              \
  X(angle, 2, angle(x, y))                                                  \
  X(tanh, 1, hyperbolic_tangent(x))                                         \
  X(sigmoid, 1, sigmoid(x))                                                 \
  X(softplus, 1, softplus(x))                                               \
  X(elu, 1, choose(x < 0, exponential_minus_one(at_most(x, splat(0))), x)) \
  X(gelu, 1, gelu(x))                                                       \
  X(gelu_by_tanh, 1, gelu_by_tanh(x))                                       \
  X(silu, 1, x * sigmoid(x))                                                \
  X(round_to_float16, 1, round_to_float16(x))                               \
  X(round_to_bfloat16, 1, round_to_bfloat16(x))                             \
  X(inverse_erf, 2, inverse_error_function(x, y))                           \
  X(erf, 1, error_function(x))                                              \
  X(erfc, 1, complementary_error_function(x))

/* The rest are among the SCALAR_MAPS. */
#define DOUBLE_MAPS(X)                                                   \
  X(add, 2, x + y)                                                       \
  X(subtract, 2, x - y)                                                  \
  X(multiply, 2, x * y)                                                  \
  X(divide, 2, x / y)                                                    \
  X(maximum, 2, choose_doubles(y != y, y, doubles_at_least(x, y)))       \
  X(minimum, 2, choose_doubles(y != y, y, doubles_at_most(x, y)))        \
  X(leaky_relu, 2, choose_doubles(x > 0, x, x * y))                      \
  X(exp, 1, double_exponential(x))                                       \
  X(tanh, 1, double_hyperbolic_tangent(x))                               \
  X(sigmoid, 1, 1 / (1 + double_exponential(-x)))                        \
  X(elu, 1, choose_doubles(x < 0, double_exponential_minus_one(x), x))

#define LANES_OF(T) ((ptrdiff_t)(sizeof(T) / sizeof(float)))
#define FORMAT_OF(T) (LANES_OF(T) == 2 ? CSM_FLOAT64 : CSM_FLOAT32)

#define DEFINE_VECTOR_MAP(T, Vector, name, arity, result)                           \
  INLINE vec name##_vectors_##T(vec first, vec second) {                            \
    __attribute__((unused)) const Vector x = (Vector)first, y = (Vector)second;     \
    return (vec)(result);                                                           \
  }                                                                                 \
  MAP(name##_##T) {                                                                 \
    const float *x = in[0], *y = in[arity - 1];                                     \
    float *z = out;                                                                 \
    ptrdiff_t i = 0;                                                                \
    count *= LANES_OF(T);                                                           \
    _Pragma("GCC unroll 2") for (; i + LANES <= count; i += LANES) {                \
      store(z + i, name##_vectors_##T(load(x + i), load(y + i)));                   \
    }                                                                               \
    if (i < count) {                                                                \
      const ptrdiff_t rest = count - i;                                             \
      store_some(z + i, name##_vectors_##T(load_some(x + i, rest), load_some(y + i, rest)), rest); \
    }                                                                               \
  }
#define DEFINE_FLOAT_MAP(...) DEFINE_VECTOR_MAP(float32, vec, __VA_ARGS__)
#define DEFINE_DOUBLE_MAP(...) DEFINE_VECTOR_MAP(float64, dvec, __VA_ARGS__)
VECTOR_MAPS(DEFINE_FLOAT_MAP)
DOUBLE_MAPS(DEFINE_DOUBLE_MAP)

/* Halves have no other functions: they are widened, and the results are rounded. */
#define HALVES(X) X(float16) X(bfloat16)

#define DEFINE_CONVERSIONS(T)                                                        \
  MAP(widen_##T) {                                                                   \
    const uint16_t *x = in[0];                                                       \
    float *z = out;                                                                  \
    ptrdiff_t i = 0;                                                                 \
    _Pragma("GCC unroll 4") for (; i + LANES <= count; i += LANES) {                 \
      store(z + i, from_##T(*(const hvec *)(x + i)));                                \
    }                                                                                \
    if (i < count) {                                                                 \
      hvec rest = {0};                                                               \
      memcpy(&rest, x + i, (count - i) * sizeof *x);                                 \
      store_some(z + i, from_##T(rest), count - i);                                  \
    }                                                                                \
  }                                                                                  \
  MAP(narrow_to_##T##_float32) {                                                     \
    const float *x = in[0];                                                          \
    uint16_t *z = out;                                                               \
    ptrdiff_t i = 0;                                                                 \
    for (; i + LANES <= count; i += LANES) *(hvec *)(z + i) = to_##T(load(x + i));   \
    if (i < count) {                                                                 \
      const hvec rest = to_##T(load_some(x + i, count - i));                         \
      memcpy(z + i, &rest, (count - i) * sizeof *z);                                 \
    }                                                                                \
  }
HALVES(DEFINE_CONVERSIONS)

#define ORDERINGS(X, T)                \
  X(less, 2, T, boolean, x < y)        \
  X(less_equal, 2, T, boolean, x <= y) \
  X(greater, 2, T, boolean, x > y)     \
  X(greater_equal, 2, T, boolean, x >= y)
#define COMPARISONS(X, T) \
  X(equal, 2, T, boolean, x == y) X(not_equal, 2, T, boolean, x != y) ORDERINGS(X, T)

#define SCALAR_DOUBLE_MAPS(X, T)                                 \
  X(negate, 1, T, T, -x)                                         \
  X(abs, 1, T, T, fabs(x))                                       \
  X(sqrt, 1, T, T, sqrt(x))                                      \
  X(rsqrt, 1, T, T, 1 / sqrt(x))                                 \
  X(log, 1, T, T, log(x))                                        \
  X(softplus, 1, T, T, (x < 0 ? 0 : x) + log1p(exp(-fabs(x))))   \
  X(erf, 1, T, T, erf(x))                                        \
  X(erfc, 1, T, T, erfc(x))                                      \
  X(floor, 1, T, T, floor(x))                                    \
  X(ceil, 1, T, T, ceil(x))                                      \
  X(round, 1, T, T, rint(x))                                     \
  COMPARISONS(X, T)

#define SCALAR_MAPS(X)                         \
  COMPARISONS(X, float32)                      \
  SCALAR_DOUBLE_MAPS(X, float64)               \
  X(floor, 1, float32, float32, floorf(x))     \
  X(ceil, 1, float32, float32, ceilf(x))       \
  X(round, 1, float32, float32, rintf(x))

#define DEFINE_SCALAR_MAP(name, arity, In, Out, result, ...) \
  MAP(name##_##In) {                                      \
    const In *xs = in[0], *ys = in[arity - 1];            \
    Out *z = out;                                         \
    INDEPENDENT for (ptrdiff_t i = 0; i < count; i++) {   \
      __attribute__((unused)) const In x = xs[i], y = ys[i]; \
      z[i] = (Out)(result);                               \
    }                                                     \
  }
SCALAR_MAPS(DEFINE_SCALAR_MAP)

#include "integer_maps.h"

#define REDUCTIONS_OF(X, T) X(T, add, 0) X(T, maximum, -INFINITY) X(T, minimum, INFINITY)
#define REDUCTIONS(X) REDUCTIONS_OF(X, float32) REDUCTIONS_OF(X, float64)

INLINE ivec lane_numbers(void) {
  static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return *(const ivec *)numbers;
}

/* Lane i takes the value of lane i ^ distance. */
INLINE vec swap_lanes(vec x, int distance) {
  vec swapped;
  UNROLLED for (int lane = 0; lane < LANES; lane++) swapped[lane] = x[lane ^ distance];
  return swapped;
}

#define DEFINE_REDUCTION(T, name, identity)                                                     \
  MAP(name##_rows_##T) {                                                                        \
    length *= LANES_OF(T);                                                                      \
    const float *x = in[0];                                                                     \
    for (ptrdiff_t row = 0; row < count; row++, x += length) {                                  \
      const vec none = splat_as(FORMAT_OF(T), identity);                                        \
      vec parts[4] = {none, none, none, none};                                                  \
      ptrdiff_t i = 0;                                                                          \
      for (; i + 4 * LANES <= length; i += 4 * LANES) {                                         \
        UNROLLED for (int p = 0; p < 4; p++) {                                                  \
          parts[p] = name##_vectors_##T(parts[p], load(x + i + p * LANES));                     \
        }                                                                                       \
      }                                                                                         \
      vec all = name##_vectors_##T(name##_vectors_##T(parts[0], parts[1]),                      \
                                    name##_vectors_##T(parts[2], parts[3]));                    \
      for (; i < length; i += LANES) {                                                          \
        const ivec inside = lane_numbers() < (int32_t)(length - i);                             \
        all = name##_vectors_##T(all, choose(inside, load_up_to(x + i, length - i), none));     \
      }                                                                                         \
      UNROLLED for (int step = LANES_OF(T); step < LANES; step *= 2) {                          \
        all = name##_vectors_##T(all, swap_lanes(all, step));                                   \
      }                                                                                         \
      memcpy((T *)out + row, &all, sizeof(T));                                                  \
    }                                                                                           \
  }                                                                                             \
  /* Down the `count` rows that `in` lists, for `length` columns. */                            \
  MAP(name##_columns_##T) {                                                                     \
    length *= LANES_OF(T);                                                                      \
    for (ptrdiff_t column = 0; column < length; column += 4 * LANES) {                          \
      const ptrdiff_t width = length - column;                                                  \
      const vec none = splat_as(FORMAT_OF(T), identity);                                        \
      vec parts[4] = {none, none, none, none};                                                  \
      for (ptrdiff_t row = 0; row < count; row++) {                                             \
        const float *x = (const float *)in[row] + column;                                       \
        UNROLLED for (int p = 0; p < 4; p++) if (p * LANES < width) {                           \
          parts[p] = name##_vectors_##T(parts[p], load_up_to(x + p * LANES, width - p * LANES)); \
        }                                                                                       \
      }                                                                                         \
      UNROLLED for (int p = 0; p < 4; p++) if (p * LANES < width) {                             \
        store_up_to((float *)out + column + p * LANES, parts[p], width - p * LANES);            \
      }                                                                                         \
    }                                                                                           \
  }
REDUCTIONS(DEFINE_REDUCTION)

/* Of count / length rows, a few at a time, whose waits then overlap. A NaN spreads through the sum. */
#define SOFTMAX_ROWS 4

INLINE void softmax_rows(float *z, const float *x, ptrdiff_t length, int rows) {
  const ptrdiff_t whole = length & -LANES, rest = length - whole;
  const ivec inside = lane_numbers() < (int32_t)rest;
  vec last[SOFTMAX_ROWS], top[SOFTMAX_ROWS], sum[SOFTMAX_ROWS];
#define EACH_ROW UNROLLED for (int r = 0; r < rows; r++)
  EACH_ROW top[r] = last[r] = choose(inside, load_some(x + r * length + whole, rest), splat(-INFINITY));
  for (ptrdiff_t i = 0; i < whole; i += LANES) EACH_ROW top[r] = at_least(top[r], load(x + r * length + i));
  UNROLLED for (int step = 1; step < LANES; step *= 2) EACH_ROW top[r] = at_least(top[r], swap_lanes(top[r], step));
  EACH_ROW sum[r] = last[r] = rest ? modest_exponential(last[r] - top[r]) : splat(0);
  for (ptrdiff_t i = 0; i < whole; i += LANES) EACH_ROW {
    const vec power = modest_exponential(load(x + r * length + i) - top[r]);
    store(z + r * length + i, power), sum[r] += power;
  }
  UNROLLED for (int step = 1; step < LANES; step *= 2) EACH_ROW sum[r] += swap_lanes(sum[r], step);
  EACH_ROW sum[r] = 1 / sum[r];
  for (ptrdiff_t i = 0; i < whole; i += LANES) EACH_ROW store(z + r * length + i, load(z + r * length + i) * sum[r]);
  if (rest) EACH_ROW store_some(z + r * length + whole, last[r] * sum[r], rest);
#undef EACH_ROW
}

MAP(softmax_float32) {
  const float *x = in[0];
  float *z = out;
  ptrdiff_t i = 0;
  for (; i + SOFTMAX_ROWS * length <= count; i += SOFTMAX_ROWS * length) softmax_rows(z + i, x + i, length, SOFTMAX_ROWS);
  for (; i < count; i += length) softmax_rows(z + i, x + i, length, 1);
}

/* Each value, repeated to fill its row. */
#define DEFINE_SPREAD(T)                                                                     \
  MAP(spread_##T) {                                                                          \
    T *z = out;                                                                              \
    const ptrdiff_t step = LANES / LANES_OF(T);                                              \
    for (ptrdiff_t row = 0; row < count; row++, z += length) {                               \
      const T value = ((const T *)in[0])[row];                                               \
      const vec values = splat_element(FORMAT_OF(T), in[0], row);                            \
      ptrdiff_t i = 0;                                                                       \
      _Pragma("GCC unroll 4") for (; i + step <= length; i += step) *(vec *)(z + i) = values; \
      for (; i < length; i++) z[i] = value;                                                  \
    }                                                                                        \
  }
DEFINE_SPREAD(float32)
DEFINE_SPREAD(float64)

#define ENTRY(name) {#name, name},
#define VECTOR_ENTRY(name, ...) ENTRY(name##_float32)
#define DOUBLE_ENTRY(name, ...) ENTRY(name##_float64)
#define CONVERSION_ENTRIES(T) ENTRY(widen_##T) ENTRY(narrow_to_##T##_float32)
#define SCALAR_ENTRY(name, arity, In, ...) ENTRY(name##_##In)
#define REDUCTION_ENTRIES(T, name, ...) ENTRY(name##_rows_##T) ENTRY(name##_columns_##T)

static const csm_named_map MAPS[] = {
    VECTOR_MAPS(VECTOR_ENTRY) SCALAR_MAPS(SCALAR_ENTRY) INTEGER_ENTRIES
    DOUBLE_MAPS(DOUBLE_ENTRY) HALVES(CONVERSION_ENTRIES) REDUCTIONS(REDUCTION_ENTRIES)
    ENTRY(softmax_float32) ENTRY(spread_float32) ENTRY(spread_float64){NULL, NULL},
};
