import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import csm
from csm.dtypes import DType
from csm.ops.tokenizers import pieces, wordpiece
from tests.graph.building import const, node
from tests.hostile.helpers import assert_refused, run

TEXT = ["The film was good!", "Ünë ﬁlm, ＮＯＴ bad 好"]  # noqa: RUF001


def logits(model, text=TEXT):
    return model.signatures["serving_default"](text=text)["logits"]


def test_threads_share_one_vocabulary(models, monkeypatch):
    built, build = [], wordpiece.Vocabulary
    monkeypatch.setattr(wordpiece, "Vocabulary", lambda *x: built.append(x) or build(*x))
    model = csm.load(models / "sentiment")
    # Each batch has characters that no table has met yet.
    batches = [[f"good {chr(0x1E00 + 8 * n + k)} film" for k in range(8)] * 20 for n in range(32)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda text: logits(model, text), batches))
    np.testing.assert_array_equal(results, [logits(model, text) for text in batches])
    assert len(built) == 1


def test_sentencepiece_is_built_at_loading(models, monkeypatch):
    model = csm.load(models / "tokenizers")
    monkeypatch.setattr(pieces.PieceModel, "__init__", None)
    assert model.function("pieces")(["a film"])["text"].tolist() == [b"a film"]


def test_pickling(models):
    model = csm.load(models / "sentiment")
    expected = logits(model)
    np.testing.assert_array_equal(logits(pickle.loads(pickle.dumps(model))), expected)
    model = csm.load(models / "tokenizers")
    expected = model.function("pieces")(TEXT)
    np.testing.assert_equal(pickle.loads(pickle.dumps(model)).function("pieces")(TEXT), expected)


def test_what_is_imported_and_what_is_missing(models):
    program = f"""
import json, sys, csm
csm.load({str(models / "static_table")!r}).function("lookup")("foo")
print(json.dumps([name for name in sys.modules if "tokenizers" in name]))
sys.modules["sentencepiece"] = None
csm.load({str(models / "sentiment")!r}).signatures["serving_default"](text=["good"])
model = csm.load({str(models / "tokenizers")!r})
model.function("fast_pieces")(["good"])
model.function("pieces")(["good"])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert json.loads(done.stdout) == []
    assert "line 9" in done.stderr
    assert "UNIMPLEMENTED" in done.stderr
    assert "pip install 'csm[text]'" in done.stderr


def splitting(text, pattern):
    strings = {"text": [text], "pattern": pattern, "kept": b""}
    inputs = [const(name, value, DType.string) for name, value in strings.items()]
    return *inputs, node("y", "RegexSplitWithOffsets", *strings)


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [(b"(x*)", "empty string"), (b"($)", "empty string"), (b"(x)|b", "group")],
)
def test_delimiters_that_tensorflow_cannot_survive(pattern, problem):
    assert_refused("INVALID_ARGUMENT", problem, *splitting(b"abc", pattern))


def test_a_long_run_of_marks_is_sorted():
    count = 200_000
    text = const("text", ("a" + "\u0301\u0316" * count).encode(), DType.string)
    result = run(text, node("y", "NormalizeUTF8", "text", normalization_form="NFC"), timeout=20)
    assert result.item().decode() == "á" + "\u0316" * count + "\u0301" * (count - 1)
