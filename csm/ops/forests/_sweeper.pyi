from csm.ops.forests.parts import Sweep

MOST_DEPTH: int
MOST_ROWS: int

class Sweeper:
    def __init__(self, sweep: Sweep, fewest_rows: float) -> None: ...
    @property
    def fewest_rows(self) -> float: ...
