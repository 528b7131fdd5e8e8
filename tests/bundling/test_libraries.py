import shutil
import sys
from pathlib import Path

from csm.bundling import layout
from csm.bundling.libraries import find_libraries, write_binaries
from tests.c_api.conftest import compile_c, run


def test_a_chain_of_libraries_that_has_versions_and_an_alias(tmp_path):
    def build(name, text, *others):
        (tmp_path / "source.c").write_text(text)
        flags = [f"-Wl,-soname,{name},-rpath,{system},--version-script={versions}", *others]
        return compile_c(tmp_path / "source.c", system / name, "-shared", "-fPIC", *flags)

    (system := tmp_path / "system").mkdir()
    (versions := tmp_path / "versions.map").write_text("V1 { global: *; };")
    alias = build("libblas.so.3", "int low(void) { return 0; }")
    middle = build("liba.so.2", "int low(void); int middle(void) { return low() + 1; }", alias)
    module = build("module.so", "int middle(void); int top(void) { return 2 * middle(); }", middle)
    alias.unlink()
    alias.symlink_to(build("libopenblas.so.0", "int low(void) { return 20; }"))
    bundle, size = tmp_path / "bundle", module.stat().st_size
    write_binaries(bundle, {Path("module.so"): module}, find_libraries([module]))
    shutil.rmtree(system)

    order = (bundle / layout.LOADING_ORDER).read_text().split()
    assert order == ["csmblas.so.3", "csma.so.2"]
    assert (bundle / "module.so").stat().st_size < size
    files = [*[bundle / layout.LIBRARIES / name for name in order], bundle / "module.so"]
    script = "import ctypes, sys; print([*map(ctypes.CDLL, sys.argv[1:])][-1].top())"
    assert run(sys.executable, "-c", script, *files) == "42\n"
