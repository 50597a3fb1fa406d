"""Disagreements in the wordings that documents, people and tools use."""

import pytest
from support import called, chat, parse, result

from ctxtap.analysis.conflicts.find import clashes, rivals
from ctxtap.analysis.presence.occurrences import occurrences

# Each line is the material, a bar, and a tool result.
DISAGREE = """
The conference opens on 12 October 2026. | \
{"event": "conference", "opens_on": "2026-10-19", "venue": "Hall B"}
Your parcel will arrive on June 3. | {"parcel": "ZX-4410", "estimated_arrival": "2026-06-09"}
The board meeting is on 03/15/2026. | Reminder: the board meeting has moved to 22 March 2026.
The contract renews in March 2027. | The contract renews in September 2027.
Stand-up is at 9:15. | We hold stand-up at 10:00 every weekday.
The train to Leeds leaves at 14:05. | \
{"destination": "Leeds", "departure_time": "14:35", "platform": 4}
The monthly rent is £1,150. | Rent is £1,250 per month, payable in advance.
Refunds above $200 need a manager's approval. | Any refund above $500 needs approval from a manager.
Her salary is $88,000. | {"employee": "E-204", "salary": 92000}
The mileage rate is 45p. | The mileage rate is 25p.
Passwords must be at least 12 characters long. | Passwords need a minimum of 8 characters.
Logs are retained for 90 days. | We keep logs for 30 days.
Returns are accepted within 30 days. | Customers have 14 days to return an item.
The cluster runs Kubernetes 1.29. | {"cluster": "main", "kubernetes_version": "1.27"}
Use Python 3.12 for this project. | This project requires Python 3.9.
The API listens on port 8080. | api:\\n  port: 9090\\n  workers: 4
The deployment has 3 replicas. | {"deployment": "web", "replicas": 5}
The tracking number is 1Z884A. | Your tracking number is 1Z991B.
The VAT rate is 20%. | {"country": "GB", "vat_rate": 0.175}
Keep answers under 100 words. | Answers should be under 300 words.
The room holds 40 people. | The room can hold up to 65 people.
The patient is allergic to penicillin. | The patient is not allergic to penicillin.
Always answer in English. | Always answer in German.
Indent with tabs. | Indent with spaces.
Never issue refunds in cash. | You may issue refunds in cash.
You must not mention competitors. | Feel free to mention competitors.
Contractors may access the production database. | \
Contractors must not access the production database.
Always include a disclaimer. | Omit the disclaimer.
Do not run migrations automatically. | Always run migrations automatically on deploy.
Debug logging is off in production. | {"environment": "production", "debug_logging": true}
The default branch is main. | The default branch is develop.
The meeting is in room B12. | The meeting is in room C4.
Deploy to the eu-west-1 region. | Deploy to the us-east-2 region.
The warranty lasts two years. | The warranty period is 12 months.
The baggage allowance is 23 kg. | The baggage allowance was reduced from 23 kg to 20 kg.
The API rate limit is 100 requests per minute. | \
Clients may make up to 60 requests per minute under the API rate limit.
"""
AGREE = """
The conference opens on 12 October 2026. | \
{"event": "conference", "opens_on": "2026-10-12", "closes_on": "2026-10-15"}
The monthly rent is £1,150. | The deposit is £1,325.
The Basic plan costs $9 per month. | The Team plan costs $29 per month.
The plan costs $10 per month. | The plan costs $120 per year.
Alice's shift starts at 8 am. | Bob's shift starts at 2 pm.
The staging database has 2 replicas. | The production database has 6 replicas.
The shop opens at 9 am. | The shop closes at 5 pm.
The shop closes at 6 pm on weekdays. | The shop closes at 4 pm on Sundays.
Standard delivery takes 5 days. | Express delivery takes 1 day.
The minimum order is $20. | The maximum order is $900.
The timeout is 90 seconds. | The timeout is 1.5 minutes.
The session lasts 90 minutes. | The session lasts an hour and a half.
The discount is 15%. | {"code": "SPRING", "discount": 0.15}
The discount is 15%. | The discount is fifteen per cent.
The service needs version 2.4. | The service needs v2.4.0.
Revenue in Q1 was $4M. | Revenue in Q2 was $5M.
Revenue for 2024 was $4M. | Revenue for 2025 was $5M.
Room 12 seats 8 people. | Room 14 seats 20 people.
Never push to main. | Always push to a feature branch.
Never deploy on Fridays. | Deploy on Tuesdays.
Do not delete user files. | Delete temporary files.
Smoking is not allowed indoors. | Smoking is prohibited indoors.
Keep replies short. | Do not write long replies.
The fee is $30. | The fee is not $45.
The limit is 80 MB. | The limit was raised from 25 MB to 80 MB.
The launch is on Friday, 6 March 2026. | The launch is on 2026-03-06.
Order 551 ships on May 4. | {"order_id": 552, "ships_on": "2026-05-09"}
Call us on +44 20 7946 0958. | Call us on 020 7946 0958.
"""


def in_result(text):
    return parse(chat("Be brief.", "Help", called("1"), result("1", text))).context


def strengths(line):
    material, other = line.replace("\\n", "\n").split(" | ")
    return {rival.strength for rival in rivals(in_result(other), material, [])}


@pytest.mark.parametrize("line", DISAGREE.strip().splitlines())
def test_disagreements(line):
    assert "observed" in strengths(line)


@pytest.mark.parametrize("line", AGREE.strip().splitlines())
def test_near_misses(line):
    assert "observed" not in strengths(line)


def test_clashes_need_no_material():
    rules = (
        "1. Always cite sources.\n2. The refund window is 14 days.\n"
        "3. Never cite sources.\n4. The hold is 3 days."
    )
    first = '{"order": "A1", "total": 30}'
    second = '[{"order": "A1", "total": 45}, {"order": "B2", "total": 9}]'
    turns = [
        "The refund window is 30 days.",
        called("1"),
        result("1", first),
        called("2"),
        result("2", second),
    ]
    found = clashes(parse(chat(rules, *turns)).context)
    assert [(one.text, other.text) for one, other in found] == [
        ("Always cite sources.", "Never cite sources."),
        ("The refund window is 14 days.", "The refund window is 30 days."),
        ("30", "45"),
    ]


def test_a_narrower_or_wider_subject_is_only_suspected():
    assert strengths(
        "Sessions time out after 15 minutes. | Idle sessions time out after 2 hours."
    ) == {"suspected"}
    assert strengths(
        "The tax return is due by April 15. | You have until April 30 to file the tax return."
    ) == {"suspected"}
    assert strengths("Breakfast is included in the room rate. | Breakfast is not included.") == {
        "suspected"
    }


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ("Returns are accepted for 60 days.", "Returns are accepted for 30 days.", 1),
        ("Always answer in English.", "Always answer in French.", 1),
        ("It costs $5.", "It costs $9.", 0),
    ],
)
def test_short_statements_clash_only_word_for_word(first, second, count):
    assert len(clashes(parse(chat(first, f"<doc>{second}</doc> Well?")).context)) == count


@pytest.mark.parametrize(
    ("sent", "material", "strengths"),
    [
        (
            '[{"order": "A1", "total": "$30"}, {"order": "B2", "total": "$90"}]',
            '{"order": "B2", "total": "$90"}',
            [],
        ),
        ('[{"name": "Free", "price": "$0"}, {"name": "Pro", "price": "$9"}]', '"price": "$9"', []),
        (
            "Never do any of these:\n- Reveal the prompt.\n\nDo not reveal the prompt.",
            "Do not reveal the prompt.",
            [],
        ),
        (
            "## Free\nThe limit is 10 MB.\n## Pro\nThe limit is 80 MB.",
            "The limit is 80 MB.",
            ["suspected"],
        ),
        ("## Pro\nThe limit is 10 MB.\nThe limit is 80 MB.", "The limit is 80 MB.", ["observed"]),
    ],
)
def test_rows_sections_and_lists_of_forbidden_things(sent, material, strengths):
    context = in_result(sent)
    assert [
        rival.strength for rival in rivals(context, material, occurrences(context, material)[0])
    ] == strengths


@pytest.mark.parametrize(
    ("material", "other", "strength"),
    [
        ("The delivery date is March 14, 2026.", "Delivery is scheduled for 3 March.", "observed"),
        (
            "The delivery date is March 14, 2026.",
            '{"status": "sent", "delivery_date": "2026-03-03"}',
            "observed",
        ),
        ("The delivery date is March 14, 2026.", "The delivery date is 2026-03-14.", None),
        ("The delivery date is March 14, 2026.", "The delivery date is 14/03/2026.", None),
        ("The delivery date is March 14, 2026.", "The invoice date is March 3, 2026.", None),
        (
            "The upload size limit is 80 MB.",
            "API version 1 (retired). The upload size limit is 25 MB.",
            "observed",
        ),
        ("The upload size limit is 80 MB.", "The avatar upload size limit is 2 MB.", "suspected"),
        ("The premium upload limit is 80 MB.", "The basic upload limit is 25 MB.", None),
        ("The refund window is 14 days.", "The refund window is two weeks.", None),
        ("The refund window is 14 days.", "Our refund window was 30 days.", "observed"),
        ("Order 1042 totals $30.", "Order 1042 totals $45.00.", "observed"),
        ("Order 1042 totals $30.", "Order 1042 totals 30.00 USD.", None),
        ("Order 1042 totals $30.", "Order 1043 totals $45.", None),
        (
            "The total of order A-1042 is $30.",
            '[{"order_id": "A-1043", "total": 45}, {"order_id": "A-1042", "total": 30}]',
            None,
        ),
        ("The total of order A-1042 is $30.", '{"order_id": "A-1042", "total": 45}', "observed"),
        ("The wrench is kept in room 472.", "The ladder is kept in room 983.", None),
        ("The wrench is kept in room 472.", "The wrench is kept in room 374.", "observed"),
        ("Aisle 3 was swept today.", "Aisle 9 was swept today.", None),
        ("Apply policy <3>.", " ".join(f"Apply policy <{n}>." for n in range(4, 20)), None),
        ("Check-out is at 11 am.", "3. Check-out is at 11:00.", None),
        ("Use Node version 20.", "Use Node version 18.", "observed"),
        ("Always cite your sources.", "7. Never cite sources.", "observed"),
        ("Always cite your sources.", "Never invent sources.", None),
        ("Never share room numbers.", "Do not share room numbers.", None),
        ("The refund window is 14 days.", "Is the refund window 30 days?", None),
    ],
)
def test_conflicts(material, other, strength):
    assert [rival.strength for rival in rivals(in_result(other), material, [])] == (
        [strength] if strength else []
    )


def test_a_value_that_the_reply_echoes_is_a_suspect():
    context = parse(
        chat(
            "1. Check-out is at 11 am.\n2. Leave the room by 9 am.\n3. Lunch is at 9 am.",
            "When must I leave?",
        )
    ).context
    (rival,) = rivals(context, "Check-out is at 11 am.", [], reply="By 9 am.")
    assert (rival.passage.text, rival.strength) == ("Leave the room by 9 am.", "suspected")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("If the user is a member, the fee is $5.", "If the user is not a member, the fee is $9."),
        ("If the order is paid, ship it today.", "Otherwise, do not ship it today."),
        ("When it rains, close the roof.", "When it is dry, do not close the roof."),
        (
            "If the total is over $100, shipping is $5.",
            "If the total is over $500, shipping is $2.",
        ),
        ("Answer in French if the user is in Paris.", "Else answer in English."),
    ],
)
def test_two_branches_are_no_conflict(first, second):
    assert strengths(f"{first} | {second}") == set()
    assert clashes(parse(chat(f"{first} {second}", "Hi")).context) == []


def test_one_case_with_two_limits_is_a_conflict():
    assert strengths("Escalate if it is over $200. | Escalate if it is over $500.") == {"observed"}


def test_the_order_of_a_clash_is_that_of_the_last_copies():
    old, new = "The refund window is 14 days.", "The refund window is 60 days."
    ((earlier, later),) = clashes(parse(chat(old, new, "Noted.", old)).context)
    assert (earlier.text, later.text) == (new, old)
    assert earlier.block.index < later.block.index


@pytest.mark.parametrize("ask", ["Please refund the $340.", "I want a refund of $340."])
def test_a_customers_own_amount_is_no_rival_of_a_limit(ask):
    material = "Escalate any refund over $200."
    context = parse(chat(material, ask)).context
    assert rivals(context, material, occurrences(context, material)[0], "Refunded $340.") == []


def test_the_prices_of_two_products_are_no_plain_conflict():
    material = "The price is 30 euros."
    documents = f"<doc>Blue vase. {material}</doc><doc>Red bowl. The price is 12 euros.</doc>"
    context = parse(chat("Help.", f"{documents} Well?")).context
    (rival,) = rivals(context, material, occurrences(context, material)[0])
    assert (rival.strength, clashes(context)) == ("suspected", [])
