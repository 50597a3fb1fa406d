"""The routes of the list, and of what keeps it up to date."""

from flask import Blueprint, Response, g, request

from ctxtap.ui import pages

routes = Blueprint("list", __name__)


@routes.get("/")
def front() -> str:
    return pages.page("front", follows="page", listed=pages.current_lists().page())


@routes.get("/list/<capture_id>")
def beside(capture_id: str) -> str:
    """Return only the list that stands beside a capture, for a page that is already open."""
    values = pages.list_beside(pages.stored_entry(capture_id), is_open=True)
    return pages.page("list_only", follows="list", material=request.args.get("material"), **values)


@routes.get("/pulse")
def pulse() -> Response:
    return Response(g.pulse, mimetype="text/plain")
