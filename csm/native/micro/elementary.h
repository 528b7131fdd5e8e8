/* Elementary functions of vectors, to a few units in the last place.
   The polynomials are minimax fits of the relative error, highest power first. */

#define POLYNOMIAL(x, ...) \
  horner(x, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float))
#define LN2_HIGH 0.693359375f /* few enough bits that its multiples are exact */
#define LN2_LOW -2.12194440e-4f

INLINE vec horner(vec x, const float *coefficients, int count) {
  vec sum = splat(coefficients[0]);
  UNROLLED for (int i = 1; i < count; i++) sum = sum * x + coefficients[i];
  return sum;
}

INLINE vec power_of_two(ivec exponent) { return (vec)((exponent + 127) << 23); }

/* Writes e^x as 2^n * (1 + result). */
INLINE vec split_exponential(vec x, ivec *n) {
  const vec rounder = splat(0x1.8p23f), shifted = x * 1.44269504f + rounder;
  const vec whole = shifted - rounder, r = (x - whole * LN2_HIGH) - whole * LN2_LOW;
  *n = (ivec)shifted - (ivec)rounder;
  return r + r * r * POLYNOMIAL(r, 0.0013901263f, 0.008363162f, 0.041666854f, 0.16666578f, 0.5f);
}

INLINE vec exponential(vec x) {
  ivec n;
  const vec fraction = split_exponential(at_most(at_least(x, splat(-104)), splat(89)), &n);
  /* In two steps, since 2^n alone can overflow where the result does not. */
  return (fraction + 1) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

/* For an exponent whose extremes do not matter: below -88 it gives 0, and above 88 e^88. */
INLINE vec bounded_exponential(vec x) {
  ivec n;
  const vec fraction = split_exponential(at_most(at_least(x, splat(-88)), splat(88)), &n);
  return fraction * power_of_two(n) + power_of_two(n);
}

/* e^x - 1, for x below 88. */
INLINE vec exponential_minus_one(vec x) {
  ivec n;
  const vec fraction = split_exponential(at_least(x, splat(-20)), &n), scale = power_of_two(n);
  return fraction * scale + (scale - 1);
}

INLINE vec logarithm(vec x) {
  /* x = 2^n * m with m near 1, and ln m = 2 artanh((m - 1) / (m + 1)). */
  const ivec n = ((ivec)at_least(x, splat(0)) - (ivec)splat(0.70710678f)) >> 23;
  const vec m = (vec)((ivec)x - (n << 23)), s = (m - 1) / (m + 1);
  const vec whole = __builtin_convertvector(n, vec);
  const vec series = s * POLYNOMIAL(s * s, 2.f / 9, 2.f / 7, 2.f / 5, 2.f / 3, 2);
  const vec special = choose(x == 0, splat(-INFINITY), choose(x > 0, x, splat(NAN)));
  return choose((x > 0) & (x < INFINITY), whole * LN2_HIGH + (whole * LN2_LOW + series), special);
}

INLINE vec whole_exponential_minus_one(vec x) {
  return with_sign_of(magnitude(choose(x < 80, exponential_minus_one(x), exponential(x))), x);
}

INLINE vec logarithm_of_one_plus(vec x) {
  /* The ratio makes up for what the sum rounds away. */
  const vec sum = 1 + x;
  return choose((sum == 1) | (x == INFINITY), x, logarithm(sum) * (x / (sum - 1)));
}

INLINE vec hyperbolic_tangent(vec x) {
  const vec grown = exponential_minus_one(2 * at_most(magnitude(x), splat(10)));
  return with_sign_of(grown / (grown + 2), x);
}

INLINE vec sigmoid(vec x) { return 1 / (1 + bounded_exponential(-x)); }

INLINE vec softplus(vec x) {
  return at_least(x, splat(0)) + logarithm_of_one_plus(exponential(-magnitude(x)));
}

INLINE vec complementary_error_function(vec x) {
  const vec size = magnitude(x), t = 1 / (1 + 0.4f * size);
  const vec scaled = t * POLYNOMIAL(t, 0.041436844f, -0.14122003f, 0.085864134f, 0.08579869f,
                                    0.0812659f, 0.19274437f, 0.2020551f, 0.22641942f, 0.22563563f);
  const vec tail = scaled * bounded_exponential(-size * size);
  return choose(x < 0, 2 - tail, tail);
}

INLINE vec gelu(vec x) { return 0.5f * x * complementary_error_function(x * -0.70710678f); }

/* With (1 + tanh u) / 2 as the sigmoid of 2u. */
INLINE vec gelu_by_tanh(vec x) { return x * sigmoid(x * (1.5957691f + 0.07135481f * x * x)); }

INLINE vec error_function(vec x) {
  const vec near_zero = x * POLYNOMIAL(x * x, -0.00060902233f, 0.0050119385f, -0.026778894f,
                                       0.11282141f, -0.37612525f, 1.1283791f);
  const vec far = with_sign_of(1 - complementary_error_function(magnitude(x)), x);
  return choose(magnitude(x) < 0.9f, near_zero, far);
}
