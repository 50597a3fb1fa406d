"""Remembering work on blocks, because an agent resends its whole history every turn."""

from collections.abc import Hashable

_CHARACTERS, _OVERHEAD = 16 * 2**20, 1000


class Memo[T]:
    """Bounded by the text that it holds. When full it starts again, which costs one slow request."""

    def __init__(self) -> None:
        self._values: dict[Hashable, T] = {}
        self._size = 0
        self.get = self._values.get

    def put(self, key: Hashable, value: T, characters: int) -> T:
        self._size += characters + _OVERHEAD
        if self._size > _CHARACTERS:
            self._values.clear()
            self._size = characters + _OVERHEAD
        self._values[key] = value
        return value
