#!/usr/bin/env bash
# Runs the tests that depend on Ray's version against each of the given ones, which it installs if need be.
set -euo pipefail
cd "$(dirname "$0")/.."

run() { go test -tags system -p 1 -count 1 -timeout 40m "$@"; }

for version; do
	echo "Ray $version"
	path=$(scripts/tools.sh test "$version")
	# The libraries' tests take as long as all the others, so they run beside them.
	PATH=$path run ./adapters/internal/testing/libraries &
	failed=0
	PATH=$path run -run 'RealRay|RealAutoscalers' ./adapters/ray || failed=1
	PATH=$path run -run 'RayReadsAFile' ./adapters/clusteryaml || failed=1
	PATH=$path run -run 'ScalingARealCluster|ARealWorker|GPUFractions' ./adapters/providers/process || failed=1
	PATH=$path run -run 'AzureBesideRay|RaysOrderOfCalls' ./adapters/providers/python || failed=1
	PATH=$path run -run 'Trickle' ./adapters/internal/testing/savings || failed=1
	wait $!
	((!failed))
done
