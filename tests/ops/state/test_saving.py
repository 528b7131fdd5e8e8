from types import SimpleNamespace

import numpy as np
import pytest

from csm import Code, Error
from csm.checkpoint import read, write
from csm.dtypes import DType
from csm.ops.file_gate import FileGate
from csm.ops.state import restoring, saving, single_files
from tests.checkpoint.samples import data_file, refused


def strings(value):
    return np.array(np.char.encode(np.array(value, str)), object)


@pytest.fixture
def ops(tmp_path):
    """The kernels, allowed into the folder `in` and not into `out`."""
    for name in ("in", "out"):
        write(tmp_path / name / "ckpt", {"a": [1, 2]})
    gate = FileGate([tmp_path / "in"], [tmp_path / "in"])
    context = SimpleNamespace(files=gate, reserve=lambda *_: None, poll=lambda: None)
    typed = {"dtypes": (DType.int64,), "context": context}

    def path(name):
        return strings(f"{tmp_path}/{name}")

    return SimpleNamespace(
        save=lambda name, key, spec, value: saving.save(
            path(name), strings([key]), strings([spec]), [np.int64(value)], **typed
        ),
        restore=lambda name, spec="": restoring.restore(
            path(name), strings(["a"]), strings([spec]), **typed
        )[0].tolist(),
        merge=lambda names, target: saving.merge_checkpoints(
            np.stack(list(map(path, names))), path(target), context=context
        ),
    )


def test_more_shards_than_are_opened_at_once(ops, tmp_path):
    parts = [f"in/temp/part-{n}" for n in range(70)]
    for n, part in enumerate(parts):
        ops.save(part, "a", f"70 {n},1", [n])
    ops.merge(parts, "in/ckpt")
    assert ops.restore("in/ckpt") == list(range(70))
    assert ops.restore("in/ckpt", "70 62,3") == [62, 63, 64]
    assert sorted((tmp_path / "in").iterdir()) == sorted(read(tmp_path / "in/ckpt").files)


def test_merging_a_checkpoint_into_itself(ops, tmp_path):
    ops.merge(["in/ckpt"], "in/ckpt")
    ops.save("in/more", "b", "", 3)
    ops.merge(["in/ckpt", "in/more"], "in/ckpt")
    assert (ops.restore("in/ckpt"), read(tmp_path / "in/ckpt")["b"]) == ([1, 2], 3)
    assert len(list((tmp_path / "in").iterdir())) == 3


def test_every_file_passes_the_gate(ops, tmp_path):
    (tmp_path / "in/door").symlink_to(tmp_path / "out")
    write(tmp_path / "in/linked", {"a": [1, 2]})
    data_file(tmp_path / "in/linked").unlink()
    data_file(tmp_path / "in/linked").symlink_to(data_file(tmp_path / "out/ckpt"))
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.glob("*/*")}
    for name in ("out/ckpt", "in/../out/ckpt", "in/door/ckpt", "in/linked", "in", "out/new/ckpt"):
        with refused("PERMISSION_DENIED"):
            ops.restore(name)
        with refused("PERMISSION_DENIED"):
            ops.save(name, "a", "", 0)
        with refused("PERMISSION_DENIED"):
            ops.merge([name], "in/stolen")
        with refused("PERMISSION_DENIED"):
            ops.merge(["in/ckpt"], name)
    assert before == {path: path.is_file() and path.read_bytes() for path in tmp_path.glob("*/*")}


def test_single_files_stay_inside_the_allowed_folder(tmp_path):
    gate = FileGate([tmp_path / "in"], [tmp_path / "in"])
    context = SimpleNamespace(files=gate, reserve=lambda *_: None)

    def save(name):
        path, typed = strings(f"{tmp_path}/{name}"), {"T": (DType.int64,), "context": context}
        single_files.save_to_file(path, strings(["a"]), [np.int64([1, 2])], **typed)

    def restore(name):
        path = strings(f"{tmp_path}/{name}")
        return single_files.restore_from_files(path, strings("a"), dt=DType.int64, context=context)

    save("in/file")
    assert restore("in/f*").tolist() == [1, 2]
    (tmp_path / "in/link").symlink_to(tmp_path / "outside")
    (tmp_path / "outside").write_bytes((tmp_path / "in/file").read_bytes())
    (tmp_path / "in/short").write_bytes((tmp_path / "in/file").read_bytes()[1:])
    for action, name, code in (
        (save, "outside", Code.PERMISSION_DENIED),
        (save, "in/link", Code.PERMISSION_DENIED),
        (restore, "in/../out*", Code.PERMISSION_DENIED),
        (restore, "in/l*", Code.PERMISSION_DENIED),
        (restore, "in/short", Code.DATA_LOSS),
    ):
        with pytest.raises(Error) as refusal:
            action(name)
        assert refusal.value.code == code
