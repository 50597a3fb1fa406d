"""Asking a model for a piece of text, for `fix`."""

import hashlib
from dataclasses import dataclass, replace

from ctxtap.masking.masker import Masker
from ctxtap.sampling.http import Attempt
from ctxtap.sampling.retries import Caller
from ctxtap.wire.formats.base import Format
from ctxtap.wire.json_values import Json, dumps

# The answer is a sentence or two, but a reasoning model thinks first.
WRITER_OUTPUT_TOKENS = 2048
# The most that a writer's prompt takes, since each text in it is cut to a length.
WRITER_INPUT_TOKENS = 3000


@dataclass(frozen=True)
class ModelWriter:
    caller: Caller
    format: Format
    model: str | None
    captured: Json
    """The captured request, whose address the writer's requests go to as well."""
    masker: Masker

    def write(self, prompt: str) -> Attempt:
        """Return the writer's answer. It is masked, so that a resumed run reads the same."""
        request = self.format.prompt_like(self.captured, self.model, prompt, WRITER_OUTPUT_TOKENS)
        body = dumps(request).encode()
        key = f"{hashlib.sha256(body).hexdigest()}:writer:0"
        attempt = self.caller.call(key, body, "writer", lambda _: None, self.model)
        return replace(attempt, reply=self.masker.reply(attempt.reply))
