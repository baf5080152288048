#!/usr/bin/env bash
# Reports the changes to the exported Go API that would break a program written against a commit.
set -euo pipefail
cd "$(dirname "$0")/.."
if [[ $# != 1 ]] || ! base=$(git rev-parse --quiet --verify "$1^{commit}"); then
	echo "usage: make api-check BASE=<commit>" >&2
	exit 2
fi
apidiff=$PWD/.tools/bin/apidiff
[[ -x $apidiff ]] || GOBIN=$PWD/.tools/bin go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/base"
git archive "$base" | tar -x -C "$scratch/base"
module=$(go list -m)
(cd "$scratch/base" && "$apidiff" -m -w "$scratch/api" "$module" 2> >(grep -v '^Ignoring internal' >&2))
breaks=$("$apidiff" -m -incompatible "$scratch/api" "$module" 2> >(grep -v '^Ignoring internal' >&2))
if [[ -n $breaks ]]; then
	echo "$breaks"
	exit 1
fi
echo "Nothing that was exported at $1 has changed incompatibly."
