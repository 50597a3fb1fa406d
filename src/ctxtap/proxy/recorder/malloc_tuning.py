"""Making glibc keep freed memory.

It would hand each large body's pages back to the system, and fault them in again for the next.
"""

from ctxtap import allocator

_OPTIONS = {
    # A body of up to this size, which nearly all are, comes from the heap and can be reused.
    allocator.M_MMAP_THRESHOLD: 16 * 2**20,
    # The heap may keep this much free, which is room for a few such bodies.
    allocator.M_TRIM_THRESHOLD: 64 * 2**20,
    # All threads share one heap, so that much is kept only once.
    allocator.M_ARENA_MAX: 1,
}


def keep_freed_memory() -> None:
    """Tune the allocator of this whole process. Without glibc, do nothing."""
    for option, value in _OPTIONS.items():
        allocator.set_option(option, value)
