/* How a generated entry point reaches the function's implementation in csm.c_api. */

#ifndef CSM_ENTRY_H
#define CSM_ENTRY_H

#include "shortcuts.h"

/* `binding` belongs to the bridge, which makes it from the prototype on the first call. */
typedef struct {
  const char* prototype;
  void* binding;
} csm_function;

/* `arguments` points to each of the function's arguments. `result` is untouched by a failure. */
typedef void (*csm_bridge)(csm_function* function, void** arguments, void* result,
                           TF_Status* status);

/* Calls the bridge with the GIL held. If there is no runtime: false, and `status` says why. */
bool csm_forward(csm_function* function, void** arguments, void* result, TF_Status* status);
/* The same, for a function that executes its first argument, an op. */
bool csm_forward_in_turn(csm_function* function, void** arguments, void* result, TF_Status* status);

#endif
