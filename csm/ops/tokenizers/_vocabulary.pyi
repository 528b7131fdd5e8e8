from csm.dtypes import Array

class Vocabulary:
    def __new__(cls, pieces: Array, rows: Array) -> Vocabulary: ...
