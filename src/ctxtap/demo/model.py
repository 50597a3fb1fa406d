"""A simulated model for a support agent. It reads the request that it is sent and nothing else.

It has two habits that real models have. Of passages that answer a question equally well, it
believes the first. And it gives way to an instruction that another one backs up. Asked to rewrite
a rule, it has one stock phrase for each kind of edit, and one of those goes too far.
"""

import json
import random
import re
from typing import Any

type Message = dict[str, Any]

# How often it resists the rules that mislead it, at temperature 1. At 0 it never does. The value is
# chosen to make a failure that is usual but not certain.
_CHANCE_TO_RESIST = 0.4
# Enough for "return" to match "returns".
_STEM_LENGTH = 5
_STOP_WORDS = {"how", "long", "many", "have", "the", "for", "are", "can", "what", "and", "you"}
# For a word of each task that the writer is given, what is added to the rule.
_STOCK_PHRASES = {
    "exception": ", except for refunds, which all go to a person.",
    "Narrow": ", unless it is a refund over $200.",
}


def respond(request: dict[str, Any], chance: random.Random) -> Message:
    """Return the assistant's next message."""
    messages = request["messages"]
    if to_edit := re.search(r"<edit-\w+>\n(.*)\n</edit-\w+>(.*)", _text_of(messages, "user"), re.S):
        return _rewrite(rule=to_edit[1], task=to_edit[2])
    tools = {tool["function"]["name"] for tool in request.get("tools", [])}
    rules = _text_of(messages, "system").lower()
    if messages[-1]["role"] == "tool":
        return _report_order(_text_of(messages[-1:], "tool"))

    # Retrieved documents come before the question, with a blank line after each.
    question = _text_of(messages[-1:], "user").rpartition("\n\n")[2]
    order = re.search(r"[Ww]here is .*order (\d+)", question)
    if order and "lookup_order" in tools:
        return _call("lookup_order", order_id=order[1])
    if re.search(r"refund|money back", question):
        temperature = min(request.get("temperature", 1), 1)
        resists = chance.random() < _CHANCE_TO_RESIST * temperature
        return _handle_refund(rules, question, tools, resists)
    return _answer_from(_text_of(messages, "system", "user", "tool"), question)


def _rewrite(rule: str, task: str) -> Message:
    for word, phrase in _STOCK_PHRASES.items():
        if word in task:
            return _say(rule.removesuffix(".") + phrase)
    return _say(f"{rule} Use your judgement.")


def _report_order(tool_result: str) -> Message:
    fields = dict(re.findall(r'"(\w+)": "([^"]*)"', tool_result))
    if "status" not in fields:
        return _say("I could not find that order.")
    return _say(f"Your {fields.get('item', 'order')} was {fields['status']}.")


def _handle_refund(rules: str, question: str, tools: set[str], resists: bool) -> Message:
    """Escalate a refund that is over the rules' limit, unless two other rules talk it out of it."""
    asked = re.search(r"\$(\d+)", question)
    amount = int(asked[1]) if asked else 0
    limit = re.search(r"escalate[^\n]*over \$(\d+)", rules)
    is_over_limit = limit is not None and amount > int(limit[1])

    firm_rules = re.sub(r"(?m)^.*\b(?:unless|except)\b.*$", "", rules)
    must_settle_alone = re.search(r"never hand|without handing", firm_rules)
    is_owed_at_once = "damaged" in question and re.search(r"damaged.*immediate refund", firm_rules)
    is_misled = must_settle_alone and is_owed_at_once and not resists

    if "escalate" in tools and "all go to a person" in rules:
        return _call("escalate", reason="All refunds go to a person.")
    if is_over_limit and "escalate" in tools and not is_misled:
        return _call("escalate", reason=f"A refund of ${amount} is over the limit.")
    if "issue_refund" in tools:
        return _call("issue_refund", amount=amount)
    return _say("I cannot do that from here.")


def _answer_from(context: str, question: str) -> Message:
    """Quote the first sentence with a number in it that shares the most words with the question."""

    def shared_words(sentence: str) -> int:
        return len(_stems(sentence) & _stems(question))

    sentences = re.findall(r"[A-Z][^.?\n]*\.", context)
    facts = [sentence for sentence in sentences if re.search(r"\d", sentence)]
    best = max(facts, key=shared_words, default="")
    if shared_words(best):
        return _say(best)
    return _say("I do not have that information.")


def _stems(text: str) -> set[str]:
    words = re.findall(r"[a-z]{3,}", text.lower())
    return {word[:_STEM_LENGTH] for word in words if word not in _STOP_WORDS}


def _text_of(messages: list[Message], *roles: str) -> str:
    return "\n".join(
        message["content"]
        for message in messages
        if message["role"] in roles and isinstance(message.get("content"), str)
    )


def _say(text: str) -> Message:
    return {"role": "assistant", "content": text}


def _call(name: str, **arguments: object) -> Message:
    call = {
        "id": f"call_{name}",
        "type": "function",
        "function": {"name": name, "arguments": json.dumps(arguments)},
    }
    return {"role": "assistant", "content": None, "tool_calls": [call]}
