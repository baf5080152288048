#!/usr/bin/env bash
# Runs the linters and type checkers. scripts/tools.sh gives the PATH that has them.
set -euo pipefail
cd "$(dirname "$0")/.."
# The linter's cache names files by their full path, so one that two checkouts share reports the other's findings.
export GOLANGCI_LINT_CACHE=$PWD/.tools/lint-cache
set -x

go vet -tags system,bench ./...
go mod tidy -diff
golangci-lint run
ruff check .
find scripts adapters -name '*.py' -print0 | xargs -0 mypy --python-executable python3
# Only conda's clients can install these, and in CI scripts/tools.sh fails without them.
if command -v tsc >/dev/null; then tsc --project adapters/web/assets; fi
if command -v shellcheck >/dev/null; then shellcheck scripts/*.sh scripts/tidelog-entry .ci/run; fi
if command -v actionlint >/dev/null; then actionlint .github/workflows/*.yml; fi
