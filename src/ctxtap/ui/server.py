"""Serving the page on loopback."""

import logging
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

from werkzeug.serving import make_server

from ctxtap.errors import OutsideError
from ctxtap.ui.app import create_app


def serve(dumps: Path, sources: Sequence[Path], port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C."""
    app = create_app(dumps, sources)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its log would hold every search
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise OutsideError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None
    with listener:
        server = make_server("127.0.0.1", port, app, threaded=True, fd=listener.fileno())
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}")
        server.serve_forever()
