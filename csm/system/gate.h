/* A lock that many threads share, or one closes. Whoever waits to close it holds newcomers back. */
#ifndef CSM_GATE_H
#define CSM_GATE_H

#include <pthread.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#ifdef PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
typedef struct {
  pthread_rwlock_t lock;
} csm_gate;
#define CSM_OPEN_GATE {PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP}

static inline void csm_enter_gate(csm_gate* gate) { pthread_rwlock_rdlock(&gate->lock); }

static inline bool csm_close_gate(csm_gate* gate, int seconds) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += seconds;
  return pthread_rwlock_timedwrlock(&gate->lock, &deadline) == 0;
}
#else /* macOS has no timed wait for this lock, and musl none that holds newcomers back */
typedef struct {
  pthread_rwlock_t lock;
  _Atomic int closers;
} csm_gate;
#define CSM_OPEN_GATE {PTHREAD_RWLOCK_INITIALIZER, 0}

static inline void csm_enter_gate(csm_gate* gate) {
  while (gate->closers) usleep(100);
  pthread_rwlock_rdlock(&gate->lock);
}

static inline bool csm_close_gate(csm_gate* gate, int seconds) {
  struct timespec start, now;
  bool is_closed;
  clock_gettime(CLOCK_MONOTONIC, &start);
  gate->closers++;
  while (!(is_closed = pthread_rwlock_trywrlock(&gate->lock) == 0)) {
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (now.tv_sec - start.tv_sec - (now.tv_nsec < start.tv_nsec) >= seconds) break;
    usleep(100);
  }
  gate->closers--;
  return is_closed;
}
#endif

/* After entering it or closing it. */
static inline void csm_leave_gate(csm_gate* gate) { pthread_rwlock_unlock(&gate->lock); }

#endif
