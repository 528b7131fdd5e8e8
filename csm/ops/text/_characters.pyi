from collections.abc import Callable

class CharacterTable:
    def __new__(cls, describe: Callable[[int], tuple[int, ...]]) -> CharacterTable: ...
