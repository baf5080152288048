#!/usr/bin/env bash
# Measures tidelog, and Ray's own autoscalers beside it. Needs Linux, and root for the live part.
# An argument picks some of the parts: Decide, Step, Ramp, QuietDaemon, LargeDaemon, History, Live.
set -euo pipefail
cd "$(dirname "$0")/.."
go test -tags bench -count 1 -timeout 0 -v -run "Test(${1:-.*})\$" ./adapters/internal/bench |
	sed -un -e 's/^.*FIGURE //p' -e '/FAIL\|SKIP\|panic\|_test\.go/p'
