/* A bundle's programs, which can count on no shell. As bin/csm this is `python -m csm`, and as
   lib/csm/python it is the interpreter, for the processes that csm starts. */

#include "bundle.h"

static int complain(void) {
  fprintf(stderr, "csm: %s\n", csm_python.problem);
  return 1;
}

int main(int argc, char** argv) {
  Path folder, home;
  const char* program = csm_program();
  if (!program || !realpath(program, folder)) {
    return csm_fail("this program cannot find its own file"), complain();
  }
  to_parent(folder);
  const bool is_command = !csm_find_bundle(home, folder, ".");
  if (!is_command) {
    strcpy(home, folder);
  } else if (!to_parent(folder) || !csm_find_bundle(home, folder, "lib/csm")) {
    return csm_fail("%s is outside its bundle. Use a symlink, not a copy", program), complain();
  }
  if (!csm_load_bundled_libraries(home) || !csm_load_bundled_python(home)) return complain();

  char** words = calloc(argc + 3, sizeof *words);
  if (!words) return csm_fail("out of memory"), complain();
  int count = 0;
  words[count++] = argv[0];
  if (is_command) words[count++] = "-m", words[count++] = "csm";
  for (int n = 1; n < argc; n++) words[count++] = argv[n];

  /* Python heeds these even when it is isolated, and would start the other Python that they name. */
  unsetenv("PYTHONEXECUTABLE"), unsetenv("__PYVENV_LAUNCHER__");
  PyConfig config;
  csm_python.PyConfig_InitPythonConfig(&config);
  config.isolated = 1;
  PyStatus status = csm_python.PyConfig_SetBytesArgv(&config, count, words);
  if (!status.err_msg) status = csm_configure_bundle(&config, home);
  if (!status.err_msg) status = csm_python.Py_InitializeFromConfig(&config);
  if (status.err_msg || status.exitcode) csm_python.Py_ExitStatusException(status);
  csm_python.PyConfig_Clear(&config);
  free(words);
  /* An option such as --version has been answered already. */
  return csm_python.Py_IsInitialized() ? csm_python.Py_RunMain() : 0;
}
