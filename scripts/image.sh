#!/usr/bin/env bash
# Builds the image tidelog:VERSION, with a - for the version's +, which a tag cannot hold.
# ENGINE names the builder. By default it is the first of docker and podman that works.
#
#   scripts/image.sh VERSION [BUILD_FLAG...]
set -euo pipefail
cd "$(dirname "$0")/.."
version=${1:?usage: $0 VERSION [BUILD_FLAG...]}
shift

engine=${ENGINE:-}
for candidate in docker podman; do
	if [[ -z $engine ]] && "$candidate" info >/dev/null 2>&1; then
		engine=$candidate
	fi
done
if [[ -z $engine ]]; then
	echo "The image needs docker or podman, and neither \`docker info\` nor \`podman info\` succeeds." >&2
	exit 1
fi

image=tidelog:${version/+/-}
"$engine" build --file examples/kubernetes/Dockerfile --build-arg "VERSION=$version" --tag "$image" "$@" .
echo "Built $image with $engine."
