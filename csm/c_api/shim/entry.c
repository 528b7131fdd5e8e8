/* Take any thread of the host into the interpreter and out again, safely across fork. */

#include "interpreter.h"

#include <pthread.h>

#include "../../system/gate.h"
#include "float_mode.h"

enum { SECONDS_THAT_FORK_WAITS = 10 };

/* Calls enter this and fork closes it, so a child inherits no work half done. */
static csm_gate gate = CSM_OPEN_GATE;
static pthread_once_t starting = PTHREAD_ONCE_INIT;
static pthread_key_t kept_state;
static bool is_started, forked_during_call;

static __thread struct {
  int depth; /* a host's deallocator may call back in */
  bool is_known;
  int fork_handlers;
  bool holds_gate, holds_gil;
  PyGILState_STATE gil;
} self;

/* A Python host arranges its own forks, and holds the GIL, which calls would wait for. */
static bool minds_forks(void) { return !self.depth && (!is_started || csm_python.is_ours); }

static void before_fork(void) {
  if (self.fork_handlers++) return;
  self.holds_gate = self.holds_gil = false;
  if (!minds_forks() || (is_started && csm_python.PyGILState_Check())) return;
  self.holds_gate = csm_close_gate(&gate, SECONDS_THAT_FORK_WAITS);
  self.holds_gil = is_started && csm_python.is_ours;
  if (self.holds_gil) {
    self.gil = csm_python.PyGILState_Ensure();
    csm_python.PyOS_BeforeFork();
  }
}

static void after_fork_in_parent(void) {
  if (--self.fork_handlers) return;
  if (self.holds_gil) {
    csm_python.PyOS_AfterFork_Parent();
    csm_python.PyGILState_Release(self.gil);
  }
  if (self.holds_gate) csm_leave_gate(&gate);
}

static void after_fork_in_child(void) {
  if (--self.fork_handlers) return;
  if (minds_forks() && !self.holds_gate) forked_during_call = true;
  if (!self.depth) gate = (csm_gate)CSM_OPEN_GATE;
  if (self.holds_gil) {
    csm_python.PyOS_AfterFork_Child();
    /* This is now the interpreter's only thread state, which it must never be without. */
    pthread_setspecific(kept_state, NULL);
    csm_python.PyEval_SaveThread();
  }
}

static void drop_state(void* state) {
  if (forked_during_call) return;
  csm_enter_gate(&gate);
  self.depth++;
  csm_python.PyEval_RestoreThread(state);
  csm_python.PyThreadState_Clear(state);
  csm_python.PyThreadState_DeleteCurrent();
  self.depth--;
  self.is_known = false;
  csm_leave_gate(&gate);
}

/* Making a thread state costs more than a small model's call, so a thread keeps its own. */
static void keep_state(void) {
  self.is_known = true;
  if (!csm_python.is_ours || csm_python.PyGILState_GetThisThreadState()) return;
  csm_python.PyGILState_Ensure();
  pthread_setspecific(kept_state, csm_python.PyEval_SaveThread());
}

static void start(void) {
  pthread_key_create(&kept_state, drop_state);
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  csm_start();
  __atomic_store_n(&is_started, true, __ATOMIC_RELEASE);
  /* Again, so that calls have ended before the handlers of NumPy's libraries stop their threads. */
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static const char* obstacle(void) {
  if (forked_during_call) return "csm cannot run in a process that was forked during a long call";
  pthread_once(&starting, start);
  if (!csm_python.bridge) return csm_python.problem;
  return csm_python.Py_IsInitialized() ? NULL : "the host's Python interpreter has shut down";
}

bool csm_forward(csm_function* function, void** arguments, void* result, TF_Status* status) {
  const csm_float_mode host_mode = csm_standard_floats(CSM_KEEP_DENORMALS);
  if (self.depth++ == 0) csm_enter_gate(&gate);
  const char* problem = obstacle();
  if (problem) {
    TF_SetStatus(status, TF_FAILED_PRECONDITION, problem);
  } else {
    if (!self.is_known) keep_state();
    PyGILState_STATE gil = csm_python.PyGILState_Ensure();
    csm_python.bridge(function, arguments, result, status);
    csm_python.PyGILState_Release(gil);
  }
  if (--self.depth == 0) csm_leave_gate(&gate);
  csm_restore_floats(host_mode);
  return !problem;
}
