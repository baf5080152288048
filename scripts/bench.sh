#!/usr/bin/env bash
# Measures tidelog, and Ray's own autoscalers beside it. Needs Linux, and root for the parts that start servers.
# The argument picks some of the parts, with commas between them.
set -euo pipefail
# The tests run in their own folder.
[[ ${TRACE:-/} == /* ]] || TRACE=$PWD/$TRACE
[[ ${SPOT:-/} == /* ]] || SPOT=$PWD/$SPOT
cd "$(dirname "$0")/.."

all=Decide,Plan,Commit,Live,QuietDaemon,LargeDaemon,Pods,SetUp,Step,Ramp
all+=,Verify,WhatIf,Simulate,Tune,History,Savings,Listing
IFS=, read -ra parts <<<"${1:-$all}"
for part in "${parts[@]}"; do
	if [[ ,$all, != *",$part,"* ]]; then
		echo "ONLY=$1: there is no part \"$part\". Name one or more of $all." >&2
		exit 2
	fi
done

echo "docs/performance.md has each part's method."
for part in "${parts[@]}"; do
	printf '\n%s\n' "$part"
	[[ $part != Listing ]] || scripts/azure-sdk.sh .tools/azure-sdk
	go test -tags bench -count 1 -timeout 0 -v -run "Test$part\$" ./adapters/internal/testing/bench |
		sed -un -e 's/^.*FIGURE /  /p' -e '/FAIL\|SKIP\|panic\|_test\.go/p'
done
