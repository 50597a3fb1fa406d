"""`unfilled-placeholder`: a template's variable that reached the model in place of its value."""

import re
from collections.abc import Iterator

from ctxtap.analysis.detectors.base import DetectorInput, Finding, some_quoted
from ctxtap.analysis.detectors.standing import Text
from ctxtap.analysis.detectors.surroundings import first_matches
from ctxtap.context.model import Span

_NAME = r"[^\W\d][\w.?]{0,60}(?:\[[\w'\"]{1,30}\][\w.]{0,30})?"
_SPELLINGS = {
    # What Go prints for a value that it was not given.
    "missing": r"<no value>|%![a-z]\(MISSING\)",
    # Syntax that little but a template uses.
    "template": (
        r"\{\{\{?[-~]? {0,3}[#$.>]?[\w@][^{}\n:,]{0,80}\}\}\}?"  # Jinja, Handlebars, Go
        r"|\{%-? ?(?:if|for|include|set|block) [^%\n]{1,100}%\}|<%[=-] ?[^%\n]{1,80}%>"
        rf"|\$\{{ ?{_NAME}(?:\(\)|:-?[^{{}}\n]{{0,30}})? ?\}}|#\{{@?{_NAME}\}}|%\{{{_NAME}\}}"
        r"|%\(\w{1,40}\)[sdrf]|<<[A-Z][A-Z_]{2,40}>>|@@\w{2,40}@@|%%\w{2,40}%%"
        r"|__[A-Z][A-Z_]{2,40}__|\[\[(?:[A-Z]{2,20}|\w{1,20}_\w{1,20})\]\]"
        r"|\[(?:INSERT|Insert|insert|PASTE|Paste)[ _][^\[\]\n]{2,60}\](?!\()"
        r"|\[(?:YOUR|COMPANY|CUSTOMER|USER|PRODUCT)[ _][A-Z_ ]{2,30}\](?!\()"
    ),
    # Syntax that people also write, to describe a format or to name a shell's variable.
    "loose": (
        rf"\{{(?:{_NAME}|\d)(?:![rs])?(?::[<>,.\d]{{1,6}}[dfs%]?)?\}}|\{{\}}"
        r"|%(?:\d\$)?(?:[sdv]|\.\df)(?!\w)|%[A-Z][A-Z_]{2,40}%"
        # A price that has no value is for `stringified-object`.
        r"|\$(?!(?:NaN|nan|undefined|None|null|nil)\b)[A-Za-z][A-Za-z_]{2,40}\b"
    ),
}
_PLACEHOLDER = re.compile(
    # The first character is tested alone, which is many times quicker than trying each spelling.
    r"(?=[{$#%<@_\[])(?:" + "|".join(f"(?P<{k}>{v})" for k, v in _SPELLINGS.items()) + ")"
)
# The usual names of what a program puts into a prompt, as against what a model is to write.
_INPUT_NAME = re.compile(
    r"context|question|query|input|history|instructions|document|docs|schema|scratchpad|memory"
    r"|language|persona|tools|tool_names|today|current_?(?:date|time)|user_?(?:name|message)"
    r"|transcript|arguments|\btext\b",
    re.IGNORECASE,
)
_DOCUMENTS_THEM = re.compile(
    r"placeholder|templat|variable|interpolat|substitut|\bsyntax|literal|verbatim|merge tag"
    r"|jinja|handlebars|mustache|liquid|printf|f-string|format (?:string|specifier)|braces|brackets"
    r"|\btokens? (?:like|such as)|\bsql\b|parameteri[sz]|\bbearer\b"
    r"|platzhalter|marcador|plantilla|プレースホルダ|テンプレート|占位符|模板|变量"
)
# These are everyday words too, so in an earlier sentence they are about something else.
_SAYS_HOW_TO_TREAT_IT = re.compile(
    r"\b(?:unchanged|untouched|intact|as[ -]is|replaced?|fill(?:s|ed)? in|stands? for)\b"
)
_DESCRIBES_A_FORMAT = re.compile(
    r"\b(?:format\w*|form|pattern|structure|convention|naming|examples?|e\.g|such as|layout)\b"
    # These introduce a format only if it comes next: `say "Hi {name}"`, but not "say it to {name}".
    r"|\b(?:(?:reply|respond|answer|start|begin|end|prefix) with|say|write|output|returns?|gives"
    r"|like this|as follows)(?: only| exactly)?(?:\s*[:\"'“]|\s*$)|\blike\s*[:\"'“]"
)
# What follows this is the shape of a reply, even past a blank line or a heading.
_ORDERS_A_FORMAT = re.compile(
    r"\b(?:format|structure|lay out) (?:\w{1,12} ){0,2}(?:answer|repl|response|output)"
    r"|\b(?:this|following) (?:format|structure|layout)",
    re.IGNORECASE,
)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?]\s)(?<!e\.g\. )(?<!i\.e\. )(?<!\d\. )")
_SENTENCE_THAT_LEADS_ON = re.compile(
    r"\b(?:following|follows|below|this|these|here)\b[^:]*$|^[^:]*\n$"  # to what comes next
    r"|:\s*\n|:.*[{<$%]|\s[\"'“][^\"'”]*$",  # into a specimen, which may have several sentences
    re.IGNORECASE,
)
# A person quotes a text that they were sent, or hands one in to be translated.
_PASSES_IT_ON = re.compile(r"\bi (?:got|get|received|see|saw)\b|\bsays\b|translat[^:]{0,60}: *\w")
_PROMPT_ON_TEMPLATES = re.compile(r"placeholder|templat|locali[sz]|i18n|merge tag", re.IGNORECASE)
# A path, an address, an identifier or a formula, of which the match is only a part.
_JOINED_BEFORE = re.compile(r"(?:[/\\^_}\]=@]|[A-Za-z0-9][.:-]?)$")
_JOINED_AFTER = re.compile(r"[/\\_({\[]|[.:-]?[A-Za-z0-9{]")
_JSON_KEY_BEFORE = re.compile(r"""["']\s?:\s?[\["']*[^"']*$""")
# JSON is taken for the shape of a reply, unless it has such a label and nothing asks for a shape.
_IN_A_RECORD = re.compile(
    r"(?:^|\. ) *(?:(?:user|customer|current) )?"
    r"(?:profile|customer|account|context|session|order|data|details|info)"
    r":\s*\{(?:[^{}]|\{[^{}]*\})*$",
    re.IGNORECASE | re.MULTILINE,
)
_ASKS_FOR_A_SHAPE = re.compile(
    r"json|schema|format|shape|structure|output|example|extract|\breturn\b|\bfill"
    r"|\b(?:reply|respond|answer) (?:only )?(?:with|as|like)",
    re.IGNORECASE,
)
_SPEAKS_OF_SETS = re.compile(r"\b[a-z] ?= ?[{ ]|\b(?:the set|subsets?|empty set)\b|[∈∉⊂⊆∪∩∅]")
# Markdown's bold has the look of `__NAME__`.
_STRESSED_WORD = re.compile(
    r"__(?:NEVER|ALWAYS|NOT|MUST|SHOULD|CANNOT|ONLY|ALL|ANY|EVERY|BOTH|AND|VERY|EXACTLY|STRICTLY"
    r"|BEFORE|AFTER|FIRST|STOP|IMPORTANT|CRITICAL|REQUIRED|WARNING|CAUTION|NOTE|REMEMBER)__"
)
_WORD = re.compile(r"[^\W\d]{2}")
# In characters. A judgement: a result this short is a program's own message, and no document.
_LONGEST_MESSAGE = 200
# In characters. A judgement: how long the shape of a reply may be.
_FORMAT_REACH = 400


def detect(given: DetectorInput) -> Iterator[Finding]:
    is_about_templates = False
    for stretch in given.stretches:
        text = stretch.text
        spans = text.scanned(_unfilled)
        if text.standing == "prompt":
            is_about_templates = is_about_templates or text.scanned(_is_about_templates)
        elif is_about_templates and text.standing in ("turn", "data"):
            # An app that writes or translates templates is given them as its input.
            spans = [span for span in spans if text.around.is_whole_text(span)]
        if spans:
            names = some_quoted(text.content[slice(*span)] for span in spans)
            yield Finding.at(
                stretch.passage(*spans[0]),
                code="unfilled-placeholder",
                complaint=f"has template text in place of a value: {names}.",
                fix="Render the template before it is sent, and give it each value by that name.",
            )


def _is_about_templates(text: Text) -> bool:
    return _PROMPT_ON_TEMPLATES.search(text.content) is not None


def _unfilled(text: Text) -> list[Span]:
    if text.standing in ("file", "client", "typed"):
        return []
    is_document = text.standing == "data" and len(text.content) > _LONGEST_MESSAGE
    if is_document and "<no value>" not in text.content and "(MISSING)" not in text.content:
        return []
    matches = list(first_matches(_PLACEHOLDER, text.content))
    # One that the text explains is meant, wherever else in the text it stands.
    explained = {match[0] for match in matches if _is_explained(text, match.span())}
    return [m.span() for m in matches if m[0] not in explained and _is_unfilled(text, m)]


def _is_explained(text: Text, span: Span) -> bool:
    around = text.around
    above = around.lead_in(span)
    near = f"{above} {around.rest_of_line(span)}"
    close = f"{above} {_still_in_force(around.before(span))} {around.after(span)}".lower()
    # Another placeholder's own name, such as {template}, explains nothing.
    return bool(
        _DOCUMENTS_THEM.search(_PLACEHOLDER.sub("", near))
        or _SAYS_HOW_TO_TREAT_IT.search(_PLACEHOLDER.sub("", close))
    )


def _still_in_force(preceding: str) -> str:
    """Return the text before a place, less the sentences that are over and done with."""
    *earlier, own = _SENTENCE_BREAK.split(preceding)
    return "".join([*filter(_SENTENCE_THAT_LEADS_ON.search, earlier), own])


def _above(text: Text, span: Span) -> str:
    return text.content[max(span[0] - _FORMAT_REACH, 0) : span[0]]


def _is_unfilled(text: Text, match: re.Match[str]) -> bool:
    around = text.around
    span = match.span()
    names_an_input = _INPUT_NAME.search(match[0]) is not None
    if around.is_whole_text(span):
        return match[0] != "{}"
    if names_an_input and around.fills_a_fence(span) and text.standing in ("prompt", "turn"):
        return True
    if around.is_code(span):
        return False
    if match.lastgroup == "missing":
        return not around.is_shown(span)
    if _is_part_of_something(text, match):
        return False
    if text.standing == "data":
        return len(text.content) <= _LONGEST_MESSAGE and _may_be_a_variable(text, match)
    if names_an_input and around.is_value(span) and text.standing in ("prompt", "turn"):
        return not _is_described_as_a_format(text, span, in_lead_in_only=True)
    if text.standing == "turn" and _is_the_subject(text, span):
        return False
    is_in_a_format = _ORDERS_A_FORMAT.search(_still_in_force(_above(text, span)))
    if is_in_a_format and match.lastgroup == "loose" and not names_an_input:
        return False
    if _is_described_as_a_format(text, span, in_lead_in_only=False):
        return False
    return _may_be_a_variable(text, match)


def _is_the_subject(text: Text, span: Span) -> bool:
    """Return whether a person's turn is about the text that holds a span."""
    around = text.around
    if around.talks_of_bugs or around.is_about_programming:
        return True
    return _PASSES_IT_ON.search(around.before(span).lower()) is not None


def _is_part_of_something(text: Text, match: re.Match[str]) -> bool:
    """Return whether a match is in a path, a name, a formula or an example of JSON."""
    span = match.span()
    before = text.around.before(span).removesuffix("\\n")
    after = text.around.after(span)
    if text.content.startswith(("{%", "{{#"), span[0]):
        return False  # A template's logic stands right against its text.
    if match[0].startswith("{{"):  # It is a template's even in an e-mail address or a compound.
        before = before.replace("@", " ")
        after = after.partition("-")[0]
    is_labelled = before.endswith(":") and before.lstrip()[:1].isupper()
    if _JOINED_BEFORE.search(before[-2:]) and not is_labelled:
        return True
    if _JOINED_AFTER.match(after) and not after.startswith("\\n"):
        return True
    if text.standing == "data" or not _JSON_KEY_BEFORE.search(before):
        return False
    is_in_a_record = text.standing == "prompt" and _IN_A_RECORD.search(_above(text, span))
    return not is_in_a_record or text.scanned(_asks_for_a_shape)


def _asks_for_a_shape(text: Text) -> bool:
    return _ASKS_FOR_A_SHAPE.search(text.content) is not None


def _is_described_as_a_format(text: Text, span: Span, in_lead_in_only: bool) -> bool:
    near = _still_in_force(text.around.lead_in(span))
    if in_lead_in_only:
        # A heading right above, such as "Output format:", is the label of this very value.
        return bool(text.around.before(span).strip() and _DESCRIBES_A_FORMAT.search(near))
    before = text.around.before(span).lower()
    # A quotation may be called a format after it ends.
    after = text.around.after(span).lower() if before.count('"') % 2 else ""
    return any(map(_DESCRIBES_A_FORMAT.search, (near, _still_in_force(before), after)))


def _may_be_a_variable(text: Text, match: re.Match[str]) -> bool:
    """Return whether a match in prose is likelier a variable than anything else of that look."""
    around = text.around
    span = match.span()
    spelling = match[0]
    if _STRESSED_WORD.fullmatch(spelling):
        return False
    may_be_a_set = spelling.startswith("{") and not _WORD.search(spelling)
    if may_be_a_set and _SPEAKS_OF_SETS.search(around.rest_of_line(span)):
        return False
    is_technical = text.standing in ("rules", "tool") or around.is_about_programming
    if spelling.startswith(("$", "%", "__")) and spelling.isupper():  # as a shell's variables are
        return not is_technical and (spelling.startswith(("${", "__")) or around.is_value(span))
    if is_technical and (around.is_shown(span) or around.is_next_to_code(span)):
        return False
    if match.lastgroup == "template":
        return not (is_technical and around.is_quoted(span))
    if is_technical:
        is_telling = "_" in spelling or _INPUT_NAME.search(spelling) or around.is_value(span)
        is_named = spelling.startswith("{") and _WORD.search(spelling)
        return bool(is_named and is_telling) and text.standing != "rules"
    if spelling == "{}":  # which is an empty object too
        is_in_a_sentence = around.before(span)[-2:-1].isalpha() and not around.is_shown(span)
        return is_in_a_sentence and "json" not in around.rest_of_line(span)
    if spelling.startswith("{"):
        # One letter is a set in mathematics, and so is any digit but a first argument's.
        if spelling in ("{n}", "{k}"):
            return around.after(span)[1:2].isalpha()
        return bool(_WORD.search(spelling)) or (spelling[1].isdigit() and "{0}" in text.content)
    if spelling.startswith("$") and text.standing == "turn":  # It may be a share, or LaTeX.
        return "_" in spelling or around.is_value(span)
    return not around.is_quoted(span)
