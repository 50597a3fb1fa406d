"""How often offline `diagnose` shows the conflicting text, on public labelled sets.

    python benchmarks/conflicts.py FILE.jsonl... [--padding-from FILE.jsonl] [--misses]

Each line has a `request`, the `material`, whether there is a `conflict`, and the `rival`, a span of
the request. --padding-from adds 1,000 sentences from that file's requests, as documents.
"""

import argparse
import json
import random
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ctxtap.analysis.conflicts.find import rivals
from ctxtap.analysis.presence.find import presence
from ctxtap.analysis.related import related
from ctxtap.context.model import Context, Passage
from ctxtap.wire.formats import registry

type Case = dict[str, Any]

# A sentence that shares this much with the rival is a part of it, or holds it.
LEAST_SHARE = 0.5
PADDING_SENTENCES = 1000
SENTENCES_PER_DOCUMENT = 5


def read_cases(path: Path) -> list[Case]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def context_of(case: Case, padding: list[str]) -> Context:
    """Return a case's context, with the padding as documents before its last message's text."""
    *earlier, last = case["request"]["messages"]
    documents = "".join(
        f"<document>\n{' '.join(padding[start : start + SENTENCES_PER_DOCUMENT])}\n</document>\n\n"
        for start in range(0, len(padding), SENTENCES_PER_DOCUMENT)
    )
    messages = [*earlier, last | {"content": documents + last["content"]}]
    body = json.dumps(case["request"] | {"messages": messages}).encode()
    return registry.parse(body, format=registry.FORMATS["openai-chat"]).context


def sentences_of(cases: list[Case]) -> list[str]:
    texts = {message["content"] for case in cases for message in case["request"]["messages"]}
    pieces = {piece for text in texts for piece in re.split(r"(?<=[.。])\s+|\n", text)}
    return sorted(piece for piece in pieces if len(piece) > 20 and "<" not in piece)


def padding_for(case: Case, pool: list[str]) -> list[str]:
    """Return sentences of other cases. Any that repeat the material or the rival are left out."""
    taken = f"{case['material']} {case.get('rival') or ''}"
    others = [sentence for sentence in pool if sentence not in taken]
    return random.Random(case["id"]).sample(others, min(PADDING_SENTENCES, len(others)))


def is_rival(passage: Passage, rival: str) -> bool:
    start = passage.block.text.find(rival)
    shared = min(passage.end, start + len(rival)) - max(passage.start, start)
    return start >= 0 and shared >= LEAST_SHARE * min(len(passage.text), len(rival))


def outcomes(case: Case, padding: list[str]) -> list[str]:
    """Return the names of the counts that a case adds to."""
    context = context_of(case, padding)
    places = presence(context, case["material"], []).places
    copies = [passage for place in places for passage in place]
    found = rivals(context, case["material"], copies)
    observed = [rival.passage for rival in found if rival.strength == "observed"]
    if not case["conflict"]:
        return ["negatives", "false alarms"] if observed else ["negatives"]
    shown = [rival.passage for rival in found]
    shown += [sentence.passage for sentence in related(context, case["material"], copies)]
    names = ["conflicts"]
    for name, passages in (("observed", observed), ("shown", shown)):
        if any(is_rival(passage, case["rival"]) for passage in passages):
            names.append(name)
    return names


def share(counts: Counter[str], part: str, whole: str) -> str:
    if not counts[whole]:
        return "–"
    return f"{counts[part]} of {counts[whole]} ({counts[part] / counts[whole]:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--padding-from", type=Path)
    parser.add_argument("--misses", action="store_true")
    given = parser.parse_args()
    pool = sentences_of(read_cases(given.padding_from)) if given.padding_from else []
    print("| Set | In `rivals` or `related` | Called `contradicted` | Negatives so called |")
    for path in given.files:
        counts = Counter[str]()
        for case in read_cases(path):
            names = outcomes(case, padding_for(case, pool))
            counts.update(names)
            if given.misses and (names == ["conflicts"] or "false alarms" in names):
                print(names[-1], case["id"], repr(case["material"]), repr(case.get("rival")))
        print(
            f"| {path.stem} | {share(counts, 'shown', 'conflicts')} "
            f"| {share(counts, 'observed', 'conflicts')} "
            f"| {share(counts, 'false alarms', 'negatives')} |"
        )


if __name__ == "__main__":
    main()
