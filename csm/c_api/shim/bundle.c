#include "bundle.h"

#define ADVICE ". Copy the whole bundle, to a system whose C library is as new as its README asks"

bool csm_find_bundle(Path home, const char* folder, const char* name) {
  Path list;
  return exists(home, folder, name) && exists(list, home, "libraries/order.txt");
}

static void* open_library(const char* home, const char* name, int mode) {
  Path folder, file;
  exists(folder, home, "libraries"), exists(file, folder, name); /* or else dlopen says why not */
  void* handle = dlopen(file, mode);
  if (!handle) csm_fail("%s" ADVICE, dlerror());
  return handle;
}

bool csm_load_bundled_libraries(const char* home) {
  Path name;
  FILE* list = exists(name, home, "libraries/order.txt") ? fopen(name, "re") : NULL;
  if (!list) return csm_fail("%s: %s", name, strerror(errno));
  bool is_loaded = true;
  while (is_loaded && read_line(name, list)) {
    /* A ? says that the system's library will do, which the host may come to need. */
    const bool prefers_system = name[0] == '?';
    is_loaded = dlopen(name + prefers_system, RTLD_LAZY | (prefers_system ? 0 : RTLD_NOLOAD)) ||
                open_library(home, name + prefers_system, RTLD_LAZY);
  }
  fclose(list);
  return is_loaded;
}

bool csm_load_bundled_python(const char* home) {
  void* handle = open_library(home, "libpython.so", RTLD_NOW | RTLD_GLOBAL);
  return handle && csm_look_up_python(handle);
}

static PyStatus set_path(PyConfig* config, wchar_t** field, const char* home, const char* name) {
  Path path;
  snprintf(path, sizeof path, "%s%s", home, name);
  return csm_python.PyConfig_SetBytesString(config, field, path);
}

PyStatus csm_configure_bundle(PyConfig* config, const char* home) {
  const char* folders[] = {"/stdlib", "/stdlib/lib-dynload", "/packages"};
  wchar_t* folder = NULL;
  config->site_import = config->write_bytecode = config->pathconfig_warnings = 0;
  config->module_search_paths_set = 1;
  PyStatus status = set_path(config, &config->home, home, "");
  if (!status.err_msg) status = set_path(config, &config->executable, home, "/python");
  for (size_t n = 0; n < sizeof folders / sizeof *folders && !status.err_msg; n++) {
    status = set_path(config, &folder, home, folders[n]);
    if (status.err_msg) break;
    status = csm_python.PyWideStringList_Append(&config->module_search_paths, folder);
  }
  csm_python.PyMem_RawFree(folder);
  return status;
}
