"""Where libcsm and its headers are, and the files that tell build tools so."""

from pathlib import Path

from csm.system.linking import library_file

LIBRARY_NAME, LAUNCHER_NAME = library_file("csm"), "launcher"
# A host that links any of these records libcsm's own name.
TENSORFLOW_NAMES = [
    library_file(f"tensorflow{part}", major) for part in ("", "_framework") for major in ("", "2")
]

PACKAGE = Path(__file__).resolve().parents[1]
BUNDLED_PACKAGE = "lib/csm/packages/csm"
IS_BUNDLED = PACKAGE.match(BUNDLED_PACKAGE) and not (PACKAGE / "lib").exists()
# The folder that holds `include/` and `lib/`.
PREFIX = PACKAGE.parents[BUNDLED_PACKAGE.count("/")] if IS_BUNDLED else PACKAGE


def get_include() -> str:
    """The folder that holds `csm.h` and `tensorflow/c/`."""
    return str(PREFIX / "include")


def get_library() -> str:
    """The path of libcsm."""
    return str(PREFIX / "lib" / LIBRARY_NAME)


def cmake_file() -> str:
    """For `lib/cmake/csm/`."""
    return f"""\
get_filename_component(_csm_prefix "${{CMAKE_CURRENT_LIST_DIR}}/../../.." ABSOLUTE)
if(NOT TARGET csm::csm)
  add_library(csm::csm SHARED IMPORTED)
  set_target_properties(csm::csm PROPERTIES
    IMPORTED_LOCATION "${{_csm_prefix}}/lib/{LIBRARY_NAME}"
    INTERFACE_INCLUDE_DIRECTORIES "${{_csm_prefix}}/include")
endif()
unset(_csm_prefix)
"""


def pkg_config_file(name: str, prefix: str, version: str) -> str:
    """For the library `name` in `prefix`, which holds `include/` and `lib/`."""
    return f"""\
prefix={prefix}
includedir=${{prefix}}/include
libdir=${{prefix}}/lib

Name: {name}
Description: TensorFlow's C API, provided by csm
Version: {version}
Cflags: -I${{includedir}}
Libs: -L${{libdir}} -Wl,-rpath,${{libdir}} -l{name}
"""
