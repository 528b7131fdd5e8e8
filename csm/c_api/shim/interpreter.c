/* Find the Python environment that libcsm is installed in, start it, and import the bridge. */

#include "interpreter.h"

#include <dlfcn.h>
#include <signal.h>

#define VERSION Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)
#define LIBPYTHON "libpython" VERSION ".so.1.0"

csm_interpreter csm_python;

typedef char Path[PATH_MAX];

/* A running interpreter keeps its own csm, if it has one. */
static const char IMPORT_BRIDGE[] =
    "import gc, os, sys\n"
    "root = os.fsdecode(root)\n"
    "if root not in sys.path and 'csm' not in sys.modules:\n"
    "    sys.path.insert(0 if is_ours else len(sys.path), root)\n"
    "try:\n"
    "    if is_ours: gc.disable()\n"
    "    from csm.c_api.binding.bridge import ADDRESS\n"
    "    if is_ours: gc.freeze(); gc.enable()\n"
    "except BaseException as cause:\n"
    "    problem = os.fsencode(f'{sys.executable} cannot import it ({cause!r})')\n";

static bool __attribute__((format(printf, 1, 2))) fail(const char* format, ...) {
  va_list values;
  va_start(values, format);
  int used = sprintf(csm_python.problem, "libcsm cannot start: ");
  vsnprintf(csm_python.problem + used, sizeof csm_python.problem - used, format, values);
  va_end(values);
  return false;
}

static bool to_parent(char* path) {
  char* slash = strrchr(path, '/');
  if (slash) *slash = '\0';
  return slash != NULL;
}

static bool exists(Path joined, const char* folder, const char* name) {
  return snprintf(joined, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && access(joined, F_OK) == 0;
}

/* The rest of the first line of a file that starts with `key`. */
static bool read_setting(Path value, const char* folder, const char* name, const char* key) {
  Path line;
  FILE* file = exists(line, folder, name) ? fopen(line, "re") : NULL;
  bool found = false;
  while (file && !found && fgets(line, sizeof line, file)) found = !strncmp(line, key, strlen(key));
  if (file) fclose(file);
  if (found) {
    line[strcspn(line, "\r\n")] = '\0';
    strcpy(value, line + strlen(key));
  }
  return found;
}

/* Resolved on loading, since the name may be relative to a directory that the host then leaves. */
static Path library;

static void __attribute__((constructor)) locate_library(void) {
  Dl_info info;
  if (!dladdr(library, &info) || !realpath(info.dli_fname, library)) library[0] = '\0';
}

/* The folder that holds the package. The library is ROOT/csm/lib/libcsm.so. */
static bool find_root(Path root) {
  Path file;
  strcpy(root, library);
  if (to_parent(root) && to_parent(root) && to_parent(root) && exists(file, root, "csm/c_api")) {
    return true;
  }
  return fail("%s is not inside the csm package. Link to the installed library, or to a symlink "
              "to it, and not to a copy; `csm config --libs` says where it is", library);
}

/* A build in a source tree records its interpreter. An installed package lies below its own. */
static bool find_executable(Path executable, const char* root) {
  Path folder;
  if (read_setting(executable, root, "csm/lib/interpreter.cfg", "executable = ")) {
    return access(executable, X_OK) == 0 ||
           fail("it was built for %s, which is gone. Install csm again", executable);
  }
  strcpy(folder, root);
  while (to_parent(folder) && folder[0]) {
    if (exists(executable, folder, "bin/python" VERSION)) return true;
    if (exists(executable, folder, "pyvenv.cfg") && exists(executable, folder, "bin/python")) {
      return true;
    }
  }
  return exists(executable, "/usr/local", "bin/python" VERSION) ||
         exists(executable, "/usr", "bin/python" VERSION) ||
         fail("no Python " VERSION " is above %s. Install csm in a virtual environment", root);
}

static void* open_libpython(const char* executable) {
  Path prefix, home, file;
  strcpy(prefix, executable);
  to_parent(prefix), to_parent(prefix);
  /* A virtual environment's executable is a link to the real one, or else a copy of it. */
  if (realpath(executable, file) && strcmp(file, executable) != 0) {
    strcpy(prefix, file);
    to_parent(prefix), to_parent(prefix);
  } else if (read_setting(home, prefix, "pyvenv.cfg", "home = ")) {
    strcpy(prefix, home);
    to_parent(prefix);
  }
  bool is_near = exists(file, prefix, "lib/" LIBPYTHON) || exists(file, prefix, "lib64/" LIBPYTHON);
  /* Global, because extension modules take Python's symbols from the process. */
  void* handle = dlopen(is_near ? file : LIBPYTHON, RTLD_NOW | RTLD_GLOBAL);
  if (!handle) {
    fail("%s has no usable shared library (%s). Install it (on Debian, libpython" VERSION
         "), or install csm for a Python built with --enable-shared", executable, dlerror());
  }
  return handle;
}

static bool look_up_functions(void* handle) {
#define LOOK_UP(name) \
  if (!(csm_python.name = dlsym(handle, #name))) return fail("this Python lacks " #name);
  CSM_PYTHON_FUNCTIONS(LOOK_UP)
  const char* version = csm_python.Py_GetVersion();
  return strncmp(version, VERSION ".", strlen(VERSION ".")) == 0 ||
         fail("it was built for Python " VERSION ", but the process has %s. Use the library of "
              "the csm that is installed for that", version);
}

/* Importing this module claims SIGINT if it has its default action, whatever the configuration
   says. Get that over with, at a moment when it has not. */
static void import_signal_module(void) {
  struct sigaction before;
  sigaction(SIGINT, NULL, &before);
  if (before.sa_handler == SIG_DFL) signal(SIGINT, SIG_IGN);
  csm_python.Py_DecRef(csm_python.PyImport_ImportModule("_signal"));
  csm_python.PyErr_Clear();
  if (before.sa_handler == SIG_DFL) sigaction(SIGINT, &before, NULL);
}

/* Isolated from PYTHON* variables, the working directory, signals, the locale and stdio. */
static bool initialize(const char* executable) {
  PyPreConfig early;
  PyConfig config;
  csm_python.PyPreConfig_InitIsolatedConfig(&early);
  early.utf8_mode = 1;
  /* A leak checker cannot see into Python's own pools, and would report all that they point to. */
  if (dlsym(RTLD_DEFAULT, "__lsan_do_leak_check")) early.allocator = PYMEM_ALLOCATOR_MALLOC;
  PyStatus status = csm_python.Py_PreInitialize(&early);
  csm_python.PyConfig_InitIsolatedConfig(&config);
  config.buffered_stdio = 0; /* for what a model prints, since nothing flushes it at exit */
  if (!status.err_msg) {
    status = csm_python.PyConfig_SetBytesString(&config, &config.executable, executable);
  }
  if (!status.err_msg) status = csm_python.Py_InitializeFromConfig(&config);
  csm_python.PyConfig_Clear(&config);
  if (status.err_msg) {
    return fail("%s does not initialise (%s). Check that it runs", executable, status.err_msg);
  }
  import_signal_module();
  csm_python.PyEval_SaveThread();
  csm_python.is_ours = true;
  return true;
}

static void import_bridge(const char* root) {
  PyGILState_STATE state = csm_python.PyGILState_Ensure();
  PyObject* names = csm_python.Py_BuildValue("{sysi}", "root", root, "is_ours", csm_python.is_ours);
  PyObject *address = NULL, *problem = NULL;
  if (names) {
    csm_python.Py_DecRef(
        csm_python.PyRun_StringFlags(IMPORT_BRIDGE, Py_file_input, names, names, NULL));
    csm_python.PyErr_Clear();
    address = csm_python.PyDict_GetItemString(names, "ADDRESS");
    problem = csm_python.PyDict_GetItemString(names, "problem");
  }
  if (address) {
    csm_python.bridge = (csm_bridge)csm_python.PyLong_AsVoidPtr(address);
  } else {
    fail("csm is in %s, but %s. Install csm again, with its dependencies", root,
         problem ? csm_python.PyBytes_AsString(problem) : "importing it failed");
  }
  csm_python.Py_DecRef(names);
  csm_python.PyGILState_Release(state);
}

void csm_start(void) {
  Path root, executable;
  if (!find_root(root)) return;
  if (dlsym(RTLD_DEFAULT, "Py_IsInitialized")) {
    if (!look_up_functions(RTLD_DEFAULT)) return;
  } else {
    void* handle = find_executable(executable, root) ? open_libpython(executable) : NULL;
    if (!handle || !look_up_functions(handle)) return;
  }
  if (csm_python.Py_IsInitialized() ||
      (find_executable(executable, root) && initialize(executable))) {
    import_bridge(root);
  }
}
