"""Raw Snappy blocks."""

from csm.errors import data_loss
from csm.process.forking import delaying_fork

# No instruction of the format gives more than 64 bytes for 3.
_MOST_GROWTH = 22


def compress(data: bytes) -> bytes:
    with delaying_fork():
        import cramjam

    return bytes(cramjam.snappy.compress_raw(data))


def decompress(block: bytes) -> bytes:
    with delaying_fork():
        import cramjam

    try:
        if cramjam.snappy.decompress_raw_len(block) > _MOST_GROWTH * len(block):
            raise data_loss("a Snappy block states a size that it cannot hold")
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        raise data_loss("a Snappy block is damaged") from None
