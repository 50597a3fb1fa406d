"""`stringified-object`: what is printed for an object, or for no value, in a value's place."""

import re
from collections.abc import Iterator

from ctxtap.analysis.detectors.base import DetectorInput, Finding, some_quoted
from ctxtap.analysis.detectors.missing_values import missing_values
from ctxtap.analysis.detectors.standing import Text
from ctxtap.analysis.detectors.surroundings import first_matches
from ctxtap.context.model import Span

_ADDRESS = r"0x[0-9a-fA-F]{4,16}"
# A pattern is compiled and run only if the text holds its key, which is far quicker to find.
_REPRS = {
    # JavaScript
    "[object ": r"\[object [A-Z]\w{1,40}\](?:,? ?\[object [A-Z]\w{1,40}\])*",
    "Promise {": r"Promise \{ ?<(?:pending|rejected)>[^{}\n]{0,80}\}",
    "[Object]": r"\[Object\](?!\()",
    "Function": r"\[(?:Async)?Function(?:: \w{1,60}| \(anonymous\))\]",
    # Python
    " at 0x": rf"<[\w.][\w.<> '-]{{0,150}} at {_ADDRESS}[^<>\n]{{0,80}}>",
    "<bound method": r"<bound method [\w.]{1,100} of ",
    "<Response [": r"<Response \[\d{3}[\w ]{0,30}\]>",
    " pending": r"<(?:Task|Future) pending[^\n>]{0,100}>?",
    "<_io.": r"<_io\.\w{1,30} [^\n>]{0,200}>",
    " object (": r"<\w{1,60}: \w{1,60} object \(\w{1,40}\)>",
    # Java and Kotlin. An e-mail address or an image's digest has no class's name before its @.
    "@": (
        r"(?<![\w.$\[@/-])(?:(?:[a-z]\w{0,30}\.){0,12}[A-Z][a-z][\w$]{1,60}"
        r"|\[{1,3}(?:[BCDFIJSZ]|L[\w.$]{1,100};))@(?=[a-f]{0,7}\d)[0-9a-f]{6,8}(?![\w-]|\.\w)"
    ),
    # Ruby, Perl, PHP, Dart and Swift
    "#<": rf"#<[A-Z][\w:]{{0,80}}:{_ADDRESS}[^<>\n]{{0,200}}>?",
    "(0x": rf"(?:HASH|ARRAY|CODE|SCALAR)\({_ADDRESS}\)",
    " id #": r"(?:Resource|Object) id #\d+",
    "Instance of '": r"Instance of '[A-Z_][\w<>, ?]{0,80}'",
    'Optional("': r'Optional\("[^"\n]{0,100}"\)',
    # C#
    "System.": r"System\.(?:[\w.+]{1,100}`\d[\w+]{0,60}\[[^\n\]]{1,200}\]+|\w{1,20}\[\]|Object\b)",
    # Go
    "0xc0": r"0xc0[0-9a-f]{8}\b",
    "%!": r"%![a-z]\((?!MISSING)[^()\n]{1,100}\)",
}
# An @ alone is too common a key.
_HASH_CODE = re.compile(r"@[0-9a-f]{6}")


def detect(given: DetectorInput) -> Iterator[Finding]:
    for stretch in given.stretches:
        content = stretch.text.content
        if spans := stretch.text.scanned(_objects):
            complaint = "has an object's name in place of its content"
            fix = "Await it if it is a promise, then send its text or its JSON."
        elif spans := stretch.text.scanned(missing_values):
            complaint = "has a word for no value, where a value belongs"
            fix = "Find out why the value was missing, or leave that text out when it is."
        else:
            continue
        quoted = some_quoted(content[slice(*span)] for span in spans)
        yield Finding.at(
            stretch.passage(*spans[0]), "stringified-object", f"{complaint}: {quoted}.", fix
        )


def _objects(text: Text) -> list[Span]:
    content = text.content
    # A file may hold anything, but a result that holds nothing else is no file.
    must_be_whole = text.standing in ("file", "typed")
    if must_be_whole and "\n" in content.strip():
        return []
    spans = []
    for key, pattern in _REPRS.items():
        if key in content and (key != "@" or _HASH_CODE.search(content)):
            spans += [match.span() for match in first_matches(re.compile(pattern), content)]
    if must_be_whole:
        return [span for span in spans if text.around.is_whole_text(span)]
    return sorted(span for span in spans if _takes_a_values_place(text, span))


def _takes_a_values_place(text: Text, span: Span) -> bool:
    around = text.around
    if around.is_whole_text(span):
        return True
    if around.fills_a_fence(span):
        return not around.is_shown(span) and not around.talks_of_bugs
    is_a_field = text.standing == "data" and around.is_value(span)  # such as `result=…`
    if around.is_in_backticks(span) or (around.is_code(span) and not is_a_field):
        return False
    if text.standing in ("turn", "data") and around.talks_of_bugs:
        return text.standing == "data" and around.is_value(span) and not around.is_shown(span)
    if around.is_value(span):
        # "Error: [object Object]" has lost its message, whatever the label says.
        is_built = text.standing == "data" or (
            text.standing == "prompt" and not around.talks_of_bugs
        )
        return is_built or not around.is_shown(span)
    if around.is_quoted(span) and text.standing != "data":
        return False
    return not around.is_shown(span)
