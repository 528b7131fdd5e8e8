"""Write the bytecode of each module in `modules/`. Needs JAX.

.venv-oracle/bin/python tests/stablehlo/serialize.py
"""

from pathlib import Path

from jaxlib.mlir.dialects import stablehlo

# Each changed the layout of the bytecode, or of an op in versions.mlir.
VERSIONS = ("0.9.0", "0.12.0", "0.14.0", "0.15.0", "1.1.0", "1.6.0", "1.9.0", "1.13.0")

if __name__ == "__main__":
    for text in Path(__file__).with_name("modules").glob("*.mlir"):
        for version in VERSIONS if text.stem == "versions" else VERSIONS[-1:]:
            data = stablehlo.serialize_portable_artifact_str(text.read_text(), version)
            text.with_name(f"{text.stem}-{version}.mlirbc").write_bytes(data)
