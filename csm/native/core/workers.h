/* Threads that share the tasks of one job at a time. */
#ifndef CSM_WORKERS_H
#define CSM_WORKERS_H

#include <stddef.h>

typedef struct csm_workers csm_workers;
/* A task `follows` if its thread has just done the one before it, of the same job. */
typedef void (*csm_task)(void *job, ptrdiff_t task, int thread, int follows);

/* `threads` counts the caller's. No thread starts before a job needs it. NULL if out of memory. */
csm_workers *csm_workers_new(int threads);
void csm_workers_free(csm_workers *);

/* Returns when every task is done. If another caller has the workers, this one works alone. */
void csm_workers_run(csm_workers *, csm_task, void *job, ptrdiff_t tasks);

#endif
