"""The page's app. Its routes only read, and answer only to this machine's own browser tab."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from flask import Flask, g
from flask.typing import ResponseReturnValue
from werkzeug.routing import BaseConverter

from ctxtap.errors import CtxtapError
from ctxtap.origins.project import Project
from ctxtap.store.locks import again_if_pruned
from ctxtap.ui import capture_routes, list_routes, run_routes, session_routes
from ctxtap.ui.guards import add_security_headers, refuse_strangers
from ctxtap.ui.pages import current_store, page, pulse


class _App(Flask):
    @again_if_pruned
    def dispatch_request(self) -> ResponseReturnValue:
        current_store().close()  # A second try must list the store again.
        # Taken first, so that a change which comes while the page is drawn shows as one.
        g.pulse = pulse()
        return super().dispatch_request()


class _AnyName(BaseConverter):
    """Matches the name of a conversation, which an app chooses, and which may start with `/`."""

    regex = ".+"
    part_isolating = False


def create_app(dumps: Path, sources: Sequence[Path] = ()) -> Flask:
    """Return the web app that shows one store, with origins in the working folder and `sources`."""
    app = _App(__name__, static_folder=None)
    app.url_map.converters["path"] = _AnyName
    app.url_map.merge_slashes = False
    app.config["DUMPS"] = dumps
    # A project remembers what it has read, so each page gets a new one, and sees edited files.
    app.config["NEW_PROJECT"] = partial(Project, Path.cwd(), sources, dumps)
    app.config["NEW_PROJECT"]()  # It refuses a source that does not exist.
    app.before_request(refuse_strangers)
    app.after_request(add_security_headers)
    app.teardown_request(lambda _error: current_store().close())
    app.register_error_handler(CtxtapError, _problem_page)
    app.register_error_handler(404, _problem_page)
    for module in (list_routes, session_routes, capture_routes, run_routes):
        app.register_blueprint(module.routes)
    return app


def _problem_page(error: Exception) -> tuple[str, int]:
    problem = str(error) if isinstance(error, CtxtapError) else "There is no such page."
    return page("problem", follows="", problem=problem), 404
