"""A root folder that holds only the C library, and programs run in it.

    python tests/bundling/roots.py BUNDLE

checks a bundle that was made elsewhere, as `make test-install` does. The bundle is moved away.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
MOST_BYTES = 110_000_000
# As awkward a place as a user might choose.
PLACE = "/opt/csm 2027-01-02T16:00 é"
_GLIBC = ("libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1")
_ENTER = 'mount --bind -o ro "$0" "$0" && exec chroot "$0" "$@"'
_UNSHARE = ("unshare", "--map-root-user", "--mount")


def can_enter():
    return bool(shutil.which("unshare")) and not subprocess.call([*_UNSHARE, "true"])


def size_of(folder):
    return sum(file.lstat().st_size for file in folder.rglob("*") if not file.is_dir())


class BareRoot:
    """It has no /proc, /dev, /tmp, shell or Python, and cannot be written."""

    def __init__(self, folder, bundle):
        self.folder, self.bundle = folder, folder / PLACE[1:]
        self.bundle.parent.mkdir(parents=True)
        shutil.move(bundle, self.bundle)
        lib = self.bundle / "lib"
        for name in ("digits", "predict"):
            flags = [f"-I{self.bundle}/include", f"-L{lib}", "-lcsm", "-Wl,-rpath,/usr/lib/csm"]
            source = ROOT / f"examples/c/{name}.c"
            strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
            subprocess.run(["cc", *strict, source, *flags, "-o", folder / name], check=True)
        (folder / "usr/lib/csm").mkdir(parents=True)  # a run path cannot hold a colon
        (folder / "usr/lib/csm/libcsm.so").symlink_to(f"{PLACE}/lib/libcsm.so")
        linked = subprocess.check_output(["ldd", self.bundle / "bin/csm"], text=True)
        files = [Path(path) for path in re.findall(r"\s(/\S+) \(0x", linked)]
        libc = next(file for file in files if file.name == "libc.so.6")
        for file in [*files, *map(libc.with_name, _GLIBC)]:
            (folder / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / file.relative_to("/"))
        shutil.copytree(ROOT / "examples/digits", folder / "examples")
        shutil.copytree(FIXTURES / "models", folder / "models")

    def run(self, *command, **variables):
        command = [*_UNSHARE, "sh", "-c", _ENTER, self.folder, *command]
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **variables}
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=env, timeout=120)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    def csm(self, *arguments, **variables):
        return self.run(f"{PLACE}/bin/csm", *arguments, **variables)

    def check_digits(self):
        assert self.run("/digits", "/examples/model") == "This is a 2\n"
        images = "images=@/examples/images.npy"
        answer = json.loads(self.csm("run", "/examples/model", "--input", images, "--json"))
        assert np.mean(answer["digit"] == np.load(self.folder / "examples/labels.npy")) > 0.9

    def check_fixture(self, name):
        """The C example and the command each give the answer that TensorFlow gave."""
        calls = json.loads((FIXTURES / f"answers/{name}.json").read_text())
        call = next(each for each in calls if each.get("signature") == "serving_default")
        inputs = call["inputs"].items()
        words = [f"{key}={x}" for key, values in inputs for x in np.ravel(values).tolist()]
        lines = self.run("/predict", f"/models/{name}", *words).split("\n")[:-1]
        from_c = {key: _elements(text) for key, _, text in (x.partition(":") for x in lines)}
        options = [f"--input={key}={json.dumps(values)}" for key, values in inputs]
        from_command = json.loads(self.csm("run", f"/models/{name}", *options, "--json"))
        for answer in (from_c, from_command):
            assert answer.keys() == call["outputs"].keys()
            for key, wanted in call["outputs"].items():
                if "float" in wanted["dtype"]:
                    np.testing.assert_allclose(np.ravel(answer[key]), wanted["values"], rtol=1e-5)
                else:
                    assert np.ravel(answer[key]).tolist() == wanted["values"]


def _elements(text):
    return [json.loads(word) for word in re.findall(r'"[^"]*"|\S+', text)]


if __name__ == "__main__":
    size = size_of(Path(sys.argv[1]))
    print(f"its bundle: {size / 1e6:.1f} MB")
    assert size <= MOST_BYTES
    with TemporaryDirectory() as scratch:
        root = BareRoot(Path(scratch), sys.argv[1])
        root.check_digits()
        for name in ("jax_layer", "sentiment", "forest"):
            root.check_fixture(name)
