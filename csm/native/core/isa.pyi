AVAILABLE: tuple[str, ...]
CHOSEN: str
LANES: int
MAPS: frozenset[str]
