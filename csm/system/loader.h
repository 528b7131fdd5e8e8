/* What the dynamic loader calls things. Include Python.h first. */
#ifndef CSM_LOADER_H
#define CSM_LOADER_H

#include <dlfcn.h>

#define CSM_PYTHON_VERSION Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)

/* `csm_program` is the path by which the process was started, or NULL. It needs no /proc. */
#ifdef __APPLE__
#include <mach-o/dyld.h>
#define CSM_LIBPYTHON "libpython" CSM_PYTHON_VERSION ".dylib"
static inline const char* csm_program(void) {
  static char path[PATH_MAX];
  uint32_t size = sizeof path;
  return _NSGetExecutablePath(path, &size) ? NULL : path;
}
#else
#include <sys/auxv.h>
#define CSM_LIBPYTHON "libpython" CSM_PYTHON_VERSION ".so.1.0"
static inline const char* csm_program(void) { return (const char*)getauxval(AT_EXECFN); }
#endif

#endif
