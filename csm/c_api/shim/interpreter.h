#ifndef CSM_INTERPRETER_H
#define CSM_INTERPRETER_H

#include "libpython.h"

/* Fills in `csm_python`, starting an interpreter unless the process has one. Call it once. */
void csm_start(void);

#endif
