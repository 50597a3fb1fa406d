import os

import pytest
from hypothesis import settings
from support import SHARED, Cli, Proxy, Upstream

settings.register_profile(
    "seeded", derandomize=True, max_examples=150, deadline=None, database=None
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def isolated_environment(tmp_path_factory):
    """No test sees the user's keys, proxies, caches, state or project, or downloads anything."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().endswith(
                ("_API_KEY", "_AUTH_TOKEN", "_BASE_URL", "_PROXY")
            ) or name.startswith(("CTXTAP", "AWS_")):
                patch.delenv(name)
        patch.chdir(tmp_path_factory.mktemp("working-folder"))
        patch.setenv("CTXTAP_OFFLINE", "1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(home / "none"))
        patch.setenv("AWS_CONFIG_FILE", str(home / "none"))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        patch.setenv("CLAUDE_CONFIG_DIR", str(home / ".claude"))
        patch.setenv("CODEX_HOME", str(home / ".codex"))
        patch.setenv("GEMINI_CLI_HOME", str(home))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("TIKTOKEN_CACHE_DIR", str(home / "no-vocabulary"))
        yield


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the test data in ../shared")
    return SHARED


@pytest.fixture
def dumps(tmp_path):
    return tmp_path / "dumps"


@pytest.fixture
def cli(dumps):
    return Cli(dumps)


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def proxy(upstream, dumps):
    with Proxy(upstream.url, dumps) as running:
        yield running


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder, in which a test writes the user's files."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
