"""Lossless compression, with context models as experts under log loss.

>>> packed = compress(b"to be or not to be, " * 50)
>>> len(packed) < 60, decompress(packed)[:9]
(True, b'to be or ')
"""

from hedgerow.problems.compression.codec import compress, decompress

__all__ = ["compress", "decompress"]
