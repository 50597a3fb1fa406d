"""The routes of a request: as a chat, as it was sent, and against another."""

from flask import Blueprint, Response, request

from ctxtap.analysis.changes.diff import diff_captures
from ctxtap.errors import InputError
from ctxtap.store.runs import capture_of_run, run_folders
from ctxtap.ui import pages
from ctxtap.ui.run_routes import listed_run
from ctxtap.views.html.capture_details import capture_details
from ctxtap.views.html.marks import marks_of
from ctxtap.views.html.search import Search

routes = Blueprint("capture", __name__)


@routes.get("/captures/<capture_id>")
def capture(capture_id: str) -> str:
    store = pages.current_store()
    entry = pages.stored_entry(capture_id)
    found = pages.opened(entry)
    # A browser sends every line break of a form as CRLF.
    material = request.args.get("material", "").replace("\r\n", "\n").strip()
    problem = ""
    try:
        details = capture_details(store, found, material)
    except InputError as error:  # The material cannot be searched for. Show the capture anyway.
        details = capture_details(store, found, None)
        problem = str(error)
    latest_first = reversed(run_folders(store.root))
    runs = [listed_run(folder) for folder in latest_first if capture_of_run(folder) == entry.id]
    text = pages.current_query().q
    search = Search(text) if text else None
    is_settled = found.meta.state != "pending" and details.following is not None
    return pages.page(
        "capture",
        follows="list" if is_settled else "page",
        view=details,
        runs=runs,
        marks=marks_of(details, {one.run.id: one.blame for one in runs}, search),
        search=search,
        material=material,
        problem=problem,
        in_full=request.args.get("block"),
        **pages.list_beside(entry, is_open=True),
    )


@routes.get("/captures/<capture_id>/<any(request, response):side>")
def raw_body(capture_id: str, side: str) -> Response:
    """Return the stored bytes of a body, as plain text so that a browser runs none of it."""
    stored = pages.current_store().open(pages.stored_entry(capture_id))
    body = stored.body() if side == "request" else stored.response_body()
    return Response(body, mimetype="text/plain")


@routes.get("/diff/<first>/<second>")
def diff(first: str, second: str) -> str:
    later = pages.stored_entry(second)
    changes = diff_captures(pages.opened(pages.stored_entry(first)), pages.opened(later))
    return pages.page(
        "diff", follows="list", diff=changes, **pages.list_beside(later, is_open=True)
    )
