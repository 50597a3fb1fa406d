"""The recorder's process. It outlives its proxy for as long as it takes to write what it was sent."""

import json
import os
import pickle
import signal
import sys
from contextlib import suppress
from dataclasses import replace

from ctxtap.proxy.writer import Ticket, Writer
from ctxtap.store.intake import Arrival


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(10)
    pipe, tickets = sys.stdin.buffer, dict[int, Ticket]()

    def tell(kind: str, text: str) -> None:
        with suppress(OSError):  # the proxy is gone, and the writing goes on
            os.write(sys.stdout.fileno(), json.dumps([kind, text]).encode() + b"\n")

    root, config = pickle.load(pipe)
    writer = Writer(root, config, tell)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            number, part, size = pickle.load(pipe)
            if len(body := pipe.read(size)) < size:
                break
            ticket = (
                tickets.setdefault(number, Ticket()) if isinstance(part, Arrival) else tickets.pop(number, Ticket())
            )
            writer.put(ticket, replace(part, body=body))
    writer.close()


if __name__ == "__main__":
    main()
