"""Builders of requests that hold one text in one place, and a way to get their findings."""

import json

from support import called, chat, record, result

from ctxtap.analysis.detectors.findings import findings_with_codes
from ctxtap.store.store import Store

GEMINI = "https://generativelanguage.googleapis.com/v1beta/models/{}:generateContent"
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com/model/amazon.nova-pro-v1:0/converse"
OLLAMA = "http://127.0.0.1:11434/api/chat"


def in_prompt(text):
    return chat(text, "Hello.")


def in_turn(text):
    return chat("You help customers.", text)


def in_result(text, tool="lookup", **arguments):
    call = called("1", tool, json.dumps(arguments))
    return chat("You help customers.", "Go.", call, result("1", text))


def in_file(text):
    return in_result(text, "read_file", path="notes")


def found(dumps, code, body, reply=None, **fields):
    """Store an exchange, and return its findings of one code."""
    capture = record(dumps, body, reply, **fields)
    with Store(dumps) as store:
        return findings_with_codes(store, capture, [code])


def gemini_turn(role, *parts):
    return {"role": role, "parts": [{"text": p} if isinstance(p, str) else p for p in parts]}


def gemini_reply(*parts):
    return {"candidates": [{"content": gemini_turn("model", *parts), "finishReason": "STOP"}]}
