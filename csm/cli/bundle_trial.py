"""What `csm bundle` runs inside a new bundle. The arguments are its model and tags, if any."""

import sys
from importlib import import_module

from csm.cli.loading import Callee
from csm.cli.output import printable
from csm.cli.workload import made_up_inputs
from csm.errors import Code, Error, from_exception
from csm.saved_model.model import load
from csm.saved_model.support import Assessor

# For loading and for each call, since made-up inputs may keep a loop from ending.
_TIMEOUT_SECONDS = 300
# Any other failure of a call may be due to its made-up inputs.
_FAULTS = (Code.UNIMPLEMENTED, Code.INTERNAL)


def try_model(path: str, tags: str | None = None) -> None:
    model = load(path, tags=tags, timeout=_TIMEOUT_SECONDS)
    assessor = Assessor(model.loaded)
    for key, signature in model.signatures.items():
        if problem := assessor.signature(signature).problem:
            sys.exit(printable(f"signature {key}: {problem}"))
        callee = Callee(signature)
        try:
            callee(made_up_inputs(callee, {}, 1))
            outcome = "runs"
        except Error as error:
            if error.code in _FAULTS:
                raise error.within(f"signature {key}") from None
            outcome = f"compiles, but made-up inputs do not suit it ({error})"
        print(printable(f"signature {key} {outcome}"))


if __name__ == "__main__":
    try:
        import_module("csm.c_api.binding.bridge")
        if sys.argv[1:]:
            try_model(*sys.argv[1:])
    except Exception as cause:
        sys.exit(printable(from_exception(cause)))
