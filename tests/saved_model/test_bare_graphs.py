import numpy as np
import pytest

import csm
from csm.dtypes import DType
from csm.proto import messages
from tests.graph.building import FLOAT, const, graph, node

FROZEN = graph(const("two", 2), node("y", "Neg", "two", T=FLOAT))
META = messages.MetaGraphDef(
    meta_info_def={"meta_graph_version": "1", "tags": ["train"]},
    graph_def=graph(
        node("v", "VariableV2", dtype=FLOAT, shape=()),
        const("file", b"model", DType.string),
        const("keys", [b"v"], DType.string),
        const("slices", [b""], DType.string),
        node("read", "RestoreV2", "file", "keys", "slices", dtypes=(FLOAT,)),
        node("restore", "Assign", "v", "read", T=FLOAT),
    ),
    saver_def={"filename_tensor_name": "file:0", "restore_op_name": "restore"},
)
FORMS = {
    "binary": lambda message: message.SerializeToString(),
    "text": lambda message: str(message).encode(),
    "windows": lambda message: str(message).replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("message", [FROZEN, messages.MetaGraphDef(graph_def=FROZEN)])
def test_any_form_under_any_name(tmp_path, form, message):
    data = FORMS[form](message)
    files = [tmp_path / name for name in ("g.pb", "g.pbtxt", "g.meta", "g")]
    for file in files:
        file.write_bytes(data)
    for source in (message, data, *files, str(files[0])):
        assert csm.load_graph(source).run("y") == [-2]


@pytest.mark.parametrize("form", FORMS)
def test_variables_come_from_the_checkpoint_named_or_beside(tmp_path, form):
    file = tmp_path / "model.ckpt-7.meta"
    file.write_bytes(FORMS[form](META))
    csm.checkpoint.write(tmp_path / "other", {"v": np.float32(2)})
    with pytest.raises(csm.Error, match="FAILED_PRECONDITION"):
        csm.load_graph(file).run("v")
    csm.checkpoint.write(tmp_path / "model.ckpt-7", {"v": np.float32(1)})
    assert csm.load_graph(file).run("v") == [1]
    assert csm.load_graph(file, checkpoint=tmp_path / "other").variable("v").numpy() == 2
    assert csm.load_graph(META, checkpoint=tmp_path / "other.index").run("v") == [2]


def test_bad_input(tmp_path):
    csm.checkpoint.write(tmp_path / "wrong", {"w": np.float32(1)})
    cases = [
        ((tmp_path / "absent.pb",), "NOT_FOUND.*absent.pb"),
        ((tmp_path,), "csm.load"),
        ((b"",), "DATA_LOSS.*no nodes"),
        ((FROZEN.SerializeToString()[:-3],), "DATA_LOSS"),
        ((b"node { name: }",), "DATA_LOSS.*as text"),
        ((7,), "not int"),
        ((graph(node("y", "Neg", "absent")),), "'y' reads 'absent'"),
        ((FROZEN, tmp_path / "wrong"), "no Saver"),
        ((META, tmp_path / "absent"), "NOT_FOUND.*no checkpoint"),
        ((META, tmp_path / "wrong"), "NOT_FOUND: restoring.*'v'"),
    ]
    for arguments, complaint in cases:
        with pytest.raises(csm.Error, match=complaint):
            csm.load_graph(*arguments)


def test_names_may_be_numpy_s_strings():
    model = csm.load_graph(graph(node("x", "Placeholder", dtype=FLOAT, shape=())))
    assert model.run(np.array(["x:0"]), {np.str_("x:0"): 3}) == [3]
