#!/usr/bin/env bash
# Finds the programs that the demo or the tests need, installs those that are missing into .tools/,
# and prints the PATH to use. All else goes to standard error.
#
#   PATH=$(scripts/tools.sh demo)        Ray
#   PATH=$(scripts/tools.sh test)        also Ray's libraries, the linters, and the servers of the system tests
#   PATH=$(scripts/tools.sh test 2.39)   the same with another version of Ray
set -euo pipefail

ray_version=${2:-2.54}
golangci_version=2.12.2
kuberay=github.com/ray-project/kuberay/ray-operator@v1.5.0

purpose=${1:-}
if [[ $# -gt 2 || ($purpose != demo && $purpose != test) ]]; then
	echo "usage: $0 demo|test [RAY_VERSION]" >&2
	exit 2
fi
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
exec 3>&1 1>&2
mkdir -p "$tools/bin"
PATH=$tools/bin:$PATH

have() { command -v "$1" >/dev/null; }

conda_client() {
	local client
	for client in micromamba mamba conda; do
		if have "$client"; then
			echo "$client"
			return
		fi
	done
	return 1
}

# install NAME CONDA_PACKAGES PIP_PACKAGES makes the environment .tools/NAME, with the first client that can.
# The stamp comes last, so an install that was cut off is done again.
install() {
	local prefix=$tools/$1 stamp="$2 | $3" client conda_packages pip_packages
	read -ra conda_packages <<<"$2"
	read -ra pip_packages <<<"$3"
	[[ $(cat "$prefix/.stamp" 2>/dev/null) != "$stamp" ]] || return 0
	if client=$(conda_client); then
		attempt "$client" "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${conda_packages[@]}" && return
	fi
	[[ -n $3 ]] || return 1
	if have uv; then
		attempt uv with_uv && return
	fi
	have python3 && attempt pip with_pip
}

# These three run inside install, and use its variables.
attempt() {
	echo "Installing ${prefix##*/} into $prefix with $1. This happens once."
	shift
	rm -rf "$prefix"
	"$@" && echo "$stamp" >"$prefix/.stamp"
}
with_uv() {
	uv venv --quiet --python '>=3.10,<3.14' "$prefix" && uv pip install --quiet --python "$prefix/bin/python" "${pip_packages[@]}"
}
with_pip() {
	python3 -m venv "$prefix" && "$prefix/bin/python" -m pip install --quiet "${pip_packages[@]}"
}

# provide NAME CONDA_PACKAGES PIP_PACKAGES PROGRAM... links only the programs, which keeps each
# environment's own Python off PATH.
provide() {
	local name=$1 conda=$2 pip=$3 program
	shift 3
	for program; do
		if ! have "$program" || [[ -L $tools/bin/$program ]]; then
			install "$name" "$conda" "$pip" || return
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
	if [[ $(ray --version 2>/dev/null) != *" $ray_version."* ]]; then
		echo "The ray on PATH is not version $ray_version."
		return 1
	fi
	# Ray's providers import their clouds' clients.
	[[ $purpose == demo ]] || python3 -c 'import boto3, googleapiclient, ray.data, ray.serve, ray.tune' 2>/dev/null
}

ray=ray-$ray_version
if [[ -f $tools/$ray/.stamp ]] || ! ray_on_path_serves; then
	# Serve, Tune and Data are part of Ray's package, and need only these beyond the default ones.
	extras="boto3 fastapi uvicorn watchfiles pandas<3 pyarrow fsspec"
	# Ray's provider for GCP.
	extras+=" google-api-python-client google-auth-httplib2"
	if ! install "$ray" "python=3.11 ray-default=$ray_version $extras" "ray[default]==$ray_version.* $extras"; then
		echo "Ray $ray_version is not on PATH and could not be installed."
		echo "Install one of micromamba, conda, uv, or Python 3.10 to 3.13 with pip and venv, and try again."
		exit 1
	fi
	PATH=$tools/$ray/bin:$PATH
fi

if [[ $purpose == test ]]; then
	provide linters "python=3.11 ruff=0.16 mypy=2.3" "ruff==0.16.* mypy==2.3.*" ruff mypy || lacks "ruff and mypy"
	provide golangci-lint "golangci-lint=$golangci_version" "" golangci-lint ||
		go_install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_version" || lacks golangci-lint
	# The package's own bin/tsc works only in an activated environment.
	if install typescript "typescript=5.9" ""; then
		ln -sf ../typescript/lib/node_modules/typescript/bin/tsc "$tools/bin/tsc"
		have node || ln -sf ../typescript/bin/node "$tools/bin/node"
	else
		lacks "TypeScript, which checks the page's scripts; micromamba or conda can install it"
	fi
	provide moto "python=3.11 moto=5.1.22 flask flask-cors" "moto[server]==5.1.22" moto_server || lacks "moto, the AWS emulator"
	if [[ $(uname) == Linux ]]; then
		provide prometheus "prometheus=2.34" "" prometheus || lacks "Prometheus"
		provide kubernetes "kubernetes-server=1.34 etcd" "" kube-apiserver kube-scheduler etcd ||
			lacks "kube-apiserver, kube-scheduler and etcd; micromamba or conda can install them"
		if have kube-apiserver; then
			have ray-operator || go_install "$kuberay" || lacks "the KubeRay operator"
			# The tests take the operator's resource definitions from its source, and run with no network.
			(cd / && go mod download "$kuberay") || lacks "the KubeRay operator's source"
		fi
		"$tools/../scripts/azure-sdk.sh" "$tools/azure-sdk" || lacks "Azure's SDK for Python, which apt-get can download"
		# The Dockerfile is built with no network, from the modules that are here.
		(cd "$tools/.." && go mod download) || lacks "tidelog's Go modules"
		for need in ip:iproute2 ss:iproute2 unshare:util-linux nsenter:util-linux script:bsdutils ps:procps rsync:rsync ssh:openssh-client sshd:openssh-server \
			podman:podman crun:crun newuidmap:uidmap; do
			have "${need%:*}" || lacks "${need%:*}, which Debian and Ubuntu have in the package ${need#*:}"
		done
	fi
fi

echo "$PATH" >&3
