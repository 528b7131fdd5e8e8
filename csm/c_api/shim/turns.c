/* Threads take turns at small eager ops. Such an op is over sooner than a thread that slept on the
 * GIL could be woken, so threads wait here, where nobody has to wake them. A turn is only advice,
 * and lapses if its op is a long one after all: the GIL is the lock. */

#include <time.h>

#include "entry.h"

enum { MOST_SMALL_BYTES = 4096, MOST_WAITS_RUNNING = 2 };
/* In nanoseconds. */
enum { TURN = 2000000, SPIN = 10000, FIRST_NAP = 100000, LONGEST_NAP = 3200000 };

/* When the turn that is under way lapses, or 0. */
static int64_t turn_ends;

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static bool replace(int64_t expected, int64_t ends) {
  return __atomic_compare_exchange_n(&turn_ends, &expected, ends, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}

static bool is_small(const TFE_Op* op) {
  if (!csm_is(op, CSM_KIND_OP) || !op->is_single) return false;
  size_t bytes = 0;
  for (int n = 0; n < csm_input_count(op); n++) bytes += csm_input(op, n)->storage->length;
  return bytes <= MOST_SMALL_BYTES;
}

/* Gives the time at which this thread's turn lapses, or 0 if none came within `patience`. */
static int64_t try_for_turn(int64_t patience) {
  for (int64_t now = nanoseconds(), end = now + patience; now <= end; now = nanoseconds()) {
    const int64_t theirs = __atomic_load_n(&turn_ends, __ATOMIC_RELAXED);
    if (theirs < now && replace(theirs, now + TURN)) return now + TURN;
  }
  return 0;
}

/* Strict alternation would drag the interpreter's memory from core to core, so a thread that keeps
 * having to wait stands back for a while. */
static int64_t take_turn(void) {
  static __thread int waits_running;
  int64_t ours = try_for_turn(0);
  waits_running = ours ? 0 : waits_running + 1;
  long nap = FIRST_NAP;
  if (waits_running > MOST_WAITS_RUNNING) {
    nap = LONGEST_NAP, waits_running = 0;
  } else if (!ours) {
    ours = try_for_turn(SPIN);
  }
  for (; !ours; nap *= nap < LONGEST_NAP ? 2 : 1) {
    nanosleep(&(struct timespec){0, nap}, NULL);
    ours = try_for_turn(SPIN);
  }
  return ours;
}

bool csm_forward_in_turn(csm_function* function, void** arguments, void* result,
                         TF_Status* status) {
  const int64_t ours = is_small(*(TFE_Op**)arguments[0]) ? take_turn() : 0;
  const bool has_run = csm_forward(function, arguments, result, status);
  if (ours) replace(ours, 0);
  return has_run;
}
