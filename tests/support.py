"""Real servers and processes on loopback, and builders of requests and replies."""

import ipaddress
import itertools
import json
import os
import re
import signal
import ssl
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from click.testing import CliRunner

from ctxtap.cli.main import main
from ctxtap.config import Config
from ctxtap.store import atomic_files
from ctxtap.store.capture import Capture
from ctxtap.store.intake import Arrival, Ending, admit_request, admit_response
from ctxtap.wire.formats import registry

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
CTXTAP = [sys.executable, "-m", "ctxtap"]
CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
_ids = itertools.count()


def chat(*texts, **fields):
    """A chat request: a system prompt, then alternating turns. A dict is a message as it stands."""
    roles = itertools.chain(["system"], itertools.cycle(["user", "assistant"]))
    messages = [
        t if isinstance(t, dict) else {"role": role, "content": t}
        for role, t in zip(roles, texts, strict=False)
    ]
    return {"model": "test-model", "messages": messages, **fields}


def tool(name, description=""):
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": {"type": "object"}},
    }


def called(call_id, name="look", arguments="{}", content=None):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": content, "tool_calls": [call]}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def user(content):
    return {"role": "user", "content": content}


def completion(message, prompt_tokens=None):
    message = message if isinstance(message, dict) else {"role": "assistant", "content": message}
    usage = (
        {"usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 5}} if prompt_tokens else {}
    )
    return {
        "id": f"chatcmpl-{next(_ids)}",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        **usage,
    }


def numbered(count, preamble="You are a support agent. Follow these rules."):
    return "\n".join(
        [preamble, *(f"{n}. Observe policy <{n}> with care." for n in range(1, count + 1))]
    )


def rules_in(request):
    return {int(number) for number in re.findall(r"policy <(\d+)>", text_of(request))}


def text_of(request):
    return "\n".join(str(message.get("content") or "") for message in request["messages"])


def parse(body, path=CHAT):
    return registry.parse(body if isinstance(body, bytes) else json.dumps(body).encode(), path)


def record(
    root,
    body,
    reply=None,
    url="https://api.openai.com" + CHAT,
    headers=(),
    at=None,
    mask=True,
    status=200,
    ms=None,
    **fields,
):
    """Store an exchange as the proxy would. `reply` is a text, a JSON document or bytes."""
    path = "/" + url.split("/", 3)[3]
    arrival = Arrival(
        json.dumps(body).encode(),
        at or time.time_ns(),
        "reverse",
        url,
        path,
        list(headers),
        **fields,
    )
    meta, stored, secrets = admit_request(arrival, Config(mask=mask))
    atomic_files.prepare(root)
    capture = Capture.create(root, meta, stored)
    if reply is not None:
        document = completion(reply) if isinstance(reply, str) else reply
        response = document if isinstance(document, bytes) else json.dumps(document).encode()
        ending = Ending(status, [], response, ms and ms / 2, ms)
        capture.add_response(admit_response(meta, ending, secrets, Config(mask=mask)))
    capture.derive()
    capture.save()
    return capture


def stored_bytes(root):
    """Everything in a store, compressed files opened."""
    from ctxtap.wire import content_encoding

    paths = [path for path in root.rglob("*") if path.is_file()]
    return b"\n".join(
        content_encoding.decode(p.read_bytes(), "zstd" if p.suffix == ".zst" else "").data
        for p in paths
    )


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    """`body` is bytes, a JSON document, or an iterator of chunks to stream.

    `cut` drops the connection after it.
    """

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: bool = False


class Upstream(ThreadingHTTPServer):
    """Answers with `respond(received)`: an Answer, a JSON document, or a completion's text."""

    request_queue_size = 256

    def __init__(self, tls_folder=None):
        """With a folder it speaks TLS, under a CA of its own whose certificate is `roots`."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if tls_folder else 'http'}://127.0.0.1:{self.server_port}"
        if tls_folder:
            self.roots = str(tls_folder / "test-ca-cert.pem")
            self.socket = _tls_context(tls_folder).wrap_socket(self.socket, server_side=True)
        self.received = []
        self.respond = lambda received: "ok"

    def model(self, reply):
        self.respond = lambda received: reply(received.json)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


def _tls_context(folder):
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
    from mitmproxy import certs

    authority = certs.CertStore.from_store(folder, "test", 2048)
    leaf = authority.get_cert("127.0.0.1", [x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    key = leaf.privatekey.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "leaf.pem").write_bytes(key + leaf.cert.to_pem())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "leaf.pem")
    return context


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        received = Received(
            self.path, {name.lower(): value for name, value in self.headers.items()}, body
        )
        self.server.received.append(received)
        answer = self.server.respond(received)
        if not isinstance(answer, Answer):
            answer = Answer(
                completion(answer) if isinstance(answer, str) or "role" in answer else answer
            )
        body = json.dumps(answer.body).encode() if isinstance(answer.body, dict) else answer.body
        whole = isinstance(body, bytes)
        usual = {"content-type": "application/json" if whole else "text/event-stream"}
        usual |= {"content-length": str(len(body))} if whole else {"transfer-encoding": "chunked"}
        self.send_response(answer.status)
        for name, value in (usual | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if whole:
            self.wfile.write(body)
            return
        for chunk in body:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.close_connection = answer.cut
        if not answer.cut:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, *details):
        pass


class Proxy:
    """`ctxtap proxy` in a process of its own."""

    def __init__(self, upstream, dumps, *flags, **environment):
        command = [
            *CTXTAP,
            "proxy",
            *(["--upstream", upstream] if upstream else []),
            "--port",
            "0",
            "--dumps",
            str(dumps),
            *flags,
        ]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
        )
        first = self.process.stderr.readline()
        assert first.startswith("Listening"), first + self.process.stderr.read()
        self.url = re.search(r"http://[\d.:]+", first)[0]
        self._lines = []
        self._reader = threading.Thread(
            target=lambda: self._lines.extend(self.process.stderr), daemon=True
        )
        self._reader.start()

    def stop(self, how=signal.SIGTERM):
        """Returns its log."""
        self.process.send_signal(how)
        self.process.wait(30)
        self._reader.join()
        return "".join(self._lines)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.kill()
        self.process.wait()


class Cli:
    """The real commands, run in this process on one store. A traceback fails the test."""

    def __init__(self, dumps):
        self.dumps = dumps

    def __call__(self, *words, code=0, input=None):
        at = words.index("--") if "--" in words else len(words)
        words = [*map(str, (*words[:at], "--dumps", self.dumps, *words[at:]))]
        done = CliRunner().invoke(main, words, input=input, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    def json(self, *words, code=0):
        return json.loads(self(*words, "--json", code=code).stdout)

    def error(self, *words, code=2):
        """The one message of a command that fails."""
        errors = [
            line for line in self(*words, code=code).stderr.splitlines() if line.startswith("Error")
        ]
        assert len(errors) == 1
        return errors[0]

    def paid(self, command, body, upstream, *words, code=0):
        """Run an experiment on a request body against a test upstream."""
        path = self.dumps.parent / "request.json"
        path.write_text(json.dumps(body))
        return self.json(
            command, path, "--upstream", upstream.url, "--yes", "--seed", 1, *words, code=code
        )


def ids(sets):
    return sorted([unit["id"] for unit in units] for units in sets)
