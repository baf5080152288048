#!/usr/bin/env bash
# Judges `tidelog plan` against Ray's own schedulers, on the cases that a seed fixes. Needs Ray on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
seed=${1:-1}
cases=.tools/cases/seed-$seed

go build -o bin/tidelog ./cmd/tidelog
if [[ ! -f $cases/done ]]; then
	echo "Recording Ray's answers for seed $seed. This happens once, and takes about a minute."
	python3 scripts/judge/gen_cases.py --seed "$seed" --out "$cases" >/dev/null
	touch "$cases/done"
fi
python3 scripts/judge/judge.py --cases "$cases" --command 'bin/tidelog plan {config} {snapshot} --json'
