#!/usr/bin/env bash
# Runs the linters and type checkers. scripts/tools.sh gives the PATH that has them.
set -euo pipefail
cd "$(dirname "$0")/.."
set -x

go vet -tags system,bench ./...
go mod tidy -diff
golangci-lint run
ruff check .
find scripts adapters -name '*.py' -print0 | xargs -0 mypy --python-executable python3
