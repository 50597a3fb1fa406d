#!/bin/sh
# Record the agent, play it back with no model, then find where a changed agent first goes another way.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
model=${MODEL_URL:-http://127.0.0.1:8788}
cd "$(mktemp -d)"
export OPENAI_API_KEY=none
question="Where is my order 1042?"

ctxtap run --upstream "$model" -- python "$here/agent.py" "$question"
ctxtap run --playback -- python "$here/agent.py" "$question"

sed 's/delivered on Monday/lost/' "$here/agent.py" > changed.py
ctxtap run --playback -- python changed.py "$question" || echo "The playback stopped, as it should."

ctxtap run --upstream "$model" -- python changed.py "$question"
ctxtap diff --trajectory last~2 last
