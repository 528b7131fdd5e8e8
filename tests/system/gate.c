/* The gate closes on threads that never all leave it at once, and gives up on one that stays. */

#include "../../csm/system/gate.h"

#include <assert.h>

enum { THREADS = 4 };

static csm_gate gate = CSM_OPEN_GATE;
static _Atomic int inside, stopping;

static void* come_and_go(void* unused) {
  while (!stopping) {
    csm_enter_gate(&gate);
    inside++;
    usleep(5000);
    inside--;
    csm_leave_gate(&gate);
  }
  return unused;
}

static void* fail_to_close(void* unused) {
  assert(!csm_close_gate(&gate, 0));
  return unused;
}

int main(void) {
  pthread_t threads[THREADS], closer;
  for (int n = 0; n < THREADS; n++) {
    pthread_create(&threads[n], NULL, come_and_go, NULL);
    usleep(1200);
  }
  for (int round = 0; round < 10; round++) {
    while (!inside) usleep(100);
    assert(csm_close_gate(&gate, 10));
    usleep(2000);
    assert(!inside);
    csm_leave_gate(&gate);
  }
  csm_enter_gate(&gate);
  pthread_create(&closer, NULL, fail_to_close, NULL);
  pthread_join(closer, NULL);
  csm_leave_gate(&gate);
  stopping = 1;
  for (int n = 0; n < THREADS; n++) pthread_join(threads[n], NULL);
  return 0;
}
