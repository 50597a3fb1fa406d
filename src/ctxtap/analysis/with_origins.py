"""Gives a capture's text its places in the user's project."""

from ctxtap.context.model import Context
from ctxtap.origins.project import Project
from ctxtap.store.capture import Capture


def with_origins(capture: Capture, project: Project) -> Capture:
    """Return a capture whose units know their files. Those are searched when it is parsed."""

    def annotate(context: Context) -> Context:
        from ctxtap.origins.attribution import attributed

        return attributed(context, project)

    return capture.with_annotation(annotate)
