"""Objects' default names, and words for no value, where a value belongs."""

import pytest
from broken_requests import found, in_file, in_prompt, in_result, in_turn

CODE = "stringified-object"
REPRS = [
    *("[object Object]", "[object Promise]", "Promise { <pending> }", "[Function: orders]"),
    *("<shop.Order object at 0x7f3a2c1d90a0>", "<coroutine object load at 0x10a2b3c40>"),
    *("<function <lambda> at 0x7f3a2c1d90a0>", "<Response [200]>", "<Order: Order object (4)>"),
    *("com.shop.Order@1b6d3586", "Order@6d06d69c", "[Ljava.lang.String;@7852e922", "[B@4e25154f"),
    *("#<Order:0x000055d8a8a1b2c8>", "HASH(0x55d8a8a1b2c8)", "Instance of 'Future<Order>'"),
    *("System.Collections.Generic.List`1[Shop.Order]", "System.String[]", "0xc000012345"),
    *("%!s(int=4)", 'Optional("tent")', "Resource id #4"),
]


@pytest.mark.parametrize("place", [in_prompt, in_turn, in_result])
@pytest.mark.parametrize("sentence", ["{}", "Open orders: {}\nBe brief.", "They bought {} today."])
@pytest.mark.parametrize("text", REPRS)
def test_each_repr_is_named(dumps, place, sentence, text):
    (finding,) = found(dumps, CODE, place(sentence.format(text)))
    assert finding.message.endswith(f"in place of its content: “{text}”.")


@pytest.mark.parametrize(
    ("body", "word"),
    [
        (in_prompt("You are helping undefined with an order."), "undefined"),
        (in_prompt("Always reply in null."), "null"),
        (in_prompt("The user's name is None. Be kind."), "None"),
        (in_prompt("Be kind.\nCustomer name: None"), "None"),
        (in_prompt("Be kind.\nHouse rules:\nundefined"), "undefined"),
        (in_prompt("Be kind.\nTier: null"), "null"),
        (in_prompt("Be kind.\nUser: <nil>"), "<nil>"),
        (in_prompt("Today is Invalid Date."), "Invalid Date"),
        (in_prompt("Their balance is $NaN."), "NaN"),
        (in_prompt("Hello undefined undefined, welcome."), "undefined"),
        (in_turn("Context:\nNone\n\nWhy is it late?"), "None"),
        (in_prompt("Be kind.undefined"), "undefined"),
        (in_prompt("Be kind.\n\nNone\n\nBe brief."), "None"),
        (in_prompt("Use these examples:\n[object Object]"), "[object Object]"),
        (in_turn("undefined"), "undefined"),
        (in_result("undefined"), "undefined"),
        (in_result('{"city": "undefined", "id": 4}'), "undefined"),
        (in_result("Weather in undefined: sunny"), "undefined"),
        (in_result("Error: [object Object]"), "[object Object]"),
        (in_result('{"items": ["[object Object]"]}'), "[object Object]"),
        (in_file("[object Object]\n"), "[object Object]"),
    ],
)
def test_a_missing_or_lost_value(dumps, body, word):
    (finding,) = found(dumps, CODE, body)
    assert finding.message.endswith(f": “{word}”.")


@pytest.mark.parametrize(
    "body",
    [
        in_prompt("Allergies: None\nNone of this is advice."),
        in_prompt("Be kind. Tier: None\nPrevious orders: None"),
        in_prompt("Medical history: None\nMiddle name: None\nSpecial instructions: None"),
        in_prompt("If the date is missing, set it to null. Otherwise answer None."),
        in_prompt('Answer with {"name": null}.'),
        in_prompt("Explain undefined behaviour, and why the slope is undefined."),
        in_prompt("Never show [object Object] to the customer."),
        in_prompt("Mail Ann@1234567.example, or pull node@1b6d3586."),
        in_turn("My page shows this:\n[object Object]\nWhat is wrong?"),
        in_turn("Why do I get <Order object at 0x7f3a2c1d90a0> here?"),
        in_turn("What is `[object Promise]`?"),
        in_turn("None"),
        in_result('{"name": null, "next": null}'),
        in_result("{'name': None}"),
        in_result("TypeError: Cannot read properties of undefined (reading 'id')"),
        in_result("Ticket 12: the cart displays [object Object] after login."),
        in_file("if (String(x) === '[object Object]') {\n  return undefined;\n}"),
        in_result("FAILED: got\n<Order object at 0x7f3a2c1d90a0>", "Bash"),
    ],
)
def test_look_alikes_are_fine(dumps, body):
    assert found(dumps, CODE, body) == []
