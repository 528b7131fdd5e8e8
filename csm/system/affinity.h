/* The CPUs that threads may run on. Only Linux lets a program choose, given _GNU_SOURCE. */
#ifndef CSM_AFFINITY_H
#define CSM_AFFINITY_H

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#ifdef __linux__
typedef cpu_set_t csm_cpus;

/* A thread would inherit the CPUs of whichever caller first needs it, which may be pinned to one.
   Workers take those of the thread `owner`, and the main thread's too if that leaves them too few. */
static inline void csm_choose_cpus(csm_cpus *cpus, pid_t owner, int threads) {
  cpu_set_t more;
  if (sched_getaffinity(owner, sizeof *cpus, cpus)) CPU_ZERO(cpus);
  if (CPU_COUNT(cpus) < threads && !sched_getaffinity(getpid(), sizeof more, &more)) {
    CPU_OR(cpus, cpus, &more);
  }
}

static inline void csm_move_to_cpus(pthread_t thread, const csm_cpus *cpus) {
  pthread_setaffinity_np(thread, sizeof *cpus, cpus);
}
#else
typedef char csm_cpus;
static inline void csm_choose_cpus(csm_cpus *cpus, pid_t owner, int threads) {}
static inline void csm_move_to_cpus(pthread_t thread, const csm_cpus *cpus) {}
#endif

#endif
