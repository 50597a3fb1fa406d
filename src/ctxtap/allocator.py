"""Setting the options of glibc's memory allocator."""

import ctypes
import sys
from contextlib import suppress

# The numbers of mallopt's options, from <malloc.h>.
M_TRIM_THRESHOLD = -1
"""How much free memory the heap may keep."""
M_MMAP_THRESHOLD = -3
"""The size from which a block gets pages of its own, which go back to the system with it."""
M_ARENA_MAX = -8
"""How many heaps the threads may have."""


def set_option(option: int, value: int) -> None:
    """Set an option for this whole process. Without glibc, do nothing."""
    if sys.platform != "linux":
        return
    with suppress(OSError, AttributeError):  # Another C library has no mallopt.
        ctypes.CDLL(None).mallopt(option, value)
