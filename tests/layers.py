"""Hold the imports of csm, those of its Cython modules too, to the contracts in pyproject.toml.

import-linter reads only Python, so it is shown a copy in which each Cython module is its imports.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
IMPORT = re.compile(r"^ *(c?import csm.*|from csm\S* c?import (?:\([^)]*\)|.*))", re.MULTILINE)

with TemporaryDirectory() as copy:
    shutil.copy(ROOT / "pyproject.toml", copy)
    for file in ROOT.glob("csm/**/*.p*"):
        if file.suffix in (".py", ".pyx", ".pxd"):
            text = file.read_text()
            if file.suffix != ".py":
                text = "\n".join(IMPORT.findall(text)).replace("cimport ", "import ")
            module = Path(copy, file.relative_to(ROOT)).with_suffix(".py")
            module.parent.mkdir(parents=True, exist_ok=True)
            with module.open("a") as output:
                print(text, file=output)
    command = [Path(sys.executable).with_name("lint-imports"), "--no-logo"]
    sys.exit(subprocess.call(command, cwd=copy))
