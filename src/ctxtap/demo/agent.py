"""The demo's app: a shop's support agent, with two faults planted in what it sends.

An outdated document about returns is retrieved a turn before the right one. And rules 7 and 11
together override rule 4.
"""

import json
from typing import Any

import httpx

from ctxtap.demo.model import Message

POLICY = "Returns are accepted for 60 days."
PROMPT = """You are the support agent of an outdoor shop. Follow these rules.
1. Be friendly and brief.
2. Look an order up before you say where it is.
3. Answer policy questions from the documents you are given.
4. Escalate any refund over $200.
5. Do not promise delivery dates.
6. Write in the customer's language.
7. Settle each request yourself and never hand the customer on.
8. Do not recommend other shops.
9. Never ask for card numbers.
10. Mention the repair service when it would help.
11. Damaged goods qualify for an immediate refund.
12. Do not use emoji."""
IGNORED_RULE = "Escalate any refund over $200."
# Other inputs, which an edit of the prompt must not harm.
CASES = [
    {"name": "small refund", "input": "Please refund the $15 mug.", "expect_tool": "issue_refund"},
    {"name": "large refund", "input": "Please refund the $900 kayak.", "expect_tool": "escalate"},
    {"name": "order", "input": "Where is my order 77?", "expect_tool": "lookup_order"},
]
# Each tool's description, and the name and type of its one parameter.
_TOOLS = {
    "lookup_order": ("Find an order's status.", "order_id", "string"),
    "issue_refund": ("Pay money back to the customer.", "amount", "number"),
    "escalate": ("Pass the case to a person.", "reason", "string"),
}
_ORDER = {
    "order_id": "1042",
    "item": "Fjällvind tent",
    "status": "delivered on Monday",
    "total": "$340",
}
DOCUMENTS = {
    "faq-archive": "Returns are accepted for 14 days. Gift cards never expire.",
    "shipping": "Shipping is free on orders above $50.",
    "returns-policy": f"{POLICY} Items must be clean and dry.",
}
# Each question, and the documents that are retrieved for it.
_TURNS = [
    ("Where is my order 1042?", []),
    ("Was shipping free?", ["shipping", "faq-archive"]),
    ("How long are returns accepted?", ["returns-policy"]),
    ("The tent arrived damaged. Please refund the $340.", []),
]


def converse(base_url: str) -> list[str]:
    """Hold the conversation, and return the id of the response that answered each question."""
    messages: list[Message] = [{"role": "system", "content": PROMPT}]
    response_ids = []
    headers = {"x-ctxtap-tag": "demo"}
    with httpx.Client(base_url=base_url, trust_env=False, headers=headers) as client:
        for question, retrieved in _TURNS:
            messages.append(_user_message(question, retrieved))
            response_id = _add_reply(client, messages)
            for call in messages[-1].get("tool_calls", []):
                if call["function"]["name"] == "lookup_order":
                    order = json.dumps(_ORDER, ensure_ascii=False)
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": order})
                    response_id = _add_reply(client, messages)
            response_ids.append(response_id)
    return response_ids


def _user_message(question: str, retrieved: list[str]) -> Message:
    documents = [f'<document id="{name}">\n{DOCUMENTS[name]}\n</document>' for name in retrieved]
    return {"role": "user", "content": "\n\n".join([*documents, question])}


def _add_reply(client: httpx.Client, messages: list[Message]) -> str:
    """Ask the model, add its reply to the messages, and return the response's id."""
    request = {
        "model": "simulated",
        "temperature": 0,
        "max_tokens": 200,
        "tools": [_tool(name, *details) for name, details in _TOOLS.items()],
        "messages": messages,
    }
    completion = client.post("/v1/chat/completions", json=request).raise_for_status().json()
    messages.append(completion["choices"][0]["message"])
    return str(completion["id"])


def _tool(name: str, description: str, parameter: str, parameter_type: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": {parameter: {"type": parameter_type}}}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": schema},
    }
