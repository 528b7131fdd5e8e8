"""What an op declares about itself, so that the runtime needs no list of op names."""

from enum import Enum, auto

from csm.process.forking import delaying_fork


class Effect(Enum):
    """What an op does besides computing its outputs from the values of its inputs."""

    NONE = auto()
    # It looks at a resource, and leaves it as it is.
    READS = auto()
    # It changes variables in place, keeps their shapes, and hands none of them on.
    UPDATES = auto()
    # Its second input becomes the variable's value.
    ASSIGNS = auto()
    # Any other change to a variable, table, generator or mutex that outlives the call.
    WRITES = auto()
    # Any other effect, or a result that depends on more than its inputs. It changes no variable.
    ACTS = auto()
    # It runs functions, its own or those that a dataset holds, and so does whatever they do.
    ITERATES = auto()


class Cost(Enum):
    """How an op's work grows with its inputs."""

    ORDINARY = auto()
    # It reads only their shapes.
    MEASURES = auto()
    # Shapes are computed with it: of small inputs, its result is small.
    BOOKKEEPING = auto()
    PRODUCT = auto()
    CONVOLUTION = auto()


class Role(Enum):
    """The meaning of an op that the compiler deals with itself."""

    IF = auto()
    CASE = auto()
    WHILE = auto()
    CALL = auto()
    CONSTANT = auto()
    # Output n is input n.
    IDENTITY = auto()
    # It gives the handle of a variable.
    VARIABLE = auto()


class Extra:
    """An optional part of the install, `csm[name]`, and those of its modules that an op needs."""

    def __init__(self, name: str, *modules: str) -> None:
        self.name, self._modules = name, modules
        self.advice = f"this op needs {' and '.join(modules)}: run pip install 'csm[{name}]'"

    def is_installed(self) -> bool:
        """None of the modules is imported for this."""
        with delaying_fork():
            from importlib.util import find_spec

        return all(map(find_spec, self._modules))
