/* The functions of elementary.h that come from e^x, for doubles. */

INLINE dvec double_power_of_two(lvec exponent) { return (dvec)((exponent + 1023) << 52); }

/* Writes e^x as 2^n * (1 + result), by Taylor's series. */
INLINE dvec split_double_exponential(dvec x, dvec *n) {
  const double rounder = 0x1.8p52, ln2_high = 0x1.62e42ffp-1, ln2_low = -0x1.718432a1b0e26p-35;
  *n = (x * 1.4426950408889634 + rounder) - rounder;
  const dvec r = (x - *n * ln2_high) - *n * ln2_low;
  double factorial = 6227020800; /* of 13 */
  dvec sum = splat_double(1 / factorial);
  UNROLLED for (int power = 13; power > 2; power--) sum = sum * r + 1 / (factorial /= power);
  return r + r * r * sum;
}

INLINE lvec nearest_integers(dvec x) { return (lvec)(x + 0x1.8p52) - (lvec)splat_double(0x1.8p52); }

INLINE dvec doubles_between(dvec x, double lowest, double highest) {
  return doubles_at_most(doubles_at_least(x, splat_double(lowest)), splat_double(highest));
}

INLINE dvec double_exponential(dvec x) {
  dvec n;
  const dvec fraction = split_double_exponential(doubles_between(x, -746, 710), &n);
  const lvec half = nearest_integers(n * 0.5);
  return (fraction + 1) * double_power_of_two(half) * double_power_of_two(nearest_integers(n) - half);
}

/* Beyond 40 either way, the callers' results no longer change. */
INLINE dvec double_exponential_minus_one(dvec x) {
  dvec n;
  const dvec fraction = split_double_exponential(doubles_between(x, -40, 40), &n);
  const dvec scale = double_power_of_two(nearest_integers(n));
  return fraction * scale + (scale - 1);
}

INLINE dvec double_hyperbolic_tangent(dvec x) {
  const dvec grown = double_exponential_minus_one(2 * (dvec)((lvec)x & INT64_MAX));
  return (dvec)((lvec)(grown / (grown + 2)) | ((lvec)x & INT64_MIN));
}
