/* A host may round otherwise, or trap. csm computes in the standard mode, and then gives the host
   back its own, with no flag raised. */
#ifndef CSM_FLOAT_MODE_H
#define CSM_FLOAT_MODE_H

/* `csm_standard_floats` gives the mode to restore. Kernels flush denormals, as TensorFlow does. */
enum { CSM_KEEP_DENORMALS, CSM_FLUSH_DENORMALS };

#if defined(__x86_64__)
#include <xmmintrin.h>

typedef struct {
  unsigned sse;
  unsigned short x87;
} csm_float_mode;

enum { CSM_STANDARD_SSE = 0x1f80, CSM_SSE_FLUSHES = 0x8040, CSM_STANDARD_X87 = 0x37f };

/* A flag that is left raised would trap as soon as it is unmasked. */
static inline void csm_set_x87(unsigned short mode) { __asm__ volatile("fnclex; fldcw %0" : : "m"(mode)); }

static inline csm_float_mode csm_standard_floats(int flushes) {
  csm_float_mode host = {_mm_getcsr()};
  __asm__ volatile("fnstcw %0" : "=m"(host.x87));
  _mm_setcsr(CSM_STANDARD_SSE | (host.sse & 0x3f) | (flushes ? CSM_SSE_FLUSHES : 0));
  if (host.x87 != CSM_STANDARD_X87) csm_set_x87(CSM_STANDARD_X87);
  return host;
}

static inline void csm_restore_floats(csm_float_mode host) {
  _mm_setcsr(host.sse);
  if (host.x87 != CSM_STANDARD_X87) csm_set_x87(host.x87);
}
#elif defined(__aarch64__)
typedef struct {
  unsigned long fpcr;
} csm_float_mode;

static inline void csm_restore_floats(csm_float_mode host) {
  __asm__ volatile("msr fpcr, %0" : : "r"(host.fpcr));
}

static inline csm_float_mode csm_standard_floats(int flushes) {
  csm_float_mode host;
  __asm__ volatile("mrs %0, fpcr" : "=r"(host.fpcr));
  csm_restore_floats((csm_float_mode){flushes ? 1ul << 24 : 0});
  return host;
}
#else
#include <fenv.h>

typedef fenv_t csm_float_mode;

static inline void csm_restore_floats(csm_float_mode host) { fesetenv(&host); }

static inline csm_float_mode csm_standard_floats(int flushes) {
  csm_float_mode host;
  fegetenv(&host);
  fesetenv(FE_DFL_ENV);
  return host;
}
#endif

#endif
