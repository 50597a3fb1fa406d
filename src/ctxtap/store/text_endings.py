"""Hashes of how texts end, by which a reply is known again where a later request quotes it.

An app puts its own words before a summary, and often after it. But the summary's end is still the
end of a sentence or a line. So a reply has one hash, of its last letters, and a request has one for
each of the places where a quotation is likely to end. Spacing, punctuation and tags do not count.
"""

import hashlib
import re
from functools import lru_cache

# In bytes of letters and digits. A reply is known by the longer length, if it is that long: many
# replies close with the same phrase. A shorter text than either could be quoted by chance.
_LENGTHS = (120, 40)
# In characters: enough to hold the longer length, with spaces and tags.
_REACH = 400
# Only this many characters at the end of a text are searched for the ends of sentences.
_SCANNED_LENGTH = 6000
_HASH_BYTES = 6

_NO_LETTER = re.compile(r"</?[\w-]{1,40}>|\\n|[^\w<\\]+|[<\\_]")
_SENTENCE_END = re.compile(r"""[.!?](?=[\s"”<\])])|[。！？\n]|</|["”\]]\s*[.,}]""")
_PARAGRAPH_END = re.compile(r"\n\s*\n|</")


def ending(text: str) -> str | None:
    """Return the hash of a whole text's end, or None if it has no letters."""
    letters = _letters(text[-_REACH:])
    length = next((length for length in _LENGTHS if length <= len(letters)), len(letters))
    return _hashed(letters[-length:]) if letters else None


def possible_endings(text: str, count: int) -> tuple[str, ...]:
    """Return hashes of what stands before a text's last `count` sentence and paragraph ends."""
    return _possible_endings(text[-_SCANNED_LENGTH:], count)


@lru_cache(1024)  # Every turn resends the same opening blocks.
def _possible_endings(text: str, count: int) -> tuple[str, ...]:
    found = []
    for pattern in (_SENTENCE_END, _PARAGRAPH_END):
        ends = [*(match.start() for match in pattern.finditer(text)), len(text)]
        # Several ends may follow one word, as in ".\n</summary>".
        distinct: dict[bytes, None] = {}
        for end in ends[: -4 * count : -1]:
            distinct[_letters(text[max(0, end - _REACH) : end])[-_LENGTHS[0] :]] = None
            if len(distinct) == count:
                break
        for letters in distinct:
            found += [_hashed(letters[-length:]) for length in _LENGTHS if length <= len(letters)]
    return tuple(dict.fromkeys(found))


def _letters(text: str) -> bytes:
    return _NO_LETTER.sub("", text).encode(errors="replace")


def _hashed(letters: bytes) -> str:
    return hashlib.blake2b(letters, digest_size=_HASH_BYTES).hexdigest()
