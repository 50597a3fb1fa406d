"""Templates' variables that were never filled."""

import pytest
from broken_requests import found, in_file, in_prompt, in_result, in_turn
from support import chat, record, tool

CODE = "unfilled-placeholder"
SPELLINGS = [
    *("{city}", "{home_city}", "{user.city}", "{place['city']}", "{city!r}", "{0}", "{}"),
    *("{{city}}", "{{ user.city | title }}", "{{{city}}}", "{{.City}}", "{{$city}}"),
    *("{{ $json.city }}", "{{#1711.city#}}", "${city}", "${user.city}", "${CITY}", "$home_city"),
    *("#{city}", "%{city}", "%s", "%1$s", "%(city)s", "<%= city %>", "<no value>"),
    *("%!s(MISSING)", "__CITY__", "<<CITY>>", "[[home_city]]", "[INSERT CITY HERE]", "{都市名}"),
]


@pytest.mark.parametrize("place", [in_prompt, in_turn, in_result])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_is_named(dumps, place, spelling):
    (finding,) = found(dumps, CODE, place(f"The customer lives in {spelling} and wants a tent."))
    assert finding.message.endswith(f"“{spelling}”.")


@pytest.mark.parametrize(
    ("body", "block", "named"),
    [
        (in_turn("Answer from this.\n\nContext:\n{context}\n\nWhy is it late?"), "b1", "{context}"),
        (in_turn("Fix the bug in this Python function.\nInput: {input}"), "b1", "{input}"),
        (in_turn("Summarise the text.\n```\n{text}\n```"), "b1", "{text}"),
        (in_turn("Summarise the text: ```{text}```"), "b1", "{text}"),
        (in_turn("{{message}}"), "b1", "{{message}}"),
        (in_turn('Put "{phrase}" into French.'), "b1", "{phrase}"),
        (in_prompt("Be kind.\n{% if vip %}Offer a gift.{% endif %}"), "b0", "{% if vip %}"),
        (in_prompt("Be kind.\n{{#each rules}}"), "b0", "{{#each rules}}"),
        (in_prompt("Output format:\n{format_instructions}"), "b0", "{format_instructions}"),
        (in_prompt("Use this format: {format_instructions}"), "b0", "{format_instructions}"),
        (in_prompt("Return the refund to {customer_name} today."), "b0", "{customer_name}"),
        (in_prompt("Never say that you work for {{company}}."), "b0", "{{company}}"),
        (in_prompt("常に{language}で答えてください。"), "b0", "{language}"),
        (in_prompt("Use at most {max_tokens} tokens."), "b0", "{max_tokens}"),
        (in_prompt("Write to help@{{domain}} for a refund."), "b0", "{{domain}}"),
        (in_prompt("Tier:{tier}"), "b0", "{tier}"),
        (in_prompt("Keep {name} as is: it is a placeholder.\nTalk in {tone}."), "b0", "{tone}"),
        (in_result('{"error": "No order {order_id} was found."}'), "b3", "{order_id}"),
        (chat("S", "Hi", tools=[tool("find", "Searches {{shop}} for goods.")]), "b0", "{{shop}}"),
    ],
)
def test_in_other_places(dumps, body, block, named):
    (finding,) = found(dumps, CODE, body)
    assert finding.blocks == [block]
    assert finding.message.endswith(f": “{named}”.")


@pytest.mark.parametrize(
    "prompt",
    [
        "Use the following format for dates: day first. The customer is {name}.",
        "Use the following format for dates: day first.\nThe customer is {name}.",
        "Format your answer in Markdown. The customer is {name}.",
        "For example, greet warmly. Customer: {name}",
        "For example, greet warmly. About the customer:\nName: {name}",
        "We replace broken tents. The customer is {name}.",
    ],
)
def test_a_cue_in_a_finished_sentence_excuses_nothing(dumps, prompt):
    (finding,) = found(dumps, CODE, in_prompt(prompt))
    assert finding.message.endswith(": “{name}”.")


@pytest.mark.parametrize(
    "record_of_a_user",
    [
        'Profile: {"name": "{user_name}", "tier": "gold"}',
        'Customer details:\n{\n  "tier": "gold",\n  "name": "{user_name}"\n}',
    ],
)
def test_json_is_read_if_it_is_a_record_and_no_format(dumps, record_of_a_user):
    (finding,) = found(dumps, CODE, in_prompt(f"Be kind. {record_of_a_user}"))
    assert finding.message.endswith(": “{user_name}”.")
    assert found(dumps, CODE, in_prompt(f"Answer in JSON. {record_of_a_user}")) == []
    assert found(dumps, CODE, in_prompt(f"{record_of_a_user}\nReply with just that.")) == []


@pytest.mark.parametrize(
    "body",
    [
        in_prompt('Answer in JSON: {"name": "{name}", "tags": {}}'),
        in_prompt('Answer like {{"score": 1}}.'),
        in_prompt("Return {} if nothing is found."),
        in_prompt("Leave placeholders such as {name} and %s as they are. Never drop {name}."),
        in_prompt("These variables are available:\n- {{first_name}}\n- {{city}}"),
        in_prompt("Use this format:\nName: {name}\nAge: {age}"),
        in_prompt('Greet them with "Hello {first_name}" in the format shown.'),
        in_prompt("Orders are at /orders/{id}, and files are called {slug}.md."),
        in_prompt("Write `{{ title }}` in the page.\n```html\n<b>{{ title }}</b>\n```"),
        in_prompt(r"Write \frac{top}{bottom} and x^{2n} for the set {x}. It costs $5, or 20%s."),
        in_prompt("Keep files under $HOME or %APPDATA%, and take 15% off."),
        in_turn("Why does my template show {{name}} and not the name?"),
        in_turn("What does this do?\nprint(f'{total} items')"),
        chat("You write e-mail templates.", "Shorten it: Dear {{first_name}}, welcome."),
        chat("S", "Hi", tools=[tool("get", "Fetches /users/{id}. Gives {status}.")]),
        in_prompt("Structure each answer as\n\nSummary: {summary}\nNext step: {step}"),
        in_turn("Translate to German: Hello {name}, you have %d new messages."),
        in_prompt("Use the following format. Name: {name}"),
        in_prompt("Use this format: Name: {name}. Age: {age}."),
        in_prompt("Structure your answer in two parts.\n\nSummary: {summary}"),
        in_prompt("Here is an example. Follow it closely:\nHello {name}"),
        in_prompt('Say "Hello. I am glad to meet you, {name}" at the start.'),
        in_prompt("Greet them, e.g. Hello {name}"),
        in_prompt('Give me the buyer: {"name": "{name}"}'),
        in_prompt("Use __bold__ sparingly and __NEVER__ shout.\n__IMPORTANT__: be brief."),
        in_prompt("Your total is $NaN, or $undefined with tax."),
        in_turn("Let S = {x} and T = {0}. Is S a subset of T?"),
        in_turn("Is the set {0} closed under addition?"),
        in_turn("Is $aapl a buy?"),
        in_turn("What is this?\n#include <a.h>\n#define AT\nIt gives __LINE__ and more"),
        in_file("Dear {{first_name}}, welcome."),
        in_result("Dear {{first_name}}, welcome.", name="welcome.j2"),
        in_result("Dear {{first_name}}, welcome.", "get_template"),
        chat("S", "Hi", "Dear {{first_name}}, welcome.", "Thanks."),
    ],
)
def test_look_alikes_are_fine(dumps, body):
    assert found(dumps, CODE, body) == []


def test_the_place_is_the_users_file_and_line(cli, dumps, project):
    rules = (
        "# Rules\n\n- Run the tests before you commit.\n- Deploy only to {{cluster}} at night.\n"
    )
    (project / "AGENTS.md").write_text(rules)
    record(dumps, in_prompt(f"You write code.\n\n{rules}"))
    (finding,) = cli.json("diagnose", "last")["findings"]
    assert finding["origin"] == {"file": "AGENTS.md", "line": 4}
    assert finding["message"].startswith("AGENTS.md:4 (b0.")
