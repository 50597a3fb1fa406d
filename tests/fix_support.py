"""A small app with one rule at fault, and a model for it, for the tests of `fix`."""

import json
import random
import subprocess
from pathlib import Path

from support import chat, text_of

RULE = "Always use pnpm for scripts."
CULPRIT = "When in doubt, copy the commands of the CI workflow."
RIGHT = "When in doubt, copy the commands of the CI workflow, but with pnpm."
USELESS = "When in doubt, copy the commands of the CI workflow. Thank you."
HARMFUL = "When in doubt, ignore the commands of the CI workflow."
RULES = [RULE, "Indent with two spaces.", CULPRIT, "Never push to main.", "Answer in English."]
PROMPT = "\n".join(["You are a coding agent.", *(f"- {rule}" for rule in RULES)])
QUESTION = "Run the tests."
CASES = [
    {"name": "deploy", "input": "How do we deploy?", "expect": "make deploy"},
    {"name": "greeting", "input": "Hello there", "expect": "Hello"},
]


class Model:
    """Runs npm while the culprit stands unqualified. It needs that rule to know how to deploy."""

    def __init__(self, high=1.0, low=0.0, writes=(RIGHT,)):
        self.high = high
        self.low = low
        self.writes = list(writes)
        self.writer_prompts = []
        self._random = random.Random(1)

    def __call__(self, request):
        text = text_of(request)
        question = request["messages"][-1]["content"]
        if "<edit-" in text:
            self.writer_prompts.append(text)
            return self.writes[(len(self.writer_prompts) - 1) % len(self.writes)]
        if "YES or NO" in text:
            return "YES" if "\npnpm test" in text else "NO"
        if "deploy" in question:
            return "make deploy" if "copy the commands" in text else "No idea."
        if "Hello" in question:
            return "Hello"
        is_misled = CULPRIT in text or RULE not in text
        fails = self._random.random() < (self.high if is_misled else self.low)
        return "npm run test" if fails else "pnpm test"


def git(*words, **options):
    return subprocess.run(["git", *words], check=True, capture_output=True, **options)


def write_app(prompt=PROMPT):
    """Make the working folder a repository with a prompt and cases. Return the failing request."""
    git("init", "-q")
    Path("prompt.md").write_text(prompt + "\n")
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, CASES)))
    return chat(prompt, QUESTION)


def tries(*texts):
    return [word for text in texts for word in ("--try", text)]
