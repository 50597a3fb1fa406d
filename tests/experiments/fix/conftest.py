import pytest
from fix_support import RULE, Model, write_app


@pytest.fixture
def model(upstream):
    model = Model()
    upstream.model(model)
    return model


@pytest.fixture
def body(project):
    return write_app()


@pytest.fixture
def fix(cli, upstream, model, body):
    """Run `fix` on the app's failing request, and return its JSON."""

    def run(*flags, request=body, noisy=False, code=0):
        mode = ["--concurrency", 1] if noisy else ["--deterministic"]
        complaint = ["--material", RULE, "--expect", "pnpm test"]
        return cli.paid("fix", request, upstream, *complaint, *mode, *flags, code=code)

    return run
