import numpy as np
import pytest

from csm import Error
from csm.dtypes import box
from csm.ops.context import Site
from tests.ops.array_kernels import Context, i32, kernel


def test_assert_shows_its_data():
    with pytest.raises(Error, match=r"assertion failed: \[too big\] \[0 1 2\.\.\.\]"):
        kernel("Assert")(np.array(False), [box(b"too big"), np.arange(5)])


def test_format_leaves_out_the_middle():
    text = kernel("StringFormat")([np.arange(9).reshape(3, 3)], summarize=1)
    assert text.item() == b"[[0 ... 2]\n ...\n [6 ... 8]]"


def test_printed_control_characters_stay_text(capsys):
    kernel("PrintV2")(box(b"\x1b[2J\xff\tok"), context=Context(), output_stream="stdout")
    assert capsys.readouterr().out == "\\x1b[2J\\xff\tok\n"


def test_print_stops_after_first_n(capsys):
    site = Site("print")
    for value in range(3):
        kernel("Print")(i32(0), [i32(value)], site=site, message="x=", first_n=2)
    assert capsys.readouterr().err == "x=[0]\nx=[1]\n"


def test_printing_to_a_file_needs_permission(tmp_path):
    with pytest.raises(Error, match="PERMISSION_DENIED"):
        kernel("PrintV2")(box(b"x"), context=Context(), output_stream=f"file://{tmp_path}/log")
    assert not (tmp_path / "log").exists()
