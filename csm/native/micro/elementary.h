/* Elementary functions of vectors, to a few units in the last place.
   The polynomials are minimax fits of the relative error, highest power first. */

#define POLYNOMIAL(x, ...) \
  polynomial(x, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float))
#define LN2_HIGH 0.693359375f /* few enough bits that its multiples are exact */
#define LN2_LOW -2.12194440e-4f
#define EXPONENT_ROUNDER (0x1.8p23f + 127)

/* The odd and the even powers are summed apart, which halves the wait for the result. */
INLINE vec polynomial(vec x, const float *coefficients, int count) {
  vec sums[2] = {splat(coefficients[0]), splat(coefficients[1])};
  UNROLLED for (int i = 2; i < count; i++) sums[i % 2] = sums[i % 2] * (x * x) + coefficients[i];
  return sums[count % 2] * x + sums[1 - count % 2];
}

INLINE vec power_of_two(ivec exponent) { return (vec)((exponent + 127) << 23); }

/* x, less the nearest multiple n of ln 2. The low bits of `biased` are those of n + 127. */
INLINE vec remainder_by_ln2(vec x, ivec *biased) {
  const vec rounder = splat(EXPONENT_ROUNDER), shifted = x * 1.44269504f + rounder;
  const vec whole = shifted - rounder;
  *biased = (ivec)shifted;
  return (x - whole * LN2_HIGH) - whole * LN2_LOW;
}

#define EXPONENTIAL_SERIES 0.0013901263f, 0.008363162f, 0.041666854f, 0.16666578f, 0.5f

/* Writes e^x as 2^n * (1 + result). */
INLINE vec split_exponential(vec x, ivec *n) {
  const vec r = remainder_by_ln2(x, n);
  *n -= (ivec)splat(EXPONENT_ROUNDER);
  return r + r * r * POLYNOMIAL(r, EXPONENTIAL_SERIES);
}

INLINE vec exponential(vec x) {
  ivec n;
  const vec fraction = split_exponential(at_most(at_least(x, splat(-104)), splat(89)), &n);
  /* In two steps, since 2^n alone can overflow where the result does not. */
  return (fraction + 1) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

/* For x of at most 88. Below -88 it gives 0. */
INLINE vec modest_exponential(vec x) {
  ivec biased;
  const vec r = remainder_by_ln2(at_least(x, splat(-88)), &biased);
  return (vec)(biased << 23) * POLYNOMIAL(r, EXPONENTIAL_SERIES, 1, 1);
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

INLINE vec sigmoid(vec x) { return 1 / (1 + modest_exponential(at_most(-x, splat(88)))); }

INLINE vec softplus(vec x) {
  return at_least(x, splat(0)) + logarithm_of_one_plus(exponential(-magnitude(x)));
}

/* erfc(scale * x), where `square` is that of the scale. */
INLINE vec scaled_error_tail(vec x, float scale, float square) {
  const vec t = 1 / (1 + 0.4f * fabsf(scale) * magnitude(x));
  const vec ratio = POLYNOMIAL(t, 0.041436844f, -0.14122003f, 0.085864134f, 0.08579869f, 0.0812659f,
                               0.19274437f, 0.2020551f, 0.22641942f, 0.22563563f);
  const vec tail = t * modest_exponential(-square * x * x) * ratio;
  return choose(scale < 0 ? x > 0 : x < 0, 2 - tail, tail);
}

INLINE vec complementary_error_function(vec x) { return scaled_error_tail(x, 1, 1); }
INLINE vec gelu(vec x) { return 0.5f * x * scaled_error_tail(x, -0.70710678f, 0.5f); }

/* With (1 + tanh u) / 2 as the sigmoid of 2u. */
INLINE vec gelu_by_tanh(vec x) { return x * sigmoid(x * (1.5957691f + 0.07135481f * x * x)); }

INLINE vec error_function(vec x) {
  const vec near_zero = x * POLYNOMIAL(x * x, -0.00060902233f, 0.0050119385f, -0.026778894f,
                                       0.11282141f, -0.37612525f, 1.1283791f);
  const vec far = with_sign_of(1 - complementary_error_function(magnitude(x)), x);
  return choose(magnitude(x) < 0.9f, near_zero, far);
}

/* `rest` is 1 - x * x, which a caller may know better than x would tell. */
INLINE vec inverse_error_function(vec x, vec rest) {
  const vec depth = -logarithm(rest), root = square_root(depth);
  const vec near = POLYNOMIAL(0.4f * depth - 1, -3.353523e-05f, 3.5450277e-05f, 0.00028452804f, -0.00084538705f,
                              -0.00048470197f, 0.00852908f, -0.019574093f, -0.026108667f, 0.6166007f, 1.5014094f);
  const vec far = POLYNOMIAL(6 / root - 1.66f, -3.249375e-05f, 0.00012340186f, 0.00021048676f, -0.0004663196f,
                             -0.00068102346f, 0.00048424234f, 0.0015342033f, 0.0005096786f, 0.002595053f,
                             0.003465427f, -0.032117564f, 0.95472884f);
  return x * choose(depth < 5, near, root * far);
}
