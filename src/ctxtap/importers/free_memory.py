"""Keeps a long import's memory from growing with requests that are very large."""

from functools import cache

from ctxtap import allocator

_LARGE_BLOCK_BYTES = 2**18


@cache
def return_large_blocks() -> None:
    """Have the allocator give each large block back to the system when it is freed.

    glibc keeps blocks of up to 32 MB for reuse. Each request is a little larger than the last, so
    none fits, and the process grows to twice what it uses. Giving them back costs some speed.
    """
    allocator.set_option(allocator.M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
