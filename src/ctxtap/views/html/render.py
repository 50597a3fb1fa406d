"""Rendering the templates, for the local page and for a report in one file.

The templates escape all that they are given, so captured text stays text.
"""

import base64
import hashlib
import shlex
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup

from ctxtap.analysis.unit_names import places_in_words
from ctxtap.text import clip, plural, printable
from ctxtap.views.html import charts


def render(page: str, dumps: Path, live: bool, **values: Any) -> str:
    """Return a page as HTML. One that is not `live` stands alone, and has no links to others."""
    template = _environment().get_template(f"{page}.html")
    return template.render(live=live, command=partial(command_in, dumps), **values)


def command_in(dumps: Path, *words: str) -> str:
    """Return a command to paste that works on a store."""
    line = ["ctxtap", *words]
    if dumps != Path("dumps"):
        line += ["--dumps", str(dumps)]
    return shlex.join(line)


def content_policy() -> str:
    """Return the policy under which only our own script runs, and nothing loads from elsewhere."""
    digest = base64.b64encode(hashlib.sha256(_asset("page.js").encode()).digest()).decode()
    loads = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"
    return f"{loads}; script-src 'sha256-{digest}'; form-action 'self'; base-uri 'none'"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ctxtap.views.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_displayed,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clip": clip,
        "places": places_in_words,
        "plural": plural,
        "n": "{:,}".format,
        "percent": "{:.0%}".format,
    }
    environment.globals |= {
        "address": _address,
        "charts": charts,
        "policy": content_policy(),
        "style": Markup(_asset("page.css")),
        "script": Markup(_asset("page.js")),
    }
    return environment


@cache
def _asset(name: str) -> str:
    return (files("ctxtap.views.html") / "templates" / name).read_text("utf-8")


def _address(*parts: str, **query: object) -> str:
    """Return the address of one of the page's routes. Empty values are left out of the query."""
    address = "/" + "/".join(quote(part, safe="", errors="replace") for part in parts)
    given = {name: value for name, value in query.items() if value}
    if given:
        address += "?" + urlencode(given, errors="replace")
    return address


def _displayed(value: object) -> object:
    """Return what a template prints for a value, before that is escaped."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.3f}"
    # Markup is a subclass of str, and must stay Markup.
    if type(value) is str:
        return printable(value)
    return value
