#!/usr/bin/env bash
# Finds the programs that the demo or the tests need, installs those that are missing into .tools/,
# and prints the PATH to use. All else goes to standard error.
#
#   PATH=$(scripts/tools.sh demo)        any Ray that tidelog supports
#   PATH=$(scripts/tools.sh ray)         the version of Ray that tidelog is compared with
#   PATH=$(scripts/tools.sh test)        also Ray's libraries, the linters, and the servers of the system tests
#   PATH=$(scripts/tools.sh test 2.39)   the same with another version of Ray
set -euo pipefail

oldest_ray=2.37 newest_ray=2.54
ray_version=${2:-$newest_ray}
golangci_version=2.12.2
kuberay=github.com/ray-project/kuberay/ray-operator@v1.5.0

purpose=${1:-}
if [[ $# -gt 2 || ! $purpose =~ ^(demo|ray|test)$ ]]; then
	echo "usage: $0 demo|ray|test [RAY_VERSION]" >&2
	exit 2
fi
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
exec 3>&1 1>&2
mkdir -p "$tools/bin"
PATH=$tools/bin:$PATH

have() { command -v "$1" >/dev/null; }

# install NAME PACKAGES makes the environment .tools/NAME from conda-forge, with the first client that can.
# The stamp comes last, so an install that was cut off is done again.
install() {
	local prefix=$tools/$1 client packages output
	read -ra packages <<<"$2"
	# An environment that was made with further packages will do.
	[[ "$(cat "$prefix/.stamp" 2>/dev/null) " != "$2 "* ]] || return 0
	for client in micromamba mamba conda; do
		have "$client" || continue
		echo "Installing $1 into $prefix with $client. This happens once."
		rm -rf "$prefix"
		# With --quiet mamba does not say why it fails.
		if output=$("$client" create --yes --prefix "$prefix" --override-channels --channel conda-forge \
			"${packages[@]}" 2>&1); then
			echo "$2" >"$prefix/.stamp"
			return
		fi
		tail -n 20 <<<"$output"
	done
	return 1
}

# provide NAME PACKAGES PROGRAM... links only the programs, which keeps each environment's own Python off PATH.
provide() {
	local name=$1 request=$2 program
	shift 2
	for program; do
		if ! have "$program" || [[ -L $tools/bin/$program ]]; then
			install "$name" "$request" || return
			ln -sf "../$name/bin/$program" "$tools/bin/$program"
		fi
	done
}

go_install() {
	echo "Building $1 into $tools/bin. This happens once, and takes a few minutes."
	GOBIN=$tools/bin go install "$1"
}

# Outside CI, the tests that need a missing program skip.
lacks() {
	echo "Missing: $1"
	[[ ${CI:-} != true ]] || exit 1
}

ray_on_path_serves() {
	have ray || return
	local found oldest=$ray_version wanted=$ray_version
	[[ $purpose != demo ]] || oldest=$oldest_ray wanted="$oldest_ray to $ray_version"
	found=$(ray --version 2>/dev/null) || true
	if ! [[ $found =~ version\ 2\.([0-9]+) ]] ||
		((BASH_REMATCH[1] < ${oldest#2.} || BASH_REMATCH[1] > ${ray_version#2.})); then
		echo "The ray on PATH (${found:-which does not run}) is not used, as this needs $wanted."
		return 1
	fi
	# Ray's providers import their clouds' clients.
	[[ $purpose != test ]] || python3 -c 'import boto3, googleapiclient, ray.data, ray.serve, ray.tune' 2>/dev/null
}

ray=ray-$ray_version
if [[ -f $tools/$ray/.stamp ]] || ! ray_on_path_serves; then
	# Serve, Tune and Data are part of Ray's package, and need only these beyond the default ones.
	extras="boto3 fastapi uvicorn watchfiles pandas<3 pyarrow fsspec"
	# Ray's provider for GCP.
	extras+=" google-api-python-client google-auth-httplib2"
	if ! install "$ray" "python=3.11 ray-default=$ray_version $extras"; then
		echo "Ray $ray_version is not on PATH and could not be installed."
		echo "That needs micromamba, mamba or conda, and access to conda-forge."
		echo "Or install Ray yourself: pip install 'ray[default]==$ray_version.*'"
		exit 1
	fi
	PATH=$tools/$ray/bin:$PATH
fi

if [[ $purpose == test ]]; then
	provide linters "python=3.11 ruff=0.16 mypy=2.3" ruff mypy || lacks "ruff and mypy"
	provide golangci-lint "golangci-lint=$golangci_version" golangci-lint ||
		go_install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_version" || lacks golangci-lint
	provide actionlint "actionlint=1.7 shellcheck=0.11" actionlint shellcheck || lacks "actionlint and shellcheck"
	# The package's own bin/tsc works only in an activated environment.
	if install typescript "typescript=5.9"; then
		ln -sf ../typescript/lib/node_modules/typescript/bin/tsc "$tools/bin/tsc"
		have node || ln -sf ../typescript/bin/node "$tools/bin/node"
	else
		lacks "TypeScript, which checks the page's scripts; micromamba or conda can install it"
	fi
	provide moto "python=3.11 moto=5.1.22 flask flask-cors" moto_server || lacks "moto, the AWS emulator"
	if [[ $(uname) == Linux ]]; then
		provide prometheus "prometheus=2.34" prometheus || lacks "Prometheus"
		provide kubernetes "kubernetes-server=1.34 etcd" kube-apiserver kube-scheduler etcd ||
			lacks "kube-apiserver, kube-scheduler and etcd; micromamba or conda can install them"
		provide kubectl "kubernetes-client=1.34" kubectl || lacks "kubectl"
		if have kube-apiserver; then
			have ray-operator || go_install "$kuberay" || lacks "the KubeRay operator"
			# The tests take the operator's resource definitions from its source, and run with no network.
			(cd / && go mod download "$kuberay") || lacks "the KubeRay operator's source"
		fi
		"$tools/../scripts/azure-sdk.sh" "$tools/azure-sdk" ||
			lacks "Azure's SDK for Python, which apt-get can download"
		# The Dockerfile is built with no network, from the modules that are here.
		(cd "$tools/.." && go mod download) || lacks "tidelog's Go modules"
		for need in ip:iproute2 ss:iproute2 unshare:util-linux nsenter:util-linux script:bsdutils ps:procps \
			rsync:rsync ssh:openssh-client sshd:openssh-server podman:podman crun:crun newuidmap:uidmap; do
			have "${need%:*}" || lacks "${need%:*}, which Debian and Ubuntu have in the package ${need#*:}"
		done
	fi
fi

echo "$PATH" >&3
