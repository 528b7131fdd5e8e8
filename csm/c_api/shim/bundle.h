/* The private Python of a bundle. `home` is its lib/csm, as csm/bundling/layout.py describes it. */

#ifndef CSM_BUNDLE_H
#define CSM_BUNDLE_H

#include "libpython.h"

/* Whether `name` in `folder` is such a home. */
bool csm_find_bundle(Path home, const char* folder, const char* name);
/* Loads the libraries that its Python and its modules will ask for by name. */
bool csm_load_bundled_libraries(const char* home);
/* Then loads its libpython, and fills in `csm_python`. */
bool csm_load_bundled_python(const char* home);
/* Gives `config` all its paths, so that Python searches for none. */
PyStatus csm_configure_bundle(PyConfig* config, const char* home);

#endif
