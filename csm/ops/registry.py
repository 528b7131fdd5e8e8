"""The table of ops, filled one family at a time as models ask for them.

An op is its signature (see `signature`) over its NumPy kernel:

    @op("LeakyRelu(features: T=float32) -> activations: T", shape=unchanged)
    def leaky_relu(features: Array, *, alpha: float = 0.2) -> Array: ...

A kernel takes one positional argument per input (a list for a list input, the resource itself for
a handle) and returns its output, or a tuple with one item per output. It never writes to an input,
and may keep one or return a view of it. Its keyword-only parameters are the attributes that it
reads, with their defaults, and optionally `context` (the call's `Context`) and `site` (the node's).

A shape rule is called alike, with a `Fact` for each input. It returns a `Shape`, or a list with one
per output tensor. Native kernels trust it: it must raise wherever the kernel would refuse the
shapes, attributes or constant values that it is shown.

`traits` explains `effect`, `cost` and `role`. `files` says how the op uses the file gate. `ignores`
gives the default (`...` for none) of each attribute that cannot change the result. `calls` lists
the attributes that name functions: the kernel is given a `functions.Function` for each.

What csm cannot honour is refused before anything runs, so a kernel raises UNIMPLEMENTED only for
what depends on its inputs' values or shapes. `dtypes` are those that `T` may be, or a dict of them
by attribute. `check` takes the attributes, and raises UNIMPLEMENTED for values that csm lacks;
malformed ones are left for the kernel to report. `extra` names the libraries that the op needs.

`fast` names a shortcut in the family's `_shortcuts.pyx`, for an op whose kernel spends far longer
on checks than on work, or that a loop on the model's threads (see `sharing`) does faster. It gives
the kernel's answer, or declines (by returning None or raising) and leaves the case, with its
errors, to the kernel. A kernel that is a bare ufunc is its own shortcut.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import Code, Error, invalid, unimplemented
from csm.ops import blas_threads
from csm.ops.context import Context, Site
from csm.ops.facts import Fact
from csm.ops.shortcuts import Fast, compiled
from csm.ops.signature import Signature
from csm.ops.traits import Cost, Effect, Extra, Role
from csm.process.forking import cached_property, delaying_fork
from csm.proto.attrs import Attrs

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
BoundKernel = Callable[[Context, Sequence[Array]], list[Array]]
# NumPy's letters for kinds of dtype (see `numeric`), or the dtypes themselves.
DTypes = str | tuple[DType, ...]

# No BLAS shares the work on fewer elements among threads.
_FEWEST_FOR_BLAS_THREADS = 512
# Each line has a module and the ops that it registers. `python -m docs.list_ops` writes it.
INDEX = Path(__file__).with_name("index.txt")
_OPS: dict[str, Op] = {}


class Op:
    """As a decorator, it registers its kernel. The module's docstring explains the arguments."""

    def __init__(
        self,
        notation: str,
        *,
        shape: Callable[..., Any] | None = None,
        effect: Effect = Effect.NONE,
        cost: Cost = Cost.ORDINARY,
        role: Role | None = None,
        files: Literal["read", "write"] | None = None,
        ignores: Mapping[str, Any] | None = None,
        uses_blas: bool = False,
        fast: Fast | str | None = None,
        dtypes: DTypes | Mapping[str, DTypes] | None = None,
        check: Callable[[Attrs], object] | None = None,
        extra: Extra | None = None,
        calls: tuple[str, ...] = (),
    ) -> None:
        self.name = notation.partition("(")[0]
        self.notation = notation
        self.shape_rule = shape
        self.effect = effect
        self.is_pure = effect is Effect.NONE
        self.cost = cost
        self.role = role
        self.files = files
        self.ignored_attrs = ignores or {}
        self.uses_blas = uses_blas
        self._fast = Fast(fast) if isinstance(fast, str) else fast
        self.shortcut_shares = isinstance(fast, Fast) and fast.shares
        self._dtypes = dtypes if isinstance(dtypes, Mapping) else {"T": dtypes} if dtypes else {}
        self._check = check
        self.extra = extra
        self.calls = calls

    def __call__(self, kernel: Kernel) -> Kernel:
        assert self.name not in _OPS, f"{self.name} is registered twice"
        self.kernel: Callable[..., Any] = kernel
        _OPS[self.name] = self
        return kernel

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.notation)

    @cached_property
    def defaults(self) -> Attrs:
        ignored = {name: value for name, value in self.ignored_attrs.items() if value is not ...}
        own = getattr(self.kernel, "__kwdefaults__", None) or {}
        return {**own, **ignored, **self.signature.default_types}

    @cached_property
    def attr_names(self) -> frozenset[str]:
        arguments = (*self.signature.inputs, *self.signature.outputs)
        typing = [name for arg in arguments for name in (arg.type_attr, arg.count_attr) if name]
        names = {*typing, *self.ignored_attrs, *_keywords(self.kernel)}
        return frozenset(names - {"context", "site"})

    def complete(self, attrs: Attrs) -> Attrs:
        """`attrs` with the defaults filled in. Refuses a node that csm cannot honour."""
        attrs = self.with_defaults(attrs)
        if reasons := self.refusals(attrs):
            raise unimplemented(reasons[0])
        if self.extra and not self.extra.is_installed():
            raise unimplemented(self.extra.advice)
        return attrs

    def with_defaults(self, attrs: Attrs) -> Attrs:
        """For a node that is only described, and may never run."""
        attrs = self.defaults | attrs
        if not attrs.keys() >= self.attr_names:
            raise invalid(f"attribute {min(self.attr_names - attrs.keys())!r} is missing")
        return attrs

    def refusals(self, attrs: Attrs) -> list[str]:
        """Each attribute, dtype and value that csm lacks, among attributes with their defaults."""
        unknown = sorted(attrs.keys() - self.attr_names)
        reasons = [f"attribute {name!r} of {self.name} is not supported" for name in unknown]
        for name, allowed in self._dtypes.items():
            for dtype in attrs[name] if type(attrs[name]) is tuple else [attrs[name]]:
                if isinstance(dtype, DType) and not _is_among(dtype, allowed):
                    reasons.append(f"dtype {dtype} is not supported as {name} of {self.name}")
        if self._check:
            try:
                self._check(attrs)
            except Error as error:
                reasons += [error.message] if error.code is Code.UNIMPLEMENTED else []
            except (TypeError, AttributeError):
                pass  # an attribute of the wrong kind, which is for others to report
        return reasons

    def callees(self, attrs: Attrs) -> dict[str, str]:
        """The name of each function that the kernel calls, by its attribute."""
        if not all(type(attrs.get(attr)) is str for attr in self.calls):
            raise invalid("its attributes do not name its functions")
        return {attr: attrs[attr] for attr in self.calls}

    def input_dtypes(self, attrs: Attrs) -> list[DType]:
        return [dtype for arg in self.signature.inputs for dtype in arg.dtypes(attrs)]

    def output_dtypes(self, attrs: Attrs) -> list[DType]:
        return [dtype for arg in self.signature.outputs for dtype in arg.dtypes(attrs)]

    def infer_shapes(self, inputs: Sequence[Fact], attrs: Attrs) -> list[Shape]:
        shapes = self.bind_shape_rule(attrs)(*inputs)
        return shapes if isinstance(shapes, list) else [shapes]

    def bind_shape_rule(self, attrs: Attrs) -> Callable[..., Shape | list[Shape]]:
        """The shape rule of one node, with an argument for each input tensor."""
        if (rule := self.shape_rule) is None:
            return lambda *_: [None] * len(self.output_dtypes(attrs))
        if names := _keywords(rule):
            rule = partial(rule, **{name: attrs[name] for name in names})
        if self._takes_lists:
            return lambda *inputs: rule(*self.group_inputs(inputs, attrs))
        return rule

    def group_inputs(self, inputs: Sequence[Any], attrs: Attrs) -> Sequence[Any]:
        """One item per input argument, with the tensors of a list argument gathered in a list."""
        if not self._takes_lists:
            return inputs
        rest = iter(inputs)
        return [
            [*islice(rest, len(arg.dtypes(attrs)))] if arg.is_list else next(rest)
            for arg in self.signature.inputs
        ]

    def keywords(self, attrs: Attrs, context: Context) -> dict[str, Any]:
        """For calling the kernel directly."""
        known = attrs | {"context": context}
        return {name: known[name] for name in _keywords(self.kernel)}

    def bind(self, attrs: Attrs, site: Site) -> BoundKernel:
        """The kernel of one node, from a flat list of tensors to a flat list of tensors."""
        names = _keywords(self.kernel)
        keywords = {name: attrs[name] for name in names if name in attrs}
        if "site" in names:
            keywords["site"] = site
        arguments = [
            (len(arg.dtypes(attrs)) if arg.is_list else None, arg.is_handle)
            for arg in self.signature.inputs
        ]
        outputs = [arg.is_list for arg in self.signature.outputs]
        bound: Callable[..., BoundKernel] = compiled("csm.ops._calling", "Bound")
        run = bound(self.kernel, keywords, "context" in names, arguments, outputs)
        return partial(_within_threads, run) if self.uses_blas else run

    def shortcut(self, attrs: Attrs) -> Callable[..., Any] | None:
        if isinstance(self.kernel, np.ufunc):
            return self.kernel
        family = self.kernel.__module__.rpartition(".")[0]
        return self._fast.choose(family, attrs) if self._fast else None

    def bind_fast(self, attrs: Attrs, site: Site) -> BoundKernel:
        """The kernel, behind its shortcut if it has one for these attributes."""
        if function := self.shortcut(attrs):
            attempt: Callable[..., BoundKernel] = compiled("csm.ops._calling", "Attempt")
            return attempt(function, partial(self.bind, attrs, site), self.shortcut_shares)
        return self.bind(attrs, site)

    @cached_property
    def _takes_lists(self) -> bool:
        return any(arg.is_list for arg in self.signature.inputs)


op = Op
blas_op = partial(op, uses_blas=True)


def find_op(name: str) -> Op | None:
    if name not in _OPS and name in _homes():
        with delaying_fork():
            import_module(_homes()[name])
    return _OPS.get(name)


@cache
def names_in(package: str) -> frozenset[str]:
    """The ops of a module, or of a package's, none of which is imported for this."""
    inside = f"{package}."
    return frozenset().union(*[ops for home, *ops in _index() if f"{home}.".startswith(inside)])


@cache
def control_ops(*roles: Role) -> frozenset[str]:
    """The names of the ops in `control` that have one of these roles."""
    ops = map(find_op, names_in("csm.ops.control"))
    return frozenset(op.name for op in ops if op and op.role in roles)


def all_ops() -> list[Op]:
    import pkgutil

    for module in pkgutil.walk_packages([str(INDEX.parent)], "csm.ops."):
        import_module(module.name)
    return [_OPS[name] for name in sorted(_OPS)]


@cache
def _index() -> list[list[str]]:
    """Each module, and then its ops."""
    return [line.split() for line in INDEX.read_text().splitlines()]


@cache
def _homes() -> dict[str, str]:
    return {name: module for module, *names in _index() for name in names}


@cache
def _keywords(function: Callable[..., Any]) -> tuple[str, ...]:
    code = getattr(function, "__code__", None)  # a bare ufunc has none
    return code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount] if code else ()


def _is_among(dtype: DType, allowed: DTypes) -> bool:
    return dtype.numpy.kind in allowed if isinstance(allowed, str) else dtype in allowed


def _within_threads(run: BoundKernel, context: Context, inputs: Sequence[Array]) -> list[Array]:
    if sum(x.size for x in inputs) < _FEWEST_FOR_BLAS_THREADS:
        return run(context, inputs)
    with blas_threads.limited_to(context.pool.threads):
        return run(context, inputs)
