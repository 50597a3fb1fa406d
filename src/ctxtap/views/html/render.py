"""Rendering the templates, for the local page and for a report in one file.

The templates escape all that they are given, so captured text stays text.
"""

import base64
import hashlib
import shlex
from datetime import date
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup

from ctxtap.analysis.unit_names import places_in_words
from ctxtap.text import clip, plural, printable
from ctxtap.views.html import charts, chat, diff_groups, marks, run_page
from ctxtap.views.html.list_query import ListQuery
from ctxtap.views.text import cache as cache_text
from ctxtap.views.text.layout import dollars


def render(page: str, dumps: Path, query: ListQuery | None, **values: Any) -> str:
    """Return a page as HTML, whose links keep the list as `query` has it.

    With no `query` it is a report, which stands alone and has no links to other pages.
    """
    parameters = query.parameters if query else {}
    template = _environment().get_template(f"{page}.html")
    return template.render(
        live=query is not None,
        query=query or ListQuery(),
        command=partial(command_in, dumps),
        link_to=partial(_address, **parameters),
        requery=partial(_query_string, **parameters, material=values.get("material")),
        **values,
    )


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
        "dollars": dollars,
        "duration": _duration,
        "short": charts.short_count,
    }
    environment.globals |= {
        "address": _address,
        "charts": charts,
        "cache_headline": cache_text.headline,
        "chat": chat,
        "diff_groups": diff_groups,
        "marking": marks,
        "run_page": run_page,
        "today": date.today,
        "policy": content_policy(),
        "style": Markup(_asset("page.css")),
        "script": Markup(_asset("page.js")),
    }
    return environment


@cache
def _asset(name: str) -> str:
    return (files("ctxtap.views.html") / "templates" / name).read_text("utf-8")


def _address(*parts: str, **query: object) -> str:
    """Return the address of one of the page's routes."""
    path = "/" + "/".join(quote(part, safe="", errors="replace") for part in parts)
    return path + _query_string(**query).removesuffix("?")


def _query_string(**query: object) -> str:
    """Return the query of an address, without its empty values."""
    given = {name: value for name, value in query.items() if value}
    return "?" + urlencode(given, errors="replace")


def _duration(milliseconds: float) -> str:
    seconds = milliseconds / 1000
    if seconds < 1:
        return f"{milliseconds:.0f} ms"
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:,.0f} min"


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
