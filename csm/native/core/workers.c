#define _GNU_SOURCE
#include "workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../system/affinity.h"
#include "float_mode.h"

/* Long enough to bridge the steps of a call, and back-to-back calls. */
#define SPIN_NANOSECONDS 200000
#define OWN_CACHE_LINE _Alignas(128)

/* Some consecutive tasks, in one word so that both ends change at once. */
typedef uint64_t range;
static range range_of(ptrdiff_t first, ptrdiff_t end) { return (range)end << 32 | first; }
static ptrdiff_t first_of(range tasks) { return (uint32_t)tasks; }
static ptrdiff_t end_of(range tasks) { return tasks >> 32; }

/* A thread starts on its own range of tasks, so that from one step to the next it meets the same
   data in its cache. It then takes over the later half of what another has left. */
typedef struct {
  OWN_CACHE_LINE _Atomic range left;
  csm_workers *team;
  pthread_t thread;
} member;

struct csm_workers {
  int threads, started;
  unsigned forks_seen;
  csm_cpus cpus;
  pthread_mutex_t mutex;
  pthread_cond_t wake;
  OWN_CACHE_LINE atomic_int taken;
  OWN_CACHE_LINE atomic_ulong round; /* odd while a job is open */
  csm_task task;
  void *job;
  atomic_int stopping, sleepers;
  OWN_CACHE_LINE atomic_int inside;
  member members[];
};

static unsigned forks;
static pthread_once_t watching_forks = PTHREAD_ONCE_INIT;

static void count_fork(void) { forks++; }
static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

static void relax(void) {
#if defined(__x86_64__)
  _mm_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static long long nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int take_over_half(csm_workers *team, int thread) {
  for (int turn = 1; turn < team->threads; turn++) {
    member *other = &team->members[(thread + turn) % team->threads];
    for (range tasks = atomic_load(&other->left); first_of(tasks) < end_of(tasks);) {
      const ptrdiff_t middle = (first_of(tasks) + end_of(tasks)) / 2;
      if (atomic_compare_exchange_weak(&other->left, &tasks, range_of(first_of(tasks), middle))) {
        atomic_store(&team->members[thread].left, range_of(middle, end_of(tasks)));
        return 1;
      }
    }
  }
  return 0;
}

static void work(csm_workers *team, int thread) {
  ptrdiff_t following = -1;
  do {
    range tasks;
    while (tasks = atomic_fetch_add(&team->members[thread].left, 1), first_of(tasks) < end_of(tasks)) {
      team->task(team->job, first_of(tasks), thread, first_of(tasks) == following);
      following = first_of(tasks) + 1;
    }
  } while (take_over_half(team, thread));
}

static unsigned long await_round(csm_workers *team, unsigned long seen) {
  const long long deadline = nanoseconds() + SPIN_NANOSECONDS;
  for (unsigned spins = 1; atomic_load(&team->round) == seen; spins++) {
    relax();
    if (spins % 256) continue;
    sched_yield();
    if (nanoseconds() < deadline) continue;
    pthread_mutex_lock(&team->mutex);
    atomic_fetch_add(&team->sleepers, 1);
    while (atomic_load(&team->round) == seen) pthread_cond_wait(&team->wake, &team->mutex);
    atomic_fetch_sub(&team->sleepers, 1);
    pthread_mutex_unlock(&team->mutex);
  }
  return atomic_load(&team->round);
}

static void *serve(void *argument) {
  member *self = argument;
  csm_workers *team = self->team;
  csm_standard_floats(CSM_FLUSH_DENORMALS);
  for (unsigned long round = 0; !atomic_load(&team->stopping);) {
    round = await_round(team, round);
    if (round % 2 == 0) continue;
    __builtin_prefetch(&self->left, 1); /* so that the misses overlap */
    __builtin_prefetch(__atomic_load_n(&team->job, __ATOMIC_RELAXED));
    /* The caller waits only for those inside, so a thread that comes late delays nobody. */
    atomic_fetch_add(&team->inside, 1);
    if (atomic_load(&team->round) == round) work(team, (int)(self - team->members));
    atomic_fetch_sub(&team->inside, 1);
  }
  return NULL;
}

static void advance_round(csm_workers *team, int by) {
  atomic_fetch_add(&team->round, by);
  if (atomic_load(&team->sleepers)) {
    pthread_mutex_lock(&team->mutex);
    pthread_cond_broadcast(&team->wake);
    pthread_mutex_unlock(&team->mutex);
  }
}

/* Also how a forked child disowns the threads, which it did not inherit. */
static void reset(csm_workers *team, pid_t owner) {
  csm_choose_cpus(&team->cpus, owner, team->threads);
  pthread_mutex_init(&team->mutex, NULL);
  pthread_cond_init(&team->wake, NULL);
  team->started = 1;
  atomic_store(&team->round, 0);
  atomic_store(&team->sleepers, 0);
  atomic_store(&team->inside, 0);
  team->forks_seen = forks;
}

static void start_threads(csm_workers *team) {
  sigset_t all, previous; /* signals are the host's business */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  for (; team->started < team->threads; team->started++) {
    member *next = &team->members[team->started];
    next->team = team;
    if (pthread_create(&next->thread, NULL, serve, next)) break;
    csm_move_to_cpus(next->thread, &team->cpus);
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* `taken` records the fork in which it was taken, since a child inherits it without its holder. */
static int take(csm_workers *team) {
  const int mine = (int)forks + 1;
  if (atomic_exchange(&team->taken, mine) == mine) return 0;
  if (team->forks_seen != forks) reset(team, getpid());
  if (team->started < team->threads) start_threads(team);
  return 1;
}

csm_workers *csm_workers_new(int threads) {
  const size_t size = sizeof(csm_workers) + threads * sizeof(member);
  csm_workers *team = aligned_alloc(_Alignof(csm_workers), size);
  if (!team) return NULL;
  pthread_once(&watching_forks, watch_forks);
  memset(team, 0, size);
  team->threads = threads;
  reset(team, 0);
  return team;
}

void csm_workers_free(csm_workers *team) {
  if (team && team->forks_seen == forks) {
    atomic_store(&team->stopping, 1);
    advance_round(team, 2);
    for (int i = 1; i < team->started; i++) pthread_join(team->members[i].thread, NULL);
  }
  free(team);
}

void csm_workers_run(csm_workers *team, csm_task task, void *job, ptrdiff_t tasks) {
  if (tasks < 2 || tasks > INT32_MAX || team->threads < 2 || !take(team)) {
    for (ptrdiff_t index = 0; index < tasks; index++) task(job, index, 0, index > 0);
    return;
  }
  team->task = task;
  team->job = job;
  for (int i = 0; i < team->threads; i++) {
    const range share = range_of(tasks * i / team->threads, tasks * (i + 1) / team->threads);
    atomic_store_explicit(&team->members[i].left, share, memory_order_relaxed);
  }
  advance_round(team, 1);
  work(team, 0);
  atomic_fetch_add(&team->round, 1);
  for (unsigned spins = 1; atomic_load(&team->inside); spins++) {
    if (spins % 1024) relax();
    else sched_yield();
  }
  atomic_store(&team->taken, 0);
}
