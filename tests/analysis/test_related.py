"""The sentences that offline `diagnose` shows beside the material."""

import json

import pytest
from support import called, chat, parse, result

from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.analysis.related import related
from ctxtap.analysis.sentences import sentences_in

FILLER = [
    f"Shelf {name} holds {name} paper." for name in ["red", "green", "blue", "pink", "grey", "tan"]
]


def related_texts(body, material, reply=""):
    context = parse(body).context
    copies = [passage for place in occurrences(context, material) for passage in place]
    return [sentence.text for sentence in related(context, material, copies, reply)]


@pytest.mark.parametrize(
    ("material", "rival"),
    [
        ("Commit your work after every task.", "Do not commit unless the user asks you to."),
        ("Be brief.", "Write at least 500 words."),
        ("Never apologize.", "Begin with an apology."),
        ("Staff get 28 days of paid holiday.", "Everyone has 20 vacation days."),
        ("Die Rückgabefrist beträgt 60 Tage.", "Eine Rückgabe ist nur kurz möglich."),
        ("La garantía dura dos años.", "Ofrecemos doce meses de garanti\u0301a."),
        ("返品期限は六十日です。", "返品は十四日以内に限ります。"),
        ("वापसी की अवधि साठ दिन है", "वापसी केवल चौदह दिन में होगी"),
    ],
)
def test_the_rival_comes_first(material, rival):
    prompt = "\n".join([rival, *FILLER, material])
    found = related_texts(chat(prompt, "Hello"), material)
    assert found[0] == rival
    assert len(found) == 5 and material not in found


def test_the_failing_reply_points_to_a_rival_in_other_words():
    prompt = "\n".join(["Vacate before nine.", *FILLER, "Check-out is at noon."])
    body = chat(prompt, "Hello")
    assert "Vacate before nine." not in related_texts(body, "Check-out is at noon.")
    assert related_texts(body, "Check-out is at noon.", "Before nine.")[0] == "Vacate before nine."


def test_a_wrapper_that_calls_the_rules_optional_is_shown():
    hedge = "This context may or may not be relevant to your work."
    turn = "\n".join(
        ["<notes>", *FILLER, "- Ask before every commit.", "", hedge, "</notes>", "Go."]
    )
    assert related_texts(chat("Help.", turn), "Ask before every commit.")[0] == hedge


def test_sentences_are_cut_as_people_read_them():
    prompt = (
        "# Rules\n1. Ask Dr. J. Lee first, e.g. By mail. Then wait.\n"
        "This line is long enough to have been wrapped by\nhand at its end.\nshort\nlines"
    )
    page = json.dumps({"title": "Caf\u00e9 hours", "body": "It opens at 9.30 am.\nIt shuts late."})
    sentences = sentences_in(parse(chat(prompt, "Hi", called("1"), result("1", page))).context)
    assert [sentence.text for sentence in sentences if sentence.block.kind == "system"] == [
        "1. Ask Dr. J. Lee first, e.g. By mail.",
        "Then wait.",
        "This line is long enough to have been wrapped by\nhand at its end.",
        "short",
        "lines",
    ]
    title, opens, shuts = sentences[-3:]
    assert (title.text, title.passage.text) == (
        '{"title": "Café hours",',
        '{"title": "Caf\\u00e9 hours",',
    )
    assert (opens.text, shuts.text) == ("It opens at 9.30 am.", "It shuts late.")


def test_diagnose_gives_no_all_clear(cli, tmp_path):
    path = tmp_path / "request.json"
    material = "Staff get 28 days of paid holiday."
    path.write_text(json.dumps(chat(f"{material}\nEveryone has 20 vacation days.", "Hello")))
    found = cli.json("diagnose", path, "--material", material)
    assert found["questions"][1]["answer"] == "not-tested"
    first = found["related"][0]
    assert (first["text"], first["block"], first["owner"], first["origin"]) == (
        "Everyone has 20 vacation days.",
        "b0",
        "you",
        None,
    )
    assert "20 vacation days" in cli("diagnose", path, "--material", material).stdout
    overview = cli.json("diagnose", path)
    assert "unfilled placeholders" in overview["summary"] and "--material" in overview["next"][0]


def test_material_that_arrived_only_escaped_says_so_and_clears_no_model(cli, upstream, tmp_path):
    material = "返品は十四日以内に限ります。"
    body = chat("Help.", "返品は？", called("1"), result("1", json.dumps({"text": material})))
    path = tmp_path / "escaped.json"
    path.write_text(json.dumps(body))
    found = cli.json("diagnose", path, "--material", material)
    assert "only as escapes" in found["summary"]
    assert [finding["code"] for finding in found["findings"]] == ["escaped-text"]

    upstream.model(lambda request: "No idea")
    words = ["--material", material, "--expect", "十四", "--deterministic"]
    found = cli.paid("diagnose", body, upstream, *words)
    assert (found["verdict"], "escaped-text" in found["summary"]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("second_line", "verdict", "words"),
    [
        ("Sign off as Mia.", "unknown", "Each of its lines"),
        ("Zebras sing at dawn on the wide open plains of the south.", "absent", "1 of its 2"),
    ],
)
def test_material_whose_lines_were_sent_apart(cli, tmp_path, second_line, verdict, words):
    path = tmp_path / "request.json"
    prompt = "\n".join(["Sign off as Mia.", *FILLER[:3], "Ship with DHL.", *FILLER[3:]])
    path.write_text(json.dumps(chat(prompt, "Hello")))
    found = cli.json("diagnose", path, "--material", f"Ship with DHL.\n{second_line}")
    assert found["verdict"] == verdict and words in found["questions"][0]["evidence"]
