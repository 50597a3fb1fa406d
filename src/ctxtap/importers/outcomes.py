"""What became of the things that an import was given."""

from collections.abc import Callable
from dataclasses import dataclass

from ctxtap.errors import InputError

ENTRY_ERRORS = (InputError, ValueError, TypeError, OverflowError, RecursionError)
"""What reading a damaged entry may raise."""


@dataclass(frozen=True)
class Skipped:
    """A file or an entry that was not imported."""

    where: str
    reason: str
    duplicate_of: str | None = None
    """The id of the capture that holds it already, if that is the reason."""


@dataclass(frozen=True)
class Imported:
    """The result of an import."""

    imported: tuple[str, ...]
    """The ids of the new captures, and of those that have gained their reply."""
    skipped: tuple[Skipped, ...]

    @property
    def all_bad(self) -> bool:
        """Whether nothing was imported, and nothing was there already."""
        return not self.imported and not any(skip.duplicate_of for skip in self.skipped)


def unless_damaged[T](where: str, read: Callable[[], T]) -> T | Skipped:
    """Return what `read` makes of an entry, or why the entry is of no use."""
    try:
        return read()
    except InputError as error:
        return Skipped(where, str(error))
    except RecursionError:
        return Skipped(where, "The entry is damaged: its values are nested too deeply.")
    except ENTRY_ERRORS as error:
        return Skipped(where, f"The entry is damaged: {error}.")
