IDLE_BUDGET: int

class Arena: ...

class ArenaPool:
    @property
    def idle_bytes(self) -> int: ...
