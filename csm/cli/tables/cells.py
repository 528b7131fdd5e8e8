"""Turn a column's cells, which are text or JSON values, into what `to_tensor` takes."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from csm.cli.input_files import parse_json
from csm.dtypes import Array, DType
from csm.errors import invalid

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_INTEGER = re.compile(r"([-+]?\d{1,30})(?:[.,]0{1,2})?")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d*,\d+(?:[eE][-+]?\d+)?\s*")
_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


def is_float(dtype: DType) -> bool:
    return "float" in dtype.name or "complex" in dtype.name


class Cells:
    """Those of one file, whose first decimal `mark` holds for all its numbers."""

    def __init__(self, delimiter: str = "") -> None:
        self.mark = "" if delimiter else "."
        self._delimiter = delimiter

    def values(self, cells: Sequence[Any], dtype: DType, takes_lists: bool) -> Any:
        """It raises for any bad cell, in words that fit if there is just the one."""
        if self._delimiter and not (takes_lists and "[" in "".join(cells)):
            return self._of_texts(cells, dtype)
        if self._delimiter:
            cells = [parse_json(x, "the list") if x.lstrip()[:1] == "[" else x for x in cells]
        usual: set[type] = (
            {float, int} if is_float(dtype) else {str} if dtype is DType.string else {int}
        )
        if set(map(type, cells)) <= usual:
            return self._of_texts(cells, dtype) if dtype is DType.string else cells
        return [self._of_value(cell, dtype, usual) for cell in cells]

    def _of_value(self, cell: Any, dtype: DType, usual: set[type]) -> Any:
        if isinstance(cell, list):
            is_plain = set(map(type, cell)) <= usual
            return cell if is_plain else [self._of_value(x, dtype, usual) for x in cell]
        if cell is None or isinstance(cell, str):
            return self._of_texts([cell or ""], dtype)[0]
        if isinstance(cell, float | Decimal) and dtype is not DType.string:
            is_whole = math.isfinite(cell) and cell == int(cell) and abs(int(cell)) <= 2**53
            return int(cell) if is_whole and not is_float(dtype) else float(cell)
        return cell

    def _of_texts(self, texts: Sequence[str], dtype: DType) -> Any:
        if dtype is DType.string:
            return [encoded(text) for text in texts]
        if is_float(dtype):
            return self._floats(texts)
        if dtype is DType.bool:
            return list(map(_boolean, texts))
        try:
            return list(map(int, texts))
        except ValueError:
            return list(map(_integer, texts))

    def _floats(self, texts: Sequence[str]) -> Array:
        whole, spelled = "".join(texts), texts
        mark = "," if "," in whole else "." if "." in whole else self.mark
        if mark == "," and "," in whole:
            self._check_commas(texts)
            spelled = [text.replace(",", ".") for text in texts]
        try:
            numbers = np.array([float(x.strip() or "nan") for x in spelled], np.float64)
        except ValueError:
            raise invalid(f"{texts[0][:60]!r} is not a number") from None
        if self.mark not in ("", mark):
            raise invalid(f"{texts[0][:60]!r} does not have the file's decimal mark, {self.mark!r}")
        for place in np.flatnonzero(np.isinf(numbers)).tolist():
            if "inf" not in texts[place].lower():
                raise invalid(f"no float can hold {texts[place][:60]}")
        self.mark = mark
        return numbers

    def _check_commas(self, texts: Sequence[str]) -> None:
        marked = [text for text in texts if "," in text or "." in text]
        if not all(map(_DECIMAL_COMMA.fullmatch, marked)):
            raise invalid(f"{marked[0][:60]!r} is not a number")
        is_settled = self.mark == "," or self._delimiter == ";"
        if not is_settled and all(map(_MAYBE_THOUSANDS.fullmatch, marked)):
            advice = "save numbers with a decimal point, and no separator of thousands"
            raise invalid(f"the comma in {marked[0]!r} could mean two things; {advice}")


def encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise invalid("it is not UTF-8 text; save the file as UTF-8") from None


def _integer(text: str) -> int:
    if not (match := _INTEGER.fullmatch(text := text.strip())):
        raise invalid(f"{text[:60]!r} is not an integer" if text else "an integer cannot be empty")
    return int(match[1])


def _boolean(text: str) -> bool:
    if (value := _BOOLEANS.get(text.strip().lower())) is None:
        raise invalid(f"{text[:60]!r} is neither true nor false")
    return value
