#include "crc32c.h"

#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#define HARDWARE __attribute__((target("sse4.2")))
#define STEP_BYTE _mm_crc32_u8
#define STEP_WORD _mm_crc32_u64
#define CPU_HAS_CRC __builtin_cpu_supports("sse4.2")
#elif defined(__aarch64__)
#include "../../system/arm_features.h"
#define CPU_HAS_CRC CSM_ARM_HAS_CRC
#ifdef __clang__
#define HARDWARE __attribute__((target("crc")))
#define STEP_BYTE __builtin_arm_crc32cb
#define STEP_WORD __builtin_arm_crc32cd
#else
#include <arm_acle.h>
#define HARDWARE __attribute__((target("+crc")))
#define STEP_BYTE __crc32cb
#define STEP_WORD __crc32cd
#endif
#endif

/* Polynomials are bit-reversed: the top bit is the constant term. */
#define POLYNOMIAL 0x82f63b78u
#define X_TO_THE_8 0x00800000u

/* after_zeros[k][b] is the remainder of the byte b followed by k zero bytes. */
static uint32_t after_zeros[8][256];
/* Multiplying by skip[k] carries a remainder past 2^k zero bytes. */
static uint32_t skip[64];
static uint32_t (*chosen)(uint32_t, const void *, size_t) = csm_crc32c_portable;

static inline uint32_t times_x(uint32_t value) {
    return (value >> 1) ^ (POLYNOMIAL & -(value & 1));
}

static uint32_t multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (; a; a <<= 1, b = times_x(b))
        product ^= b & -(a >> 31);
    return product;
}

static inline uint64_t load_word(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

uint32_t csm_crc32c_portable(uint32_t crc, const void *data, size_t size) {
    const uint8_t *bytes = data;
    uint32_t state = ~crc;
    for (; size >= 8; size -= 8, bytes += 8) {
        uint64_t word = load_word(bytes) ^ state;
        state = 0;
#pragma GCC unroll 8
        for (int k = 0; k < 8; k++)
            state ^= after_zeros[7 - k][(word >> 8 * k) & 0xff];
    }
    for (; size; size--)
        state = (state >> 8) ^ after_zeros[0][(state ^ *bytes++) & 0xff];
    return ~state;
}

#ifdef HARDWARE
HARDWARE static uint32_t crc32c_hardware(uint32_t crc, const void *data, size_t size) {
    const uint8_t *bytes = data;
    uint64_t state = (uint32_t)~crc;
    /* The instruction takes three cycles but can start on each, so three lanes run side by side.
       Below 512 bytes a lane, joining them costs more than it saves. */
    for (int order = 16; order >= 9; order--) {
        size_t lane = (size_t)1 << order;
        for (; size >= 3 * lane; size -= 3 * lane, bytes += 3 * lane) {
            uint64_t second = 0, third = 0;
            for (size_t at = 0; at < lane; at += 8) {
                state = STEP_WORD(state, load_word(bytes + at));
                second = STEP_WORD(second, load_word(bytes + lane + at));
                third = STEP_WORD(third, load_word(bytes + 2 * lane + at));
            }
            state = multiply(skip[order], multiply(skip[order], state) ^ second) ^ third;
        }
    }
    for (; size >= 8; size -= 8, bytes += 8)
        state = STEP_WORD(state, load_word(bytes));
    for (; size; size--)
        state = STEP_BYTE(state, *bytes++);
    return ~(uint32_t)state;
}
#endif

#ifdef __x86_64__
#define FOLDED_BYTES 128

/* Multiplying the halves of 16 bytes by these carries them FOLDED_BYTES further on. */
static uint32_t fold_low, fold_high;

static uint32_t x_to_the(int power) {
    uint32_t value = 0x80000000u;
    while (power--)
        value = times_x(value);
    return value;
}

/* The carry-less multiplier is a separate unit, about as fast as the CRC one. So while four lanes
   of CRC instructions take the first half of a block, it folds the second into FOLDED_BYTES bytes
   that have the same remainder. */
__attribute__((target("sse4.2,avx2,pclmul,vpclmulqdq")))
static uint32_t crc32c_both_units(uint32_t crc, const void *data, size_t size) {
    const uint8_t *bytes = data;
    const __m256i factors = _mm256_set_epi64x(fold_high, fold_low, fold_high, fold_low);
    for (int order = 15; order >= 11; order--) {
        size_t lane = (size_t)1 << order;
        for (; size >= 8 * lane; size -= 8 * lane, bytes += 8 * lane) {
            uint64_t states[4] = {(uint32_t)~crc};
            __m256i folded[4] = {{0}};
            const __m256i *vectors = (const __m256i *)(bytes + 4 * lane);
            for (const uint8_t *word = bytes; word < bytes + lane;) {
#pragma GCC unroll 4
                for (int step = 0; step < 4; step++, word += 8) {
                    __m256i low = _mm256_clmulepi64_epi128(folded[step], factors, 0x00);
                    __m256i high = _mm256_clmulepi64_epi128(folded[step], factors, 0x11);
                    folded[step] = low ^ high ^ _mm256_loadu_si256(vectors++);
#pragma GCC unroll 4
                    for (int k = 0; k < 4; k++)
                        states[k] = STEP_WORD(states[k], load_word(word + k * lane));
                }
            }
            const __m256i residue[4] = {folded[0], folded[1], folded[2], folded[3]};
            uint32_t state = multiply(skip[order], states[0]) ^ states[1];
            state = multiply(skip[order], multiply(skip[order], state) ^ states[2]) ^ states[3];
            crc = multiply(skip[order + 2], state) ^ crc32c_hardware(~0u, residue, sizeof residue);
        }
    }
    return crc32c_hardware(crc, bytes, size);
}
#endif

void csm_crc32c_init(void) {
    for (int byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int k = 0; k < 8; k++) {
            for (int bit = 0; bit < 8; bit++)
                remainder = times_x(remainder);
            after_zeros[k][byte] = remainder;
        }
    }
    skip[0] = X_TO_THE_8;
    for (int k = 1; k < 64; k++)
        skip[k] = multiply(skip[k - 1], skip[k - 1]);
#ifdef HARDWARE
    if (CPU_HAS_CRC)
        chosen = crc32c_hardware;
#endif
#ifdef __x86_64__
    fold_low = x_to_the(8 * FOLDED_BYTES + 31);
    fold_high = x_to_the(8 * FOLDED_BYTES - 33);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq"))
        chosen = crc32c_both_units;
#endif
}

uint32_t csm_crc32c(uint32_t crc, const void *data, size_t size) {
    return chosen(crc, data, size);
}

uint32_t csm_crc32c_join(uint32_t first, uint32_t second, uint64_t second_size) {
    for (int k = 0; second_size; k++, second_size >>= 1)
        if (second_size & 1)
            first = multiply(first, skip[k]);
    return first ^ second;
}
