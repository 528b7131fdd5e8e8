/* The Python that libcsm runs on. Nothing links against it: its functions are looked up. */

#ifndef CSM_LIBPYTHON_H
#define CSM_LIBPYTHON_H

#include <Python.h>

#include "../../system/loader.h"
#include "entry.h"
#include "paths.h"

#define CSM_PYTHON_FUNCTIONS(X)                                                                   \
  X(Py_IsInitialized) X(Py_GetVersion) X(Py_PreInitialize) X(Py_InitializeFromConfig)             \
  X(PyPreConfig_InitIsolatedConfig) X(PyConfig_InitIsolatedConfig) X(PyConfig_SetBytesString)     \
  X(PyConfig_Clear) X(PyEval_SaveThread) X(PyEval_RestoreThread) X(PyGILState_Ensure)             \
  X(PyGILState_Release) X(PyGILState_Check) X(PyGILState_GetThisThreadState)                      \
  X(PyThreadState_Clear) X(PyThreadState_DeleteCurrent) X(PyOS_BeforeFork)                        \
  X(PyOS_AfterFork_Parent) X(PyOS_AfterFork_Child) X(PyImport_ImportModule) X(PyRun_StringFlags)  \
  X(Py_BuildValue) X(Py_DecRef) X(PyDict_GetItemString) X(PyLong_AsVoidPtr) X(PyBytes_AsString)   \
  X(PyErr_Clear) X(PyWideStringList_Append) X(PyMem_RawFree) X(PyConfig_InitPythonConfig)         \
  X(PyConfig_SetBytesArgv) X(Py_ExitStatusException) X(Py_RunMain)

typedef struct {
#define CSM_MEMBER(name) __typeof__(name)* name;
  CSM_PYTHON_FUNCTIONS(CSM_MEMBER)
#undef CSM_MEMBER
  bool is_ours; /* libcsm started it, and nothing will finalise it */
  csm_bridge bridge;
  char problem[2 * PATH_MAX]; /* why there is no bridge */
} csm_interpreter;

extern csm_interpreter csm_python;

/* Sets `csm_python.problem`, and gives false. */
bool csm_fail(const char* format, ...) __attribute__((format(printf, 1, 2)));
/* Fills in the functions of `csm_python` from a handle of dlopen's. */
bool csm_look_up_python(void* handle);

#endif
