"""The keywords that say what `ablate` and `bisect` may remove."""

from ctxtap.api.keywords import ScopeKeywords, as_list
from ctxtap.errors import InputError
from ctxtap.experiments.core.search_space import Scope
from ctxtap.userfiles import UserText

_LEVELS = ("mine", "blocks", "instructions", "tools")


def scope_of(keywords: ScopeKeywords, material: UserText | None = None) -> Scope:
    """Return the scope among some keywords."""
    over = as_list(keywords.get("over"))
    for level in over:
        if level not in _LEVELS:
            raise InputError(f"over must be one of {', '.join(_LEVELS)}, not {level!r}.")
    return Scope(
        over=over,
        keep=as_list(keywords.get("keep")),
        include=as_list(keywords.get("include")),
        filler=bool(keywords.get("filler")),
        delete=bool(keywords.get("delete")),
        material=material,
    )
