"""The page stays up to date, keeps captured text as text, and answers only its own tab."""

import re

import httpx
import pytest
from playwright.sync_api import expect
from support import called, chat, completion, record, result, tool

from ctxtap.ui.app import create_app

NASTY = (
    '<script>window.hacked = 1</script><img src=x onerror="window.hacked = 1">\x1b[2J\ud83d {{7*7}}'
)
FEE = "The fee is $5."


@pytest.fixture
def talk(dumps, cli, upstream):
    fields = {"model": NASTY, "tools": [tool(NASTY, NASTY)]}
    first = record(dumps, chat(f"{FEE} {NASTY}", NASTY, "Noted", "Old", **fields), "Sure")
    second = record(
        dumps,
        chat(f"{FEE} Now {NASTY}", "Old", "Sure", f"The fee is $9.\n\n{NASTY}", **fields),
        NASTY,
    )
    upstream.respond = lambda received: NASTY
    return (
        first,
        second,
        cli.json("replay", "last", "-n", 3, "--expect", "<b>", "--upstream", upstream.url, "-y")[
            "run"
        ],
    )


def test_a_new_capture_appears_and_the_reader_keeps_their_place(page, site, dumps, talk):
    page.goto(site)
    page.keyboard.press("j")
    record(dumps, chat("S", "A new arrival"), "Yes")
    expect(page.get_by_text("A new arrival")).to_be_visible(timeout=15_000)
    expect(page.locator("[data-row]").last).to_be_focused()

    page.goto(f"{site}/captures/{talk[1].id}")
    page.get_by_text("Raw request body").click()
    record(dumps, chat("T", "Another"), "Yes")
    expect(page.locator("aside").get_by_text("Another")).to_be_visible(timeout=15_000)
    expect(page.locator("#raw-request pre")).to_contain_text(FEE)


def test_it_says_when_it_is_not_live(page, server, dumps, talk):
    status = page.get_by_role("status")
    page.goto(f"{server.url}/?q=fee&deep=1")
    expect(status).to_have_text("Live")
    record(dumps, chat("S", "A fee"), "Yes")
    expect(status).to_contain_text("Reload", timeout=15_000)
    page.goto(f"{server.url}/captures/last")
    page.get_by_label("The rule or fact").focus()
    record(dumps, chat("T", "Another"), "Yes")
    expect(status).to_contain_text("while you type", timeout=15_000)
    server.terminate()
    expect(status).to_contain_text("has stopped", timeout=15_000)


def test_conflicting_text_is_marked_and_the_theme_is_kept(page, site, talk):
    page.goto(f"{site}/captures/{talk[1].id}?material={FEE}")
    expect(page.locator("mark.rule")).to_have_text(FEE)
    expect(page.locator("mark.conflict")).to_have_text("The fee is $9.")
    expect(page.locator(".command code").first).to_contain_text(f"--material '{FEE}'")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.keyboard.press("t")
    page.goto(f"{site}/captures/{talk[0].id}#b0")
    expect(page.locator("#b0 .body")).to_be_visible()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_arguments_that_were_sent_as_json_read_as_text(dumps):
    body = chat("S", "Write it")
    body["messages"] += [
        called("c", "write", '{"text": "caf\\u00e9\\nau lait"}'),
        result("c", "ok"),
    ]
    record(dumps, body, "Done")
    assert "text: café\nau lait" in create_app(dumps).test_client().get("/captures/last").text


def test_a_long_name_does_not_widen_the_page(page, site, dumps):
    name = "mcp__" + "x" * 300
    first = record(dumps, chat("S", name, model=name, tools=[tool(name)]), name)
    call = {"id": "c", "type": "function", "function": {"name": name, "arguments": "{}"}}
    body = chat("S", name, name, "Go", model=name, tools=[tool(name + "2"), tool(name + "2")])
    record(dumps, body, completion({"content": None, "tool_calls": [call]}))
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/", f"/conversations/{first.id}", "/captures/last", "/diff/last~1/last"):
        page.goto(site + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path


def test_your_own_prices_replace_those_that_the_index_has_kept(dumps, project):
    record(dumps, chat("S", "Q", model="gpt-4o"), completion("A", prompt_tokens=100_000))
    client = create_app(dumps).test_client()
    assert "$0.25" in client.get("/").text
    (project / "ctxtap.toml").write_text('[prices]\n"gpt-4o" = { input = 70, output = 0 }\n')
    assert "$7.00" in client.get("/").text


def test_the_rules_view_reads_only_a_file_that_the_project_offers(dumps, project):
    (project / "notes.md").write_text("Not for the page.")
    (project / "prompt.md").write_text("Answer every question in rhyming couplets.\n")
    record(dumps, chat("Answer every question in rhyming couplets.", "Q"), "A")
    client = create_app(dumps, [project / "prompt.md"]).test_client()
    assert "Every rule in prompt.md was whole" in client.get("/rules").text
    refused = client.get("/rules?file=notes.md")
    assert refused.status_code == 404 and "Not for the page" not in refused.text


def test_the_rules_of_a_prompt_in_code_are_its_strings_alone(dumps, project):
    rules = ["Answer every question in rhyming couplets.", "Never give out the door code."]
    (project / "app.js").write_text(f"const shop = 7;\nexports.system = {rules!r}.join('\\n');\n")
    record(dumps, chat("\n".join(rules), "Q"), "A")
    page = create_app(dumps, [project / "app.js"]).test_client().get("/rules").text
    assert "Every rule in app.js was whole" in page and rules[1] in page
    assert "const shop" not in page


def test_the_rules_view_does_not_call_an_unknown_rule_missing(dumps, project):
    (project / "AGENTS.md").write_text("- Answer every question in rhyming couplets.\n")
    body = {"model": "gpt-5", "input": "Go on.", "previous_response_id": "resp_1"}
    record(dumps, body, url="https://api.openai.com/v1/responses")
    page = create_app(dumps).test_client().get("/rules").text
    assert "cannot show what the model got" in page
    assert "not whole" not in page and "Every rule" not in page


def test_a_conversation_may_have_any_name(dumps):
    record(dumps, chat("S", "Where to?"), "A", headers=[("X-Ctxtap-Conversation", "/a//b")])
    client = create_app(dumps).test_client()
    address = re.search(r'href="(/conversations/[^"]+)', client.get("/captures/last").text)[1]
    assert "Where to?" in client.get(address).text


def test_a_pruned_reply_is_gone_from_the_index(cli, dumps):
    record(dumps, chat("S", "Old"), "word " * 2000 + "farewell", at=10**18)
    record(dumps, chat("T", "New"), "Yes")
    cli("ls")
    assert b"farewell" in (dumps / "index.sqlite").read_bytes()
    cli("prune", "--older-than", "1d")
    assert b"farewell" not in (dumps / "index.sqlite").read_bytes()


def test_captured_text_stays_text_everywhere(page, site, cli, talk, tmp_path):
    first, second, run = talk
    paths = [
        "/",
        "/?q=<script>",
        "/?q=hacked&deep=1",
        f"/conversations/{first.id}",
        f"/diff/{first.id}/{second.id}",
        f"/runs/{run}",
        f"/captures/{second.id}?q=<script>",
    ]
    addresses = [site + path for path in (*paths, f"/captures/{second.id}?material=<script>window")]
    for ref in (second.id, run):
        cli("report", ref, "--out", tmp_path / f"{ref}.html")
        addresses.append((tmp_path / f"{ref}.html").as_uri())
        assert "\x1b" not in (text := cli("report", ref).stdout) and "<script>" in text
        assert "<script>" not in re.sub(r"(?s)```.*?```|`[^`]*`", "", text)
    for address in addresses:
        page.goto(address)
        assert (
            "<script>window" in (text := page.locator("main").text_content()) and "\x1b" not in text
        ), address
        assert (page.locator("script, img").count(), page.evaluate("window.hacked")) == (1, None)
        assert page.locator(".command").count() > 0
    raw = httpx.get(f"{site}/captures/{second.id}/request")
    assert raw.headers["content-type"].startswith("text/plain")
    assert page.locator("a[href^='/'], link[rel=stylesheet], script[src]").count() == 0


def test_it_answers_only_to_its_own_address_and_only_reads(site, talk, tmp_path):
    for headers in (
        {"host": "evil.test"},
        {"host": "127.0.0.1.evil.test"},
        {"origin": "http://evil.test"},
        {"origin": "null"},
    ):
        assert httpx.get(site, headers=headers).status_code == 403
    assert (
        httpx.get(site, headers={"origin": site}).status_code
        == httpx.get(f"{site}/runs").status_code
        == 200
    )
    assert httpx.post(site).status_code == 405 and site.startswith("http://127.0.0.1:")
    for path in ("/captures/pyproject.toml", "/runs/%2e%2e", "/conversations/no-such-talk"):
        assert httpx.get(site + path).status_code == 404
