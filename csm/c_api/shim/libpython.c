#include "libpython.h"

csm_interpreter csm_python;

bool csm_fail(const char* format, ...) {
  va_list values;
  va_start(values, format);
  strcpy(csm_python.problem, "libcsm cannot start: ");
  const size_t used = strlen(csm_python.problem);
  vsnprintf(csm_python.problem + used, sizeof csm_python.problem - used, format, values);
  va_end(values);
  return false;
}

bool csm_look_up_python(void* handle) {
#define LOOK_UP(name) \
  if (!(csm_python.name = dlsym(handle, #name))) return csm_fail("this Python lacks " #name);
  CSM_PYTHON_FUNCTIONS(LOOK_UP)
  const char* version = csm_python.Py_GetVersion();
  return strncmp(version, CSM_PYTHON_VERSION ".", strlen(CSM_PYTHON_VERSION ".")) == 0 ||
         csm_fail("it was built for Python " CSM_PYTHON_VERSION ", but the process has %s. Use "
                  "the library of the csm that is installed for that", version);
}
