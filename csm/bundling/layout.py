"""Where things lie in a bundle. csm/c_api/shim/bundle.c knows the same places."""

from pathlib import Path

from csm.c_api.locations import BUNDLED_PACKAGE

COMMAND = Path("bin/csm")
LICENCES = Path("licenses")
MODEL = Path("model")

# The rest is private, and is kept out of lib/ itself, where a host looks for its own libraries.
PACKAGES = Path(BUNDLED_PACKAGE).parent
HOME = PACKAGES.parent
PYTHON = HOME / "python"
STDLIB = HOME / "stdlib"
LIBRARIES = HOME / "libraries"
LIBPYTHON = LIBRARIES / "libpython.so"
LOADING_ORDER = LIBRARIES / "order.txt"
MANIFEST = HOME / "manifest.json"
