#!/bin/sh
# Which block of the new prompt lost the score? Then keep a failure as a case.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
model=${MODEL_URL:-http://127.0.0.1:8788}
cd "$(mktemp -d)"

# One real call of the app supplies the model, the tools and the settings.
echo "Damaged goods qualify for an immediate refund. Never hand the customer on." > rules.txt
OPENAI_API_KEY=none ctxtap run --upstream "$model" -- python "$here/agent.py" "My stove is damaged. Please refund the \$250."

ctxtap regress --baseline "$here/prompts/v1.yaml" --candidate "$here/prompts/v2.yaml" \
    --cases "$here/prompts/cases.jsonl" --template last --yes

ctxtap export --case last --expect-tool escalate --out cases.jsonl
cat cases.jsonl
