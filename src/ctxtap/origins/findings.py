"""What a search has found out about a request."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxtap.context.ownership import OwnedSpan
from ctxtap.origins.chains import Choices
from ctxtap.origins.fits import Fit
from ctxtap.origins.pieces import Region
from ctxtap.origins.words import bare_lines

_BLANK = re.compile(r"[\s\0]*")
# The most punctuation that is looked at beside a stretch. A judgement.
_EDGE_REACH = 200


@dataclass
class Findings:
    choices: Choices = field(default_factory=dict)
    claims: dict[Region, list[OwnedSpan]] = field(default_factory=lambda: defaultdict(list))
    """The stretches that turned out to be the user's own. They may overlap each other."""

    def claim(self, fits: Sequence[Fit], is_rules: bool = False) -> None:
        """Note that the text from the first of a region's fits to the last is the user's own."""
        region = fits[0].piece.region
        start = region.span.start + _start_of(fits[0])
        end = region.span.start + _end_of(fits[-1])
        self.claims[region].append(OwnedSpan(start, end, "you", is_rules))


def _start_of(fit: Fit) -> int:
    """Return where a piece starts, with any lines of punctuation that the file has before it."""
    text = fit.piece.region.text
    start = fit.piece.start
    if start and text[start - 1] != "\n":
        return _after_blank(text, start)
    known = bare_lines(fit.document.marks_before(fit.start))
    at = start
    for line in reversed(text[max(start - _EDGE_REACH, 0) : start].split("\n")[:-1]):
        at -= len(line) + 1
        for bare in bare_lines(line):
            if bare not in known:
                return start
            known.remove(bare)
            start = at
    return start


def _end_of(fit: Fit) -> int:
    """Return where a piece ends, with any lines of punctuation that the file has after it."""
    text = fit.piece.region.text
    if fit.ends_in_long_value:
        return fit.piece.offset_of(len(fit.piece.words) - fit.trailing_value)
    end = fit.piece.end
    known = bare_lines(fit.document.marks_before(fit.end))
    at = end
    for line in text[end : end + _EDGE_REACH].split("\n"):
        at = min(at + len(line) + 1, len(text))
        for bare in bare_lines(line):
            if bare not in known:
                return _after_blank(text, end)
            known.remove(bare)
            end = at
    return _after_blank(text, end)


def _after_blank(text: str, at: int) -> int:
    blank = _BLANK.match(text, at)
    return blank.end() if blank else at
