/* The Python of the environment that csm is installed in. `root` is the folder that holds csm. */

#ifndef CSM_ENVIRONMENT_H
#define CSM_ENVIRONMENT_H

#include "libpython.h"

bool csm_find_executable(Path executable, const char* root);
/* Loads the libpython of that executable, and fills in `csm_python`. */
bool csm_load_installed_python(const char* executable);

#endif
