#!/bin/sh
# Which commit, or which deployment, made the agent flaky?
set -eu
here=$(cd "$(dirname "$0")" && pwd)
model=${MODEL_URL:-http://127.0.0.1:8788}
cd "$(mktemp -d)"

git init --quiet
for rule in "Be brief." "Damaged goods qualify for an immediate refund." "Never hand the customer on." "Use no emoji."; do
    printf '%s\n' "$rule" >> rules.txt
    git add rules.txt
    git -c user.name=example -c user.email=example@example.test commit --quiet --message "Add: $rule"
done

git bisect start HEAD HEAD~3
git bisect run ctxtap classify --policy "$here/policy.toml" --upstream "$model" -- python "$here/trial.py"
git bisect reset

# The same search in a throw-away clone. It also measures both ends, and checks its answer.
ctxtap history --good HEAD~2 --policy "$here/policy.toml" --upstream "$model" --yes -- python "$here/trial.py"

rm rules.txt
ctxtap history --manifest "$here/deploys.jsonl" --policy "$here/policy.toml" --upstream "$model" --yes \
    -- python "$here/trial.py"
