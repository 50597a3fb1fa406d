"""Keeps a long import's memory from growing with requests that are very large."""

import ctypes
import sys
from functools import cache

# The option of glibc's `mallopt` for the size from which a block gets pages of its own.
_M_MMAP_THRESHOLD = -3
_LARGE_BLOCK_BYTES = 2**18


@cache
def return_large_blocks() -> None:
    """Have the allocator give each large block back to the system when it is freed.

    glibc keeps blocks of up to 32 MB for reuse. Each request is a little larger than the last, so
    none fits, and the process grows to twice what it uses. Giving them back costs some speed.
    """
    if sys.platform != "linux":
        return
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
