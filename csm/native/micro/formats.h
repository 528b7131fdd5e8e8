/* Other formats. A half or an int8 is widened to float32, and a double takes two lanes of a `vec`.
   Each `format` must be a constant where these are inlined. */

typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));

/* To the nearest, and to even. The carry could turn a NaN into something else. */
INLINE vec round_to_bfloat16(vec x) {
  const uvec bits = (uvec)x, carried = bits + 0x7fff + (bits >> 16 & 1);
  return (vec)((uvec)choose(x != x, (vec)(bits | 0x400000), (vec)carried) & 0xffff0000);
}

INLINE vec round_to_float16(vec x) { return from_float16(to_float16(x)); }
INLINE vec from_bfloat16(hvec x) { return (vec)(zero_extended(x) << 16); }

INLINE hvec to_bfloat16(vec x) {
  return __builtin_convertvector((uvec)round_to_bfloat16(x) >> 16, hvec);
}

INLINE vec from_int8(const int8_t *bytes) { return __builtin_convertvector(sign_extended(bytes), vec); }

INLINE dvec splat_double(double x) { return x - (dvec){0}; }

INLINE dvec choose_doubles(lvec condition, dvec then, dvec otherwise) {
  return (dvec)choose((ivec)condition, (vec)then, (vec)otherwise);
}

/* As in vector.h, these two keep a NaN in x. */
INLINE dvec doubles_at_least(dvec x, dvec bound) { return choose_doubles(x < bound, bound, x); }
INLINE dvec doubles_at_most(dvec x, dvec bound) { return choose_doubles(x > bound, bound, x); }

/* The vector that starts `lane` lanes into an array. */
INLINE vec load_as(csm_format format, const void *array, ptrdiff_t lane) {
  const hvec *halves = (const hvec *)((const uint16_t *)array + lane);
  if (format == CSM_FLOAT16) return from_float16(*halves);
  if (format == CSM_BFLOAT16) return from_bfloat16(*halves);
  if (format == CSM_INT8) return from_int8((const int8_t *)array + lane);
  return load((const float *)array + lane);
}

INLINE vec splat_as(csm_format format, double x) {
  return format == CSM_FLOAT64 ? (vec)splat_double(x) : splat(x);
}

INLINE vec add_as(csm_format format, vec x, vec y) {
  return format == CSM_FLOAT64 ? (vec)((dvec)x + (dvec)y) : (vec)(x + y);
}

INLINE vec divide_as(csm_format format, vec x, vec y) {
  return format == CSM_FLOAT64 ? (vec)((dvec)x / (dvec)y) : (vec)(x / y);
}

INLINE vec multiply_add_as(csm_format format, vec sum, vec x, vec y) {
  return format == CSM_FLOAT64 ? (vec)((dvec)sum + (dvec)x * (dvec)y) : (vec)(sum + x * y);
}

INLINE vec larger_number_as(csm_format format, vec x, vec maybe_nan) {
  if (format == CSM_FLOAT64) return (vec)doubles_at_least((dvec)x, (dvec)maybe_nan);
  return larger_number(x, maybe_nan);
}

INLINE vec splat_element(csm_format format, const float *row, ptrdiff_t index) {
  return format == CSM_FLOAT64 ? (vec)splat_double(((const double *)row)[index]) : splat(row[index]);
}

INLINE vec accumulate_element(csm_format format, vec sum, const float *row, ptrdiff_t index, vec y) {
  if (format != CSM_FLOAT64) return accumulate(sum, row[index], y);
  return accumulate_doubles(sum, splat_element(format, row, index), y);
}
