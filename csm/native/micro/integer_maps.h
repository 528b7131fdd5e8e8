/* The maps of integers, and casts. Arithmetic wraps around, and no function fails on a value. */

typedef uint16_t uint16;
typedef uint32_t uint32;
typedef uint64_t uint64;

/* A width, its signed and unsigned types, and a type in which their quotients truncate exactly. */
#define WIDTHS(X, ...)                          \
  X(__VA_ARGS__, 8, int8, uint8, float, float)      \
  X(__VA_ARGS__, 16, int16, uint16, float, float)   \
  X(__VA_ARGS__, 32, int32, uint32, double, double) \
  X(__VA_ARGS__, 64, int64, uint64, int64, uint64)

/* Those that do the same to signed and unsigned bits. Shifts are XLA's: the count is unsigned. */
#define SIGN_BLIND(X, bits, S, U, ...)                                  \
  X(add, 2, U, U, x + y, S)                                             \
  X(subtract, 2, U, U, x - y, S)                                        \
  X(multiply, 2, U, U, 1u * x * y, S)                                   \
  X(negate, 1, U, U, -x, S)                                             \
  X(bitwise_and, 2, U, U, x & y, S)                                     \
  X(bitwise_or, 2, U, U, x | y, S)                                      \
  X(bitwise_xor, 2, U, U, x ^ y, S)                                     \
  X(invert, 1, U, U, ~x, S)                                             \
  X(same_bits, 1, U, U, x, S)                                           \
  X(shift_left, 2, U, U, (x << (y & (bits - 1))) & -(U)(y < bits), S)          \
  X(shift_right_logical, 2, U, U, (x >> (y & (bits - 1))) & -(U)(y < bits), S) \
  X(shift_right_arithmetic, 2, U, U, (S)x >> (y < bits ? y : bits - 1), S)     \
  X(equal, 2, U, boolean, x == y, S)                                    \
  X(not_equal, 2, U, boolean, x != y, S)                                \
  X(to_boolean, 1, U, boolean, x != 0, S)

/* Towards zero. Division by zero sets all bits. These have no branch, so that loops vectorise. */
#define DEFINE_QUOTIENTS(_, bits, S, U, SignedExact, UnsignedExact)                 \
  INLINE S S##_quotient(S x, S y) {                                                 \
    const S by_zero = -(y == 0), negates = -(y == -1), divisor = (y ^ negates) - negates - by_zero; \
    return (((S)((SignedExact)x / divisor) ^ negates) - negates) | by_zero;         \
  }                                                                                 \
  INLINE U U##_quotient(U x, U y) {                                                 \
    const U by_zero = -(y == 0);                                                    \
    return (U)((UnsignedExact)x / (U)(y - by_zero)) | by_zero;                      \
  }                                                                                 \
  INLINE S S##_floor(S x, S y) {                                                    \
    const S quotient = S##_quotient(x, y), rest = x - quotient * y;                 \
    return quotient - ((rest != 0) & ((rest ^ y) < 0));                             \
  }
WIDTHS(DEFINE_QUOTIENTS, _)

#define SIGN_AWARE_OF(X, T)                    \
  X(maximum, 2, T, T, x > y ? x : y)           \
  X(minimum, 2, T, T, x < y ? x : y)           \
  X(quotient, 2, T, T, T##_quotient(x, y))     \
  X(to_float32, 1, T, float32, x)              \
  X(to_float64, 1, T, float64, x)              \
  ORDERINGS(X, T)

#define SIGN_AWARE(X, bits, S, U, ...) \
  SIGN_AWARE_OF(X, S) SIGN_AWARE_OF(X, U) X(floor_divide, 2, S, S, S##_floor(x, y))

/* Each serves the unsigned target too. */
#define RESIZINGS_OF(X, T, value)                                   \
  X(to_int8, 1, T, int8, value, uint8)                              \
  X(to_int16, 1, T, int16, value, uint16)                           \
  X(to_int32, 1, T, int32, value, uint32)                           \
  X(to_int64, 1, T, int64, value, uint64)
#define RESIZINGS(X, bits, S, U, ...) RESIZINGS_OF(X, S, x) RESIZINGS_OF(X, U, x)

/* Out of range, TensorFlow's answer depends on an element's place. This is NumPy's. */
#define FLOAT_CASTS(X, T)                \
  X(to_float32, 1, T, float32, x)        \
  X(to_float64, 1, T, float64, x)        \
  X(to_int8, 1, T, int8, (int32)x)       \
  X(to_uint8, 1, T, uint8, (int32)x)     \
  X(to_int16, 1, T, int16, (int32)x)     \
  X(to_uint16, 1, T, uint16, (int32)x)   \
  X(to_int32, 1, T, int32, x)            \
  X(to_uint32, 1, T, uint32, (int64)x)   \
  X(to_int64, 1, T, int64, x)            \
  X(to_uint64, 1, T, uint64, x)          \
  X(to_boolean, 1, T, boolean, x != 0)

#define TRUTH_MAPS(X)                             \
  X(to_float32, 1, boolean, float32, x != 0)      \
  X(to_float64, 1, boolean, float64, x != 0)      \
  X(and, 2, boolean, boolean, !!x & !!y)          \
  X(or, 2, boolean, boolean, !!x | !!y)           \
  X(not, 1, boolean, boolean, !x)                 \
  X(equal, 2, boolean, boolean, !x == !y)         \
  X(not_equal, 2, boolean, boolean, !x != !y)

#define PLAIN_INTEGER_MAPS(X) \
  WIDTHS(SIGN_AWARE, X) FLOAT_CASTS(X, float32) FLOAT_CASTS(X, float64) TRUTH_MAPS(X)
#define ALL_RESIZINGS(X) WIDTHS(RESIZINGS, X) RESIZINGS_OF(X, boolean, x != 0)

PLAIN_INTEGER_MAPS(DEFINE_SCALAR_MAP)
WIDTHS(SIGN_BLIND, DEFINE_SCALAR_MAP)
ALL_RESIZINGS(DEFINE_SCALAR_MAP)

/* By one positive number, of which the second operand is full. The reciprocal is a little too large,
   so that a multiple reaches its quotient, but too little for any other number to reach the next. */
#define DEFINE_SCALED_QUOTIENT(name, T, result)                            \
  MAP(name##_##T) {                                                        \
    const T *xs = in[0];                                                   \
    const double reciprocal = (1 + 0x1p-40) / *(const T *)in[1];           \
    T *z = out;                                                            \
    INDEPENDENT for (ptrdiff_t i = 0; i < count; i++) {                    \
      __attribute__((unused)) const T x = xs[i], sign = x >> 31;           \
      z[i] = result;                                                       \
    }                                                                      \
  }
#define SCALED_QUOTIENTS(X)                            \
  X(quotient_by_scalar, int32, (int32)(x * reciprocal))   \
  X(quotient_by_scalar, uint32, (uint32)(x * reciprocal)) \
  X(floor_divide_by_scalar, int32, (int32)((x ^ sign) * reciprocal) ^ sign)
SCALED_QUOTIENTS(DEFINE_SCALED_QUOTIENT)

#define DEFINE_SELECTION(_, bits, S, U, ...)            \
  MAP(select_##U) {                                     \
    const boolean *conditions = in[0];                  \
    const U *xs = in[1], *ys = in[2];                   \
    U *z = out;                                         \
    INDEPENDENT for (ptrdiff_t i = 0; i < count; i++) { \
      const U x = xs[i], y = ys[i];                     \
      z[i] = conditions[i] ? x : y;                     \
    }                                                   \
  }
WIDTHS(DEFINE_SELECTION, _)

#define INTEGER_REDUCTIONS_OF(X, T) \
  X(T, add, x + y) X(T, maximum, x > y ? x : y) X(T, minimum, x < y ? x : y)
#define INTEGER_REDUCTIONS(X) INTEGER_REDUCTIONS_OF(X, int32) INTEGER_REDUCTIONS_OF(X, int64)

/* As for floats. There is at least one term. */
#define DEFINE_INTEGER_REDUCTION(T, name, result)                 \
  MAP(name##_rows_##T) {                                          \
    for (ptrdiff_t row = 0; row < count; row++) {                 \
      const T *terms = (const T *)in[0] + row * length;           \
      T x = terms[0];                                             \
      for (ptrdiff_t i = 1; i < length; i++) {                    \
        const T y = terms[i];                                     \
        x = result;                                               \
      }                                                           \
      ((T *)out)[row] = x;                                        \
    }                                                             \
  }                                                               \
  MAP(name##_columns_##T) {                                       \
    T *z = memcpy(out, in[0], length * sizeof(T));                \
    for (ptrdiff_t row = 1; row < count; row++) {                 \
      const T *terms = in[row];                                   \
      INDEPENDENT for (ptrdiff_t i = 0; i < length; i++) {        \
        const T x = z[i], y = terms[i];                           \
        z[i] = result;                                            \
      }                                                           \
    }                                                             \
  }
INTEGER_REDUCTIONS(DEFINE_INTEGER_REDUCTION)

#define ALIAS(name, function) {#name, function},
#define SIGN_BLIND_ENTRIES(name, arity, U, Out, result, S) \
  ENTRY(name##_##U) ALIAS(name##_##S, name##_##U)
#define RESIZING_ENTRIES(name, arity, T, Out, result, U) \
  ENTRY(name##_##T) ALIAS(to_##U##_##T, name##_##T)
#define QUOTIENT_ENTRY(name, T, ...) ENTRY(name##_##T)
#define SELECTION_ENTRIES(_, bits, S, U, ...) ENTRY(select_##U) ALIAS(select_##S, select_##U)

#define INTEGER_ENTRIES                                                                \
  PLAIN_INTEGER_MAPS(SCALAR_ENTRY) WIDTHS(SIGN_BLIND, SIGN_BLIND_ENTRIES)              \
  ALL_RESIZINGS(RESIZING_ENTRIES) WIDTHS(SELECTION_ENTRIES, _)                         \
  SCALED_QUOTIENTS(QUOTIENT_ENTRY)                                                     \
  INTEGER_REDUCTIONS(REDUCTION_ENTRIES) ALIAS(select_boolean, select_uint8)            \
  ALIAS(select_float32, select_uint32) ALIAS(select_float64, select_uint64)            \
  ALIAS(same_bits_float32, same_bits_uint32) ALIAS(same_bits_float64, same_bits_uint64)
