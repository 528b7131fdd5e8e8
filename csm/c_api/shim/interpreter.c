/* Start the Python of libcsm's bundle or environment, and import the bridge. */

#include "interpreter.h"

#include <signal.h>

#include "bundle.h"
#include "environment.h"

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

/* Resolved on loading, since the name may be relative to a directory that the host then leaves. */
static Path library;

static void __attribute__((constructor)) locate_library(void) {
  Dl_info info;
  if (!dladdr(library, &info) || !realpath(info.dli_fname, library)) library[0] = '\0';
}

/* `root` is the folder that holds the package. `home` is empty unless that is in a bundle. */
static bool find_root(Path root, Path home) {
  Path file;
  strcpy(root, library);
  if (to_parent(root) && csm_find_bundle(home, root, "csm")) {
    return exists(root, home, "packages") || csm_fail("its bundle lacks %s", root);
  }
  home[0] = '\0';
  if (to_parent(root) && to_parent(root) && exists(file, root, "csm/c_api")) return true;
  return csm_fail("%s is not inside the csm package or a bundle. Link to it where it was, or to a "
                  "symlink. `csm bundle DIR` makes a folder that can be copied whole", library);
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
static bool initialize(const char* executable, const char* home) {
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
    status = home[0] ? csm_configure_bundle(&config, home)
                     : csm_python.PyConfig_SetBytesString(&config, &config.executable, executable);
  }
  if (!status.err_msg) status = csm_python.Py_InitializeFromConfig(&config);
  csm_python.PyConfig_Clear(&config);
  if (status.err_msg) {
    return csm_fail("%s does not initialise (%s). Check that it runs", executable, status.err_msg);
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
    csm_fail("csm is in %s, but %s. Install csm again, with its dependencies", root,
             problem ? csm_python.PyBytes_AsString(problem) : "importing it failed");
  }
  csm_python.Py_DecRef(names);
  csm_python.PyGILState_Release(state);
}

static bool find_executable(Path executable, const char* root, const char* home) {
  if (!home[0]) return csm_find_executable(executable, root);
  return exists(executable, home, "python") || csm_fail("its bundle lacks %s", executable);
}

static bool load_python(const char* root, const char* home) {
  Path executable;
  if (home[0] && !csm_load_bundled_libraries(home)) return false;
  if (dlsym(RTLD_DEFAULT, "Py_IsInitialized")) return csm_look_up_python(RTLD_DEFAULT);
  if (home[0]) return csm_load_bundled_python(home);
  return csm_find_executable(executable, root) && csm_load_installed_python(executable);
}

void csm_start(void) {
  Path root, home, executable;
  if (!find_root(root, home) || !load_python(root, home)) return;
  if (csm_python.Py_IsInitialized() ||
      (find_executable(executable, root, home) && initialize(executable, home))) {
    import_bridge(root);
  }
}
