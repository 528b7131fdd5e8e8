/* Paths in buffers of a fixed size. */

#ifndef CSM_PATHS_H
#define CSM_PATHS_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef char Path[PATH_MAX];

static inline bool to_parent(char* path) {
  char* slash = strrchr(path, '/');
  if (slash) *slash = '\0';
  return slash != NULL;
}

static inline bool exists(Path joined, const char* folder, const char* name) {
  return snprintf(joined, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && access(joined, F_OK) == 0;
}

/* Without its line ending. */
static inline bool read_line(Path line, FILE* file) {
  if (!fgets(line, PATH_MAX, file)) return false;
  line[strcspn(line, "\r\n")] = '\0';
  return true;
}

#endif
