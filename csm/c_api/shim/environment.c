#include "environment.h"

#define VERSION CSM_PYTHON_VERSION
#define LIBPYTHON CSM_LIBPYTHON

/* The rest of the first line of a file that starts with `key`. */
static bool read_setting(Path value, const char* folder, const char* name, const char* key) {
  Path line;
  FILE* file = exists(line, folder, name) ? fopen(line, "re") : NULL;
  bool found = false;
  while (file && !found && read_line(line, file)) found = !strncmp(line, key, strlen(key));
  if (file) fclose(file);
  if (found) strcpy(value, line + strlen(key));
  return found;
}

/* A build in a source tree records its interpreter. An installed package lies below its own. */
bool csm_find_executable(Path executable, const char* root) {
  Path folder;
  if (read_setting(executable, root, "csm/lib/interpreter.cfg", "executable = ")) {
    return access(executable, X_OK) == 0 ||
           csm_fail("it was built for %s, which is gone. Install csm again", executable);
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
         csm_fail("no Python " VERSION " is above %s. Install csm in a virtual environment", root);
}

bool csm_load_installed_python(const char* executable) {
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
  if (handle) return csm_look_up_python(handle);
  return csm_fail("%s has no usable shared library (%s). Install it (on Debian, libpython" VERSION
                  "), or install csm for a Python built with --enable-shared",
                  executable, dlerror());
}
