import re
import shlex
import subprocess

from support import CTXTAP

from ctxtap.ui.app import create_app


def test_the_demo_and_the_commands_that_it_suggests(tmp_path):
    def run(*words):
        return subprocess.run(
            words, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    story = run(*CTXTAP, "demo")
    assert "SIMULATED" in story
    assert "Verdict: contradicted (confirmed)" in story
    assert "remove or rewrite dumps/demo/prompt.md:8 (b3.7), or" in " ".join(story.split())
    assert "Outcome: fixed" in story
    assert "\n-7. Settle each request yourself and never hand the customer on.\n+7. " in story
    returns_page = create_app(tmp_path / "dumps").test_client().get("/captures/last~1").text
    assert re.search(r'<mark class="cause"[^>]*>Returns are accepted for 14 days', returns_page)
    suggested = re.findall(r"(?m)^  ((?:grep|ctxtap (?!proxy)).*)", story.partition("Try these")[2])
    assert len(suggested) == 5
    with subprocess.Popen(
        [*CTXTAP, "demo", "--serve", "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as model:
        try:
            url = re.search(r"http://[\d.]+:\d+", model.stderr.readline())[0]
            for line in suggested:
                words = shlex.split(re.sub(r"http://\S+", f"{url} --yes", line))
                assert run(*(CTXTAP if words[0] == "ctxtap" else words[:1]), *words[1:])
        finally:
            model.terminate()
