import pytest
from support import chat, record


@pytest.fixture
def experiment(cli, upstream, dumps):
    """A function that runs any command that pays for replies, on a small request.

    It returns the JSON result. Keywords other than `code` are fields of the request.
    """

    def run(command, *flags, code=0, **fields):
        good = record(dumps, chat("1. Be brief.\n2. Be kind.", "Where is it?", **fields))
        bad = record(dumps, chat("1. Be brief.\n2. Be rude.", "Where is it?", **fields))
        arguments = {
            "replay": [bad.id, "-n", 4],
            "ablate": [bad.id],
            "bisect": [bad.id],
            "diagnose": [bad.id, "--material", "Be brief."],
            "fix": [bad.id],
            "regress": ["--baseline", good.id, "--candidate", bad.id],
        }
        words = [command, *arguments[command], "--upstream", upstream.url, "--yes", *flags]
        if code:
            return cli.error(*words, code=code)
        return cli.json(*words)

    return run
