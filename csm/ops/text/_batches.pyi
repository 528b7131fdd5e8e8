from csm.dtypes import Array

class Tokens:
    def columns(self) -> tuple[Array, Array, Array, Array]: ...
    def spelled(
        self,
        prefix: bytes = b"",
        unknown: bytes | None = None,
        unknown_id: int = -1,
        known: object = None,
    ) -> Array: ...
