"""Plain data with named fields. Defining these as dataclasses would add 6 ms to every start."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda cls: cls


SomeRecord = TypeVar("SomeRecord", bound="Record")


@dataclass_transform(eq_default=False)
class Record:
    """Its fields are its annotations, after those of its bases. It is equal only to itself."""

    fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls.fields += tuple(cls.__annotations__)

    def __init__(self, *values: object) -> None:
        for place, value in enumerate(values):
            setattr(self, self.fields[place], value)


def replace(record: SomeRecord, **changes: Any) -> SomeRecord:
    return type(record)(*[changes.get(name, getattr(record, name)) for name in record.fields])
