AVAILABLE: tuple[str, ...]
CHOSEN: str
LANES: int
MAPS: frozenset[str]
HAS_DOT_PRODUCTS: bool
