"""The failures we expect. Each message names the cause and the next step; anything else is a bug."""


class CtxtapError(Exception):
    exit_code = 2


class InputError(CtxtapError):
    """Bad usage or input."""


class LimitError(InputError):
    """Input past one of the stated limits."""


class EditError(InputError):
    """An edit that would leave no valid request."""


class OutsideError(CtxtapError):
    """The upstream or the environment failed."""

    exit_code = 3
