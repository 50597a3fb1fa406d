"""Each view of the page, in a real browser, on a long agent session."""

import json
import re

import pytest
from agent_calls import TASK, VENDOR
from page_session import AGAIN, ARABIC, CULPRIT, LAST_RULE, RULE, STEPS, SUB_TASK
from playwright.sync_api import expect
from support import Cli

from ctxtap.views.text.layout import dollars

CHATS = ["Are you there?", ARABIC, "Wo ist das Obst?"]


def names(page, pane="main"):
    return page.locator(f"{pane} [data-row]:visible")


def cells(row):
    return [text.strip() for text in row.locator("td").all_inner_texts()]


def press_and_load(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)
    page.wait_for_load_state()


# The list


def test_the_list_has_sessions_with_their_sums(page, stored):
    page.goto(stored.url)
    expect(names(page)).to_have_text([*CHATS, TASK, SUB_TASK])
    calls = Cli(stored.dumps).json("ls")[:-3]
    *_, requests, _, latency, tokens, cost, warnings = cells(page.locator("tr", has_text=TASK))
    assert (requests, tokens) == (str(len(calls)), f"{sum(row['tokens'] for row in calls):,}")
    assert latency == f"{30 + 0.9 * (len(calls) - 1):.1f} s"
    assert re.fullmatch(r"\$0\.\d\d", cost) and warnings == ""
    expect(page.locator("tr", has=page.get_by_label("Has a run"))).to_contain_text([TASK])
    # 20 tokens in at $2.50 a million, and one out at $10.
    assert cells(page.locator("tr", has_text="Obst"))[-2] == "$0.0001"


@pytest.mark.parametrize(
    ("label", "choice", "expected"),
    [
        ("Model", "gpt-4o", ["Wo ist das Obst?"]),
        ("Problems", "Failed or cut", ["Are you there?"]),
        ("Time", "Last hour", [*CHATS, TASK, SUB_TASK]),
    ],
)
def test_a_filter(page, stored, label, choice, expected):
    page.goto(stored.url)
    page.get_by_role("combobox", name=label).select_option(label=choice)
    page.get_by_role("button", name="Apply").click()
    expect(names(page)).to_have_text(expected)


def test_sorting_and_filters_stay_with_the_list_beside_a_request(page, stored):
    page.goto(f"{stored.url}/?by=request")
    for key, first in (("latency", stored.steps[5]), ("tokens", stored.summary)):
        page.get_by_role("link", name=f"Sort by {key}").click()
        expect(names(page).first).to_have_attribute("href", re.compile(first.id))
    page.get_by_role("link", name="Sort by cost").click()
    expect(names(page).first).to_have_attribute("href", re.compile(stored.summary.id))
    page.get_by_role("link", name="Sort by cost").click()
    names(page).first.click()
    expect(page.locator("h1")).to_have_text("Wo ist das Obst?")
    expect(names(page, "aside").first).to_have_attribute("aria-current", "page")
    beside, detail = (page.locator(pane).bounding_box() for pane in ("aside", "main"))
    assert beside["x"] + beside["width"] <= detail["x"]


def test_a_page_past_the_end_says_so(page, stored):
    for address in ("/?page=99", "/runs?page=99", f"/?by=request&page={10**30}"):
        page.goto(stored.url + address)
        expect(page.locator(".empty")).to_contain_text("The list ends before this page")


# A session


def test_a_session_is_a_tree(page, stored):
    page.goto(f"{stored.url}/conversations/{stored.name}")
    rows = page.locator("main tbody tr")
    tree = rows.evaluate_all(
        "rows => rows.map(row => [+row.dataset.depth, row.cells[1].innerText.trim()])"
    )
    steps = [[1, f"→ Bash: cat part{step}.js"] for step in range(STEPS)]
    assert tree[0] == [0, "side call: title Rounding"]
    sub_agent = [[1, f"sub-agent {SUB_TASK}"], [2, "Down."]]
    assert tree[1:-4] == [[0, TASK], *steps[:4], *sub_agent, *steps[4:]]
    assert [depth for depth, _ in tree[-4:]] == [0, 1, 1, 1]
    assert tree[-4][1] == AGAIN and tree[-2][1].startswith("side call: summary")
    page.locator("main .fold").first.press("Enter")
    expect(page.locator("main tbody tr:visible")).to_have_count(6)


def test_the_chart_agrees_with_the_cache_command_and_the_table(page, stored):
    report = Cli(stored.dumps).json("cache", "--conversation", stored.name)
    (loss,) = report["breaks"] + report["misses"]
    page.goto(f"{stored.url}/conversations/{stored.name}")
    column = page.locator(".chart a:has(.break)")
    expect(column).to_have_attribute("href", f"/captures/{loss['capture']}")
    column.hover()
    for part in (loss["reason"], loss["explanation"], dollars(loss["cost"]), "1,900 tokens"):
        expect(page.get_by_role("tooltip")).to_contain_text(part)
    assert "1,900" in cells(page.locator("main tbody tr").last)

    # The window is 20,000 tokens, and the summary's request has 11,600.
    chart = page.locator(".chart svg").bounding_box()
    floor = chart["y"] + chart["height"]
    window = floor - page.locator("line.window").bounding_box()["y"]
    bar = floor - page.locator(".chart a.side rect:not(.reach)").last.bounding_box()["y"]
    assert bar / window == pytest.approx(11_600 / 20_000, abs=0.02)


def test_the_rules_view_shows_where_each_rule_was_whole_cut_or_missing(page, stored):
    page.goto(f"{stored.url}/rules/{stored.name}")
    rows = page.locator("main tbody tr")
    expect(rows.filter(has_text=RULE).locator(".band")).to_have_text(["whole", "missing", "whole"])
    expect(rows.filter(has_text="four hundred").locator(".band").last).to_have_text("cut")
    expect(page.locator(".lead")).to_contain_text("2 of the 4 rules in CLAUDE.md were not whole")
    rows.filter(has_text=LAST_RULE).locator(".band").last.click()
    expect(page).to_have_url(re.compile(stored.compacted.id))
    expect(page.locator(".answers tr", has_text="present").first.locator(".badge")).to_have_text(
        "no"
    )


def test_a_compactions_diff_has_its_total_and_folds_what_was_dropped(page, stored):
    changes = Cli(stored.dumps).json("diff", stored.failing.id, stored.compacted.id)["changes"]
    page.goto(f"{stored.url}/diff/{stored.failing.id}/{stored.compacted.id}")
    lost = -sum(change["tokens"] for change in changes)
    expect(page.locator(".lead")).to_contain_text(f"In all, −{lost:,} tokens")
    assert len(changes) > 2 * STEPS and page.locator(".change:visible").count() < 6


# A request


def test_a_request_reads_as_a_chat(page, stored):
    page.goto(f"{stored.url}/captures/{stored.steps[1].id}")
    roles = ["tools", "system", "user", "assistant", "tool", "reply"]
    expect(page.locator(".message h3")).to_have_text(roles)
    expect(page.locator(".from-assistant .body")).to_have_text("command: cat part0.js")
    expect(page.locator("#reply .arguments dd")).to_have_text("cat part1.js")
    expect(page.locator(".message", has_text="tool result").locator(".body")).to_be_hidden()
    for fact in ("200 complete", "900 ms", "first byte 450 ms", "2,200 in, 9 out"):
        expect(page.locator(".figures")).to_contain_text(fact)
    expect(page.locator("#settings dt:text-is('temperature') + dd")).to_have_text("0.25")

    page.get_by_text("Raw request body").click()
    expect(page.locator("#raw-request pre")).to_contain_text("temperature")
    body = stored.steps[1].body()
    assert json.loads(page.locator("#raw-request pre").inner_text()) == json.loads(body)
    assert page.request.get(f"{page.url}/request").body() == body


def test_your_own_text_stands_out_with_its_file_and_line(page, stored):
    page.goto(f"{stored.url}/captures/{stored.failing.id}")
    expect(page.locator(".by-you", has_text=RULE).locator(".place")).to_have_text("CLAUDE.md:3")
    expect(page.locator(".by-client", has_text=VENDOR)).to_have_count(1)
    expect(page.locator(".by-you", has_text=VENDOR)).to_have_count(0)


def test_causes_findings_and_related_text_are_marked_in_the_text(page, stored):
    page.goto(f"{stored.url}/captures/{stored.failing.id}")
    expect(page.locator("#runs li > a:first-child")).to_have_count(3)
    page.get_by_role("link", name="Show the cause").first.click()
    expect(page.locator("mark.cause")).to_have_text(f"- {CULPRIT}")
    expect(page.locator("mark.cause")).to_be_in_viewport()
    page.locator("#findings li", has_text="truncation-mark").get_by_role("link").click()
    expect(page.locator("mark.finding:focus")).to_contain_text("truncated")
    expect(page.locator("mark.finding:focus")).to_be_in_viewport()
    page.goto(f"{stored.url}/captures/{stored.steps[0].id}?material=copy the commands")
    expect(page.locator("mark.rule")).to_have_text("copy the commands")
    expect(page.locator("mark.related", has_text="Runs a command")).to_have_count(1)
    expect(page.locator("mark.cause")).to_have_count(0)


def test_a_pasted_rule_of_several_lines_is_found(page, stored):
    page.goto(f"{stored.url}/captures/{stored.steps[0].id}")
    page.get_by_label("The rule or fact").fill(f"- {RULE}\n- {CULPRIT}")
    press_and_load(page, "Enter")
    expect(page.locator(".answers tr").first).to_contain_text("It was sent whole")


def test_right_to_left_text_is_laid_out_so(page, stored):
    page.goto(f"{stored.url}/captures/{stored.arabic.id}")
    for selector in ("h1", ".from-user .text", "#reply .text"):
        expect(page.locator(selector)).to_have_css("direction", "rtl")


# Search


@pytest.mark.parametrize(
    ("query", "place", "marked"),
    [
        ("q=äpfel  LIEGEN", "reply", "ÄPFEL liegen"),
        ("q=STRASSE", "reply", "Straße"),
        ("q=das obst", "question", "das Obst"),
        ("q=bash: npm", "reply", "Bash: npm"),
        ("q=NIGHTLY", "name", "nightly"),
        ("q=part 23&deep=1", "request", "part 23"),
    ],
)
def test_a_search_shows_an_excerpt_and_lands_on_its_mark(page, stored, query, place, marked):
    page.goto(f"{stored.url}/?{query}")
    hit = page.locator("tr:has(mark)").first
    expect(hit.locator(".name .badge")).to_have_text(place)
    expect(hit.locator("mark")).to_have_text(marked)
    hit.locator("a").click()
    expect(page.locator("main mark:focus")).to_have_text(marked)
    expect(page.locator("main mark:focus")).to_be_in_viewport()


def test_part_of_an_id_is_marked_in_the_id(page, stored):
    page.goto(f"{stored.url}/?q={stored.apples.id[-6:]}&deep=1")
    page.locator("a:has(mark)").click()
    expect(page.locator(".crumbs mark")).to_have_text(stored.apples.id[-6:])
    expect(page.locator(".answers")).to_have_count(0)


def test_every_match_of_a_session_can_be_reached_and_our_headers_are_none(page, stored):
    page.goto(f"{stored.url}/?q=cat part")
    page.get_by_role("link", name=f"All {STEPS} matching requests").click()
    expect(page.locator("main mark")).to_have_count(STEPS)
    page.goto(f"{stored.url}/?q=prefix=&deep=1")
    expect(page.locator(".empty")).to_contain_text("Nothing matches")


# A run


def test_a_run_opens_with_its_answer_and_folds_its_variants(page, stored):
    page.goto(f"{stored.url}/runs/{stored.runs.search['run']}")
    expect(page.locator("h1")).to_have_text("One passage causes the failure.")
    expect(page.locator(".sure")).to_contain_text(re.compile(r"and 0 of \d+ without CLAUDE.md:4"))
    expect(page.locator(".next .command").first).to_contain_text("ctxtap fix")
    expect(page.locator(".next .command").first).to_be_in_viewport()
    expect(page.locator(".rate:visible")).to_have_count(0)
    page.get_by_text("Every reply").click()
    baseline = page.locator("#replies details", has_text="baseline").first
    baseline.locator("summary").click()
    expect(baseline.locator(".paid-reply")).to_contain_text(re.compile(r"fail.*npm test", re.S))
    page.get_by_role("link", name="See it marked").click()
    expect(page.locator("mark.cause")).to_be_in_viewport()


def test_a_fix_opens_with_its_patch(page, stored):
    page.goto(f"{stored.url}/runs/{stored.runs.patch['run']}")
    expect(page.locator(".patch del")).to_have_text(f"-- {CULPRIT}")
    expect(page.locator(".patch ins")).to_be_in_viewport()
    expect(page.locator(".next .command").first).to_contain_text("git apply")


def test_a_run_that_ended_in_an_error_says_which(page, stored):
    page.goto(f"{stored.url}/runs/{stored.runs.failed}")
    expect(page.locator("h1")).to_have_text("It ended in an error.")
    expect(page.locator(".lead")).to_contain_text("No such key")


# All of them


def test_by_keyboard_from_the_list_to_a_cause_and_its_run(page, stored):
    page.goto(stored.url)
    for _ in range(len(CHATS) + 1):
        page.keyboard.press("j")
    press_and_load(page, "Enter")
    page.locator(".chart a[tabindex='0']").focus()
    for _ in range(STEPS):
        page.keyboard.press("ArrowRight")
    expect(page.get_by_role("tooltip")).to_contain_text(f"Request {STEPS + 1} ")
    press_and_load(page, "Enter")
    press_and_load(page, "]")
    page.keyboard.press("n")
    expect(page.locator("mark.cause")).to_be_focused()
    page.keyboard.press("j")
    press_and_load(page, "Enter")
    expect(page).to_have_url(re.compile(stored.summary.id))
    press_and_load(page, "u")
    page.keyboard.press("/")
    page.keyboard.type("obst")
    press_and_load(page, "Enter")
    expect(page.locator("main mark")).to_have_text("Obst")


@pytest.mark.parametrize("width", [390, 1280])
def test_no_view_is_wider_than_the_window_or_needs_a_mouse(page, stored, width):
    page.set_viewport_size({"width": width, "height": 800})
    for address in (
        "/",
        "/runs",
        "/rules",
        f"/conversations/{stored.name}",
        f"/rules/{stored.name}",
        f"/captures/{stored.failing.id}?material={RULE}",
        f"/diff/{stored.failing.id}/{stored.compacted.id}",
        f"/runs/{stored.runs.patch['run']}",
    ):
        page.goto(stored.url + address)
        page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == width, address
        # The arrow keys move within a picture, and so only its first step takes the Tab key.
        unreachable = ":is(a, button, summary)[tabindex='-1']:not([data-steps] *)"
        assert page.locator(unreachable).count() == 0, address
