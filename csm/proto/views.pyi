from typing import Any, final

@final
class View:
    def SerializeToString(self) -> bytes: ...

def view_of(type_name: str, data: bytes, source: object) -> Any: ...
