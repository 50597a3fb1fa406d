"""Finds the prompts and documents that come from the user's own files, other than rules files."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ctxtap.clients.registry import CLIENTS
from ctxtap.origins import disk
from ctxtap.origins.chains import Chain, Choices, chains_of, choose, without_copies
from ctxtap.origins.documents import Document
from ctxtap.origins.file_kinds import FileKind, is_recording
from ctxtap.origins.findings import Findings
from ctxtap.origins.fits import Corpus, Fit
from ctxtap.origins.pieces import Piece, Region
from ctxtap.origins.project import Project, ProjectFile
from ctxtap.origins.templates import as_template, is_code
from ctxtap.origins.words import unescaped

# All of these are judgements. Weights are in words.
# The least that is placed: as a whole literal, as a whole template, and as part of a longer text.
_LITERAL_WEIGHT = 2
_TEMPLATE_WEIGHT = 3
_PART_WEIGHT = 8
# A few short sentences in a row are as telling as one long one, so each further one adds this.
_STATEMENT_WEIGHT = 2
# A template of just the least weight fits too much by chance, unless its values are this short.
_SHORT_VALUES_WEIGHT = 2
# A file may share a sentence or two with a vendor's prompt, but hardly this many in a row.
_OWN_STATEMENTS = 3
# "Thank you" is in many programs, so a turn needs more before it is called the app's.
_TURN_WEIGHT = 4
# Files share licences and imports, so data is placed only if this long, or half of its block.
_DATA_WEIGHT = 40
# Reading this little takes less time than loading what picks among files.
_FEW_FILES = 40
_FEW_BYTES = 100_000
# The characters of shortlisted files that are read: for any request, and for each of its own.
_READ_AT_LEAST = 600_000
_READ_PER_CHARACTER = 3
# Only the latest tool results are looked for, up to this many characters.
_TOOL_RESULT_CHARACTERS = 20_000
# In a larger project none are, because too many files have a line in common with them.
_MANY_FILES = 5_000
# A few-shot answer that is shorter, such as a label, is often named in the prompt too.
_ECHO_WORDS = 4

# Taking this from their ranks puts both kinds of `--source` file before all of the project's own.
_SOURCE_LEAD = FileKind.PROSE + 1

# Where a client loads prompts from. Its folder also holds settings, plans and people's notes.
_LOADED_PROMPT = re.compile(
    r"/(?:agents?|commands?|skills?|prompts?|modes?|output-styles)/|/(?:system\.md|config\.toml)$"
)
_ENDS_A_LINE = re.compile(r"[^\w\n]*+(?:\n|<|\Z)")
_STARTS_A_TEXT = re.compile(r"(?:\A|\n[ \t\r\0]*+\n|[>:])[^\w]*+\Z")
_OPENING_REACH = 40


def search_app(project: Project, regions: Sequence[Region], findings: Findings) -> None:
    """Place the text of a request from the user's own app."""
    prompts = _open_pieces([region for region in regions if _may_be_prompt(region)], findings)
    prompts = _without_echoes(prompts)
    room = _TOOL_RESULT_CHARACTERS if len(project.all_files) <= _MANY_FILES else 0
    data = _open_pieces(_data_regions(regions, room), findings)
    files = {file.path: file for file in project.all_files}
    for rules in project.rules_files():
        path = str(rules.path)
        if not rules.is_per_user and not is_code(path):
            file = files.get(path) or ProjectFile(path, rules.name, FileKind.PROSE)
            files[path] = file if file.is_source else file._replace(kind=FileKind.PROSE)
    for_prompts, for_data = _likely_files(str(project.folder), list(files.values()), prompts, data)

    _place_prompts(project, prompts, for_prompts, findings)
    _place_data(project, data, for_data, findings)


def search_agent(
    project: Project, client: str, regions: Sequence[Region], findings: Findings
) -> None:
    """Place the text that a known client took from the user's prompt folders, or from a source."""
    files = {file.path: file for file in project.source_files if file.kind <= FileKind.PROSE}
    folders = CLIENTS[client].prompt_folders if client in CLIENTS else ()
    for folder in folders:
        for file in project.files_in(folder):
            if _LOADED_PROMPT.search(file.path.removeprefix(str(project.top))):
                files.setdefault(file.path, file._replace(kind=FileKind.SOURCE))
    for rules in project.rules_files():
        if str(rules.path) in files and not files[str(rules.path)].is_named:
            del files[str(rules.path)]
    if not files:
        return

    spoken = [region for region in regions if region.span.owner != "data"]
    pieces = _open_pieces(spoken, findings)
    likely, _ = _likely_files(f"{client} {project.folder}", list(files.values()), pieces, [])
    documents = _templates(project, likely, pieces)
    chains = chains_of(Corpus(list(documents)).fits(pieces))
    clear = [part for chain in chains for part in _by_region(chain) if _is_clearly_own(part)]
    choices = choose(without_copies(clear))
    findings.choices |= choices
    for chain in clear:
        _claim(chain, choices, findings)


def _may_be_prompt(region: Region) -> bool:
    block = region.block
    return region.span.owner in ("you", "user") or (block.by_model and block.kind == "history")


def _without_echoes(pieces: list[Piece]) -> list[Piece]:
    """Return the pieces, less the model's sentences that only repeat its system prompt."""
    in_prompt = [piece for piece in pieces if piece.region.block.kind == "system"]
    prompt = f" {' '.join(word for piece in in_prompt for word in piece.words)} "

    def is_echo(piece: Piece) -> bool:
        is_sentence = piece.region.block.by_model and len(piece.words) >= _ECHO_WORDS
        return is_sentence and f" {' '.join(piece.words)} " in prompt

    return [piece for piece in pieces if not is_echo(piece)]


def _data_regions(regions: Sequence[Region], room: int) -> list[Region]:
    """Return the documents, and the latest tool results that fit in so many characters."""
    chosen = []
    for region in reversed(regions):
        size = region.span.end - region.span.start
        if region.block.kind == "retrieved":
            chosen.append(region)
        elif region.block.kind == "tool_result" and size <= room:
            chosen.append(region)
            room -= size
    return chosen[::-1]


def _open_pieces(regions: Sequence[Region], findings: Findings) -> list[Piece]:
    """Return the pieces that have no place yet."""
    return [piece for region in regions for piece in region.pieces if piece not in findings.choices]


def _likely_files(
    scope: str, files: list[ProjectFile], prompts: list[Piece], data: list[Piece]
) -> tuple[list[ProjectFile], list[ProjectFile]]:
    """Return the files that are worth reading for the prompts, and for the data."""
    if not prompts and not data:
        return [], []
    if len(files) <= _FEW_FILES:
        statuses = [disk.status_of(file.path) for file in files]
        if sum(status.st_size for status in statuses if status) <= _FEW_BYTES:
            return files if prompts else [], files if data else []

    from ctxtap.origins.shortlist import shortlist

    return shortlist(scope, files, prompts, data)


def _texts(
    project: Project, files: list[ProjectFile], pieces: list[Piece]
) -> Iterator[tuple[ProjectFile, str]]:
    """Yield the files with their texts, less recordings, until enough has been read."""
    room = _READ_AT_LEAST + _READ_PER_CHARACTER * sum(piece.end - piece.start for piece in pieces)
    for file in files:
        if room <= 0:
            return
        text = project.text(file.path)
        if text and (file.is_named or not is_recording(file.name, text)):
            room -= len(text)
            yield file, text


def _templates(
    project: Project, files: list[ProjectFile], pieces: list[Piece]
) -> dict[Document, ProjectFile]:
    files = [file for file in files if file.kind != FileKind.RECORDS]
    return {
        Document(file.name, text, as_template(file.name, text), _prompt_rank(file)): file
        for file, text in _texts(project, files, pieces)
    }


def _prompt_rank(file: ProjectFile) -> int:
    """Return a file's kind as a number, but with what the user named before all else."""
    if not file.is_source or file.kind > FileKind.PROSE:
        return file.kind
    rank = file.kind - _SOURCE_LEAD
    if file.is_named:  # It comes before the files in a named folder.
        rank -= 1
    return rank


def _place_prompts(
    project: Project, pieces: list[Piece], files: list[ProjectFile], findings: Findings
) -> None:
    documents = _templates(project, files, pieces)
    chains = chains_of(Corpus(list(documents)).fits(pieces))
    chains = [_without_quotations(chain, documents[chain.document]) for chain in chains]
    chains = [chain for chain in chains if chain.fits and _is_enough(chain)]
    chains = _without_intruders(without_copies(chains, surely_copies_from=FileKind.DOCS))
    choices = choose(chains)
    findings.choices |= choices
    for chain in chains:
        if _is_template(chain, documents[chain.document]):
            _claim(chain, choices, findings)


def _is_enough(chain: Chain) -> bool:
    """Return whether a chain is too much to be chance."""
    if not chain.is_whole:
        return chain.weight + _STATEMENT_WEIGHT * (chain.statements - 1) >= _PART_WEIGHT
    if chain.has_values:
        values = sum(fit.piece.weight for fit in chain.fits) - chain.weight
        if chain.weight == _TEMPLATE_WEIGHT:
            return values <= _SHORT_VALUES_WEIGHT
        return chain.weight > _TEMPLATE_WEIGHT
    return chain.weight >= _LITERAL_WEIGHT


def _without_quotations(chain: Chain, file: ProjectFile) -> Chain:
    """Return a chain less the turns in which the person or the model only says the same."""
    kept: list[Fit] = []
    for part in _by_region(chain):
        region = part.fits[0].piece.region
        if region.span.owner == "you":
            is_kept = True
        elif file.kind == FileKind.TEST or not _is_enough_for_a_turn(chain):
            is_kept = False
        elif _is_template(chain, file) and (part.is_nearly_whole or chain.is_nearly_whole):
            is_kept = True
        else:
            is_kept = part.statements > 1 and not region.block.by_model
        if is_kept:
            kept += part.fits
    return Chain(kept)


def _is_enough_for_a_turn(chain: Chain) -> bool:
    # Labels such as "Context:" and "Question:" are few words, but nobody types them around values.
    labels = sum(fit.is_before_hole for fit in chain.fits)
    return chain.weight >= _TURN_WEIGHT or (labels > 1 and chain.is_whole)


def _is_template(chain: Chain, file: ProjectFile) -> bool:
    """Return whether a chain in a turn is the app's own wording, and no document that it pasted."""
    if file.kind == FileKind.SOURCE:
        return True
    if file.kind != FileKind.PROSE or is_code(file.name):
        return False
    has_hole = chain.document.has_hole(chain.fits[0].start - 1, chain.fits[-1].end + 1)
    return chain.is_nearly_whole and (has_hole or file.is_source)


def _without_intruders(chains: list[Chain]) -> list[Chain]:
    """Return the chains, less each lone sentence that stands where a better chain has a gap.

    That sentence has been edited in its own file, and is in this other one by coincidence.
    """
    gaps: dict[int, float] = {}
    for chain in chains:
        for before, fit in zip(chain.fits, chain.fits[1:], strict=False):
            if not chain.document.has_hole(before.end - 1, fit.start + 1):
                for number in range(before.number + 1, fit.number):
                    gaps[number] = max(gaps.get(number, 0), chain.weight)
    return [
        chain
        for chain in chains
        if chain.is_whole
        or chain.statements > 1
        or gaps.get(chain.fits[0].number, 0) <= chain.weight
    ]


def _place_data(
    project: Project, pieces: list[Piece], files: list[ProjectFile], findings: Findings
) -> None:
    documents = [
        Document(file.name, text, unescaped(text), _data_rank(file))
        for file, text in _texts(project, files, pieces)
    ]
    fits = Corpus(documents).fits(pieces)
    chains = []
    for region, its_fits in groupby(fits, lambda fit: fit.piece.region):
        least = max(_PART_WEIGHT, min(_DATA_WEIGHT, region.weight / 2))
        chains += [chain for chain in chains_of(its_fits) if chain.weight >= least]
    findings.choices |= choose(without_copies(chains))


def _data_rank(file: ProjectFile) -> int:
    if file.kind in (FileKind.TEST, FileKind.RECORDS):
        return 1
    return -1 if file.is_source else 0


def _is_clearly_own(chain: Chain) -> bool:
    """Return whether a chain in an agent's request is a text of the user's that was put in whole.

    A sentence that their file only shares with the vendor's prompt is part of a longer text, in
    the one or in the other.
    """
    if not chain.is_nearly_whole or chain.weight < _TURN_WEIGHT:
        return False
    if chain.statements >= _OWN_STATEMENTS:
        return True
    first = chain.fits[0].piece
    last = chain.fits[-1].piece
    text = first.region.text
    starts = _STARTS_A_TEXT.search(text[max(first.start - _OPENING_REACH, 0) : first.start])
    ends = text.endswith("\n", 0, last.end) or _ENDS_A_LINE.match(text, last.end)
    return chain.is_whole and bool(starts and ends)


def _by_region(chain: Chain) -> list[Chain]:
    return [Chain(list(fits)) for _, fits in groupby(chain.fits, lambda fit: fit.piece.region)]


def _claim(chain: Chain, choices: Choices, findings: Findings) -> None:
    """Call the text of a chain the user's own, except for the values between its fits."""
    rows: list[list[Fit]] = []
    for fit in chain.fits:
        region = fit.piece.region
        is_mostly_value = 2 * fit.matched < len(fit.piece.words) - fit.trailing_value
        if region.span.owner == "you" or is_mostly_value or fit not in choices[fit.piece]:
            continue
        before = rows[-1][-1] if rows else None
        is_next = before and before.piece.region is region and before.number + 1 == fit.number
        if is_next and not rows[-1][-1].ends_in_long_value:
            rows[-1].append(fit)
        else:
            rows.append([fit])
    for row in rows:
        findings.claim(row)
