"""`ctxtap report`: a capture or a run as one file, in Markdown or HTML."""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from ctxtap.analysis.changes.diff import diff_captures
from ctxtap.experiments.core.results import RunResult
from ctxtap.masking.masker import Masker
from ctxtap.results import Result
from ctxtap.store.capture import Capture
from ctxtap.store.masked_store import MaskedStore
from ctxtap.store.run_journal import run_masker
from ctxtap.store.runs import StoredRun, read_run
from ctxtap.text import clip, plural
from ctxtap.userfiles import UserText
from ctxtap.views.document import Attachment, Command, Document, Element, Listing, Paragraph
from ctxtap.views.documents.capture import capture_document
from ctxtap.views.documents.diagnose import finding_lists, question_list
from ctxtap.views.documents.stored_run import document_of, stored_result
from ctxtap.views.html import render
from ctxtap.views.html.capture_details import CaptureDetails, capture_details
from ctxtap.views.html.marks import marks_of
from ctxtap.views.html.run_causes import how_sure
from ctxtap.views.html.turns import turns_and_cache
from ctxtap.views.json_output import as_json
from ctxtap.views.markdown import as_markdown

# A report goes to other people, so its commands name the default store and no path of ours.
_ANY_STORE = Path("dumps")
# A longer table would push the reply out of sight in a ticket.
_MOST_BLOCKS = 60


def wants_markdown(out: Path | None) -> bool:
    """Return whether a report to this file, or with none to stdout, should be Markdown."""
    return out is None or out.suffix.lower() in (".md", ".markdown", ".txt")


def run_report(folder: Path, markdown: bool) -> str:
    """Return the report of a stored run, in Markdown or else in HTML."""
    stored = read_run(folder)
    # The run may be older than masking, or than a `redact` pattern.
    masker = run_masker()
    run = StoredRun(folder, stored.header, masker.value(stored.result), masker.text(stored.error))
    result = stored_result(run)
    document = document_of(run, result)
    elements = [
        replace(element, mask=masker.request) if isinstance(element, Attachment) else element
        for element in document.elements
    ]
    document = replace(document, elements=elements)
    return as_markdown(document) if markdown else _run_as_html(run, result, document)


def result_file(result: RunResult, document: Document, out: Path) -> str:
    """Return a result in the form that a file's ending asks for: Markdown, HTML, or else JSON."""
    if wants_markdown(out):
        return as_markdown(document)
    if result.folder and out.suffix.lower() in (".html", ".htm"):
        return _run_as_html(read_run(Path(result.folder)), result, document)
    return f"{as_json(result)}\n"


def _run_as_html(run: StoredRun, result: Result | None, document: Document) -> str:
    return render.render(
        "run", _ANY_STORE, None, run=run, document=document, how_sure=how_sure(result)
    )


def capture_report(
    store: MaskedStore, capture: Capture, material: UserText | None, markdown: bool
) -> str:
    """Return the report of a capture, with what became of the material if one is named."""
    details = capture_details(store, capture, material)
    if material:
        # The material may hold what the capture has masked.
        masker = Masker(store.config)
        details = _with_quotes_masked(details, masker)
        material = dataclasses.replace(material, text=masker.text(material.text))
    if markdown:
        return _capture_as_markdown(details, material)
    if details.entry:
        entry = details.entry._replace(conversation=store.conversation_name(details.entry))
        details = dataclasses.replace(details, entry=entry)
    diff = None
    if details.previous:
        previous = store.open(details.previous)
        if previous.is_parsed and capture.is_parsed:
            diff = diff_captures(previous, capture)
    turns, _ = turns_and_cache(store, store.conversation_of(capture))
    return render.render(
        "capture",
        _ANY_STORE,
        None,
        view=details,
        summary=_summary(details),
        marks=marks_of(details, blames={}, search=None),
        turns=turns,
        diff=diff,
        material=material.text if material else None,
    )


def _summary(details: CaptureDetails) -> str:
    """Return what a report says first. The URL may name a private host, and stays out of it."""
    meta = details.capture.meta
    size = plural(meta.tokens.reported or meta.tokens.total, "token")
    sentences = [
        f"A request of {size} to {clip(meta.model or 'an unknown model')}, sent on "
        f"{meta.time[:10]} at {meta.time[11:16]}, in the state {meta.state}."
    ]
    if details.material:
        sentences.append(f"You asked about “{clip(details.material.material, 100)}”.")
        sentences.append(details.material.questions["present"].evidence)
    if details.findings:
        codes = ", ".join(dict.fromkeys(finding.code for finding in details.findings))
        sentences.append(f"It has {plural(len(details.findings), 'finding')}: {codes}.")
    elif details.capture.is_parsed:
        sentences.append("No sign of a broken request was found.")
    return " ".join(sentences)


def _with_quotes_masked(details: CaptureDetails, masker: Masker) -> CaptureDetails:
    """Return a capture's details, masked wherever their answers quote the material."""
    answers = details.material
    if answers is None:
        return details
    masked = dataclasses.replace(
        answers, material=masker.text(answers.material), questions=masker.value(answers.questions)
    )
    return dataclasses.replace(details, material=masked)


def _capture_as_markdown(details: CaptureDetails, material: UserText | None) -> str:
    meta = details.capture.meta
    answers: list[Element] = []
    if details.material:
        questions = list(details.material.questions.values())
        answers.append(question_list(questions, "The five questions, offline"))
    answers += finding_lists(details.findings)
    answers += _own_text(details)

    words = ["diagnose", meta.id]
    if material:
        words += ["--material", material.text]
    appendix: list[Element] = [
        Paragraph("Recorded; nothing was replayed."),
        Command("To look into it:", render.command_in(_ANY_STORE, *words)),
    ]
    document = capture_document(meta, _MOST_BLOCKS)
    summary = _summary(details)
    elements = [*answers, *document.elements]
    return as_markdown(replace(document, summary=summary, elements=elements, appendix=appendix))


def _own_text(details: CaptureDetails) -> list[Element]:
    """Return which lines of the user's files are in the request, and in which units."""
    rows = []
    for file, units in details.own_units_by_file.items():
        if file:
            lines = [unit.places[0].line for unit in units]
            rows.append([f"{file}:{min(lines)}–{max(lines)}", f"{units[0].id} to {units[-1].id}"])
    return [Listing("Your own text", rows)] if rows else []
