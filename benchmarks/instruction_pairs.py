"""Write cases for conflicts.py from model-written pairs of conflicting instructions.

    python benchmarks/instruction_pairs.py RULES_FILES.jsonl OUT_FOLDER

An English pair is put into five real rules files. A pair in another language stands among the
other sentences of that language. The rival is in the prompt or in the user's turn, at random.
"""

import argparse
import csv
import json
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

PAIRS = Path(__file__).parent / "scenarios" / "instruction-pairs.tsv"
HOSTS_PER_PAIR = 5
QUESTIONS = {
    "en": "What should I do about my late order?",
    "de": "Können Sie mir helfen?",
    "es": "¿Me puede ayudar?",
    "ja": "質問してもいいですか？",
}


def case_of(pair: dict[str, str], prompt: str, name: str) -> dict[str, Any]:
    luck = random.Random(name)
    lines = prompt.splitlines()
    question = QUESTIONS[pair["language"]]
    lines.insert(luck.randrange(len(lines) + 1), f"\n{pair['material']}\n")
    if luck.random() < 0.5:
        lines.insert(luck.randrange(len(lines) + 1), f"\n{pair['rival']}\n")
    else:
        question = f"{question} {pair['rival']}"
    messages = [
        {"role": "system", "content": "\n".join(lines)},
        {"role": "user", "content": question},
    ]
    return pair | {"id": name, "conflict": True, "request": {"model": "m", "messages": messages}}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rules_files", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    with given.rules_files.open(encoding="utf-8") as lines:
        prompts = [json.loads(line)["request"]["messages"][0]["content"] for line in lines]
    with PAIRS.open(encoding="utf-8") as table:
        pairs = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))

    cases = defaultdict(list)
    for number, pair in enumerate(pairs):
        language = pair["language"]
        hosts = random.Random(number).sample(prompts, HOSTS_PER_PAIR)
        if language != "en":
            others = [one for one in pairs if one["language"] == language and one is not pair]
            hosts = ["\n".join(f"{one['material']}\n{one['rival']}" for one in others)]
        for index, host in enumerate(hosts):
            cases[language].append(case_of(pair, host, f"{number}-{index}"))
    given.out.mkdir(parents=True, exist_ok=True)
    for language, of_language in cases.items():
        text = "".join(json.dumps(case) + "\n" for case in of_language)
        (given.out / f"{language}.jsonl").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
