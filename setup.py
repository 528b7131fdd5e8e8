"""Compile the Cython modules, the protobuf schemas and libcsm."""

import compileall
import marshal
import os
import sys
from collections.abc import Iterable, Iterator
from glob import glob
from importlib.resources import files
from pathlib import Path

import numpy
from Cython.Build import cythonize
from Cython.Build.Dependencies import default_create_extension
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorSet
from grpc_tools import protoc
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SCHEMA = Path("csm/proto/schema.bin")


class BuildWithSchema(build_ext):
    """Ship the schemas as serialised descriptors, which tie users to no protobuf release."""

    def run(self) -> None:
        target = SCHEMA if self.inplace else Path(self.build_lib, SCHEMA)
        target.parent.mkdir(parents=True, exist_ok=True)
        includes = ["-Iprotos", f"-I{files('grpc_tools') / '_proto'}", "--include_imports"]
        sources = sorted(path.name for path in Path("protos").glob("*.proto"))
        if protoc.main(["protoc", *includes, f"--descriptor_set_out={target}", *sources]):
            raise SystemExit("the schemas in protos/ do not compile")
        schemas = FileDescriptorSet.FromString(target.read_bytes()).file
        tables = {}
        for schema in schemas:
            tables.update(tables_of(f".{schema.package}", schema.message_type))
        target.write_bytes(marshal.dumps(([x.SerializeToString() for x in schemas], tables)))
        package = [] if self.inplace else [str(Path(self.build_lib, "csm"))]
        self.spawn([sys.executable, "-m", "csm.c_api.building", *package])
        self.parallel = self.parallel or os.cpu_count()
        super().run()
        if self.inplace:  # as pip does for an ordinary install; a cold start depends on it
            compileall.compile_dir("csm", quiet=1)


def tables_of(scope: str, messages: Iterable[DescriptorProto]) -> Iterator[tuple[str, tuple]]:
    """What csm/proto/views.pyx needs of each message, in a form that loads without protobuf."""
    for message in messages:
        oneofs = [oneof.name for oneof in message.oneof_decl]
        fields = {
            field.number: (
                field.name,
                field.type,
                field.label == field.LABEL_REPEATED,
                oneofs[field.oneof_index] if field.HasField("oneof_index") else None,
                field.type_name,
            )
            for field in message.field
        }
        constants = {x.name: x.number for enum in message.enum_type for x in enum.value}
        yield f"{scope}.{message.name}", (fields, constants, message.options.map_entry)
        yield from tables_of(f"{scope}.{message.name}", message.nested_type)


def with_patterns_expanded(template: Extension, settings: dict) -> tuple[Extension, dict]:
    """A module names its own C files in "# distutils:" comments, where a * may stand."""
    for key in ("sources", "depends"):
        patterns = settings.get(key, [])
        settings[key] = [file for pattern in patterns for file in sorted(glob(pattern))]  # noqa: PTH207
    return default_create_extension(template, settings)


options = {
    "include_dirs": [numpy.get_include(), "csm/native", "csm/native/core", "csm/native/hashes"],
    "define_macros": [("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
    "extra_compile_args": ["-O2", "-g0"],
}
# Without `binding` a module imports faster. `help` and stubtest then read embedded signatures.
directives = {"binding": False, "embedsignature": True, "embedsignature.format": "clinic"}
# No `nthreads`: under pip this file is not a module, so its functions cannot go to workers.
extensions = cythonize(
    [Extension("*", ["csm/**/*.pyx"], **options)],
    build_dir="build/cython",
    compiler_directives={"language_level": 3, **directives},
    create_extension=with_patterns_expanded,
)
setup(ext_modules=extensions, cmdclass={"build_ext": BuildWithSchema})
