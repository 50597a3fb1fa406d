"""`ctxtap report`: a capture or a run as one file, in Markdown or HTML."""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from ctxtap.analysis.changes.diff import diff_captures
from ctxtap.experiments.core.results import RunResult
from ctxtap.masking.masker import Masker
from ctxtap.store.capture import Capture
from ctxtap.store.masked_store import MaskedStore
from ctxtap.store.run_journal import run_masker
from ctxtap.store.runs import StoredRun, read_run
from ctxtap.userfiles import UserText
from ctxtap.views.document import Command, Document, Element, Listing, Paragraph
from ctxtap.views.documents.capture import capture_document
from ctxtap.views.documents.diagnose import finding_lists, question_list
from ctxtap.views.documents.stored_run import run_document
from ctxtap.views.html import page_data, render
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
    run = StoredRun(folder, stored.header, run_masker().value(stored.result))
    document = run_document(run)
    return as_markdown(document) if markdown else _run_as_html(run, document)


def result_file(result: RunResult, document: Document, out: Path) -> str:
    """Return a result in the form that a file's ending asks for: Markdown, HTML, or else JSON."""
    if wants_markdown(out):
        return as_markdown(document)
    if result.folder and out.suffix.lower() in (".html", ".htm"):
        return _run_as_html(read_run(Path(result.folder)), document)
    return f"{as_json(result)}\n"


def _run_as_html(run: StoredRun, document: Document) -> str:
    return render.render("run", _ANY_STORE, live=False, run=run, document=document, stored=False)


def capture_report(
    store: MaskedStore, capture: Capture, material: UserText | None, markdown: bool
) -> str:
    """Return the report of a capture, with what became of the material if one is named."""
    details = page_data.capture_details(store, capture, material)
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
    return render.render(
        "capture",
        _ANY_STORE,
        live=False,
        view=details,
        turns=page_data.turns(store, store.conversation_of(capture)),
        diff=diff,
        material=material.text if material else None,
        problem="",
        in_full=None,
    )


def _with_quotes_masked(
    details: page_data.CaptureDetails, masker: Masker
) -> page_data.CaptureDetails:
    """Return a capture's details, masked wherever their answers quote the material."""
    answers = details.material
    if answers is None:
        return details
    masked = dataclasses.replace(
        answers, material=masker.text(answers.material), questions=masker.value(answers.questions)
    )
    return dataclasses.replace(details, material=masked)


def _capture_as_markdown(details: page_data.CaptureDetails, material: UserText | None) -> str:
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
    # The URL may name a private host, and stays out of what is pasted into a ticket.
    summary = f"A request to {meta.model or 'an unknown model'}, in the state {meta.state}."
    elements = [*answers, *document.elements]
    return as_markdown(replace(document, summary=summary, elements=elements, appendix=appendix))


def _own_text(details: page_data.CaptureDetails) -> list[Element]:
    """Return which lines of the user's files are in the request, and in which units."""
    rows = []
    for file, units in details.own_units_by_file.items():
        if file:
            lines = [unit.places[0].line for unit in units]
            rows.append([f"{file}:{min(lines)}–{max(lines)}", f"{units[0].id} to {units[-1].id}"])
    return [Listing("Your own text", rows)] if rows else []
