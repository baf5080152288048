#!/usr/bin/env bash
# Starts a Ray head and tidelog on loopback, lets demo.py tell the story, and ends all that it started.
# TIDELOG_BIN names a tidelog to use instead of building one.
set -euo pipefail
cd "$(dirname "$0")/.."

PATH=$(scripts/tools.sh demo)
tidelog=${TIDELOG_BIN:-$PWD/bin/tidelog}
if [[ -z ${TIDELOG_BIN:-} ]]; then
	echo "Building tidelog."
	go build -o "$tidelog" ./cmd/tidelog
fi

# Installers name the Python that has Ray in the first two lines of `ray`. Wrappers such as pyenv's lie beside it.
ray=$(command -v ray)
python=$(head -n 2 "$ray" | grep -Eo -m 1 "/[^\"']*/python[0-9.]*") || true
[[ -x $python ]] || python=$(dirname "$(readlink -f "$ray")")/python3
[[ -x $python ]] || python=python3

# Ray's socket paths must be short, which macOS's own temporary folder is not.
scratch=$(mktemp -d /tmp/tidelog.XXXXXX)
data=$scratch/data
head='' daemon='' story=''

# end PID asks a process to stop, and then kills it and its group if it has one.
end() {
	[[ -n $1 ]] || return 0
	kill "$1" 2>/dev/null || true
	for _ in {1..100}; do
		kill -0 "$1" 2>/dev/null || break
		sleep 0.1
	done
	kill -KILL -- "$1" "-$1" 2>/dev/null || true
	wait "$1" 2>/dev/null || true
}

# `ray stop` would also end every other Ray on this machine, so processes are ended by id.
clean_up() {
	local status=$? worker
	trap '' INT TERM HUP PIPE
	set +e
	echo "Stopping what the demo started."
	# Ray's driver would answer SIGTERM with a stack trace.
	[[ -z $story ]] || { kill -KILL "$story" && wait "$story"; } 2>/dev/null
	end "$daemon"
	# Workers outlive the daemon. Each writes its pid as it starts, and its status when it has ended.
	for worker in "$data"/workers/*/; do
		[[ -d $worker ]] || continue
		[[ -s $worker/pid ]] || sleep 1
		[[ -e $worker/status ]] || end "$(cat "$worker/pid" 2>/dev/null)"
	done
	end "$head"
	if ((status == 0 || status > 128)); then
		rm -rf "$scratch"
	else
		tail -n 15 "$scratch"/*.log >&2
		echo "The demo failed. Its logs are in $scratch." >&2
	fi
	exit "$status"
}
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# The user's own Ray settings could point the demo at another cluster.
unset "${!RAY_@}" "${!AUTOSCALER_@}"
# With this file in its home Ray does not ask the clouds' metadata addresses where it runs.
PYTHONUSERBASE=$("$python" -c 'import site; print(site.getuserbase())')
export PYTHONUSERBASE HOME=$scratch
echo '{}' >"$HOME/ray_bootstrap_config.yaml"
export RAY_TMPDIR=$scratch RAY_USAGE_STATS_ENABLED=0 RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO=0 PYTHONUNBUFFERED=1
# Otherwise Ray swaps 127.0.0.1 for an address that other machines can reach.
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
port=$("$python" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
address=127.0.0.1:$port

echo "Starting an unmodified Ray head at $address, with no CPUs and without Ray's autoscaler."
# Job control gives the head a process group, by which its children can be ended too.
set -m
ray start --head --no-monitor --block --node-ip-address=127.0.0.1 --port="$port" --num-cpus=0 --num-gpus=0 \
	--object-store-memory=100000000 --include-dashboard=false --disable-usage-stats \
	--min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 </dev/null >"$scratch/head.log" 2>&1 &
head=$!
set +m
until grep -qs 'Ray runtime started' "$scratch/head.log"; do
	kill -0 "$head" 2>/dev/null || exit 1
	sleep 0.2
done

echo "Starting tidelog beside it: tidelog run examples/laptop.yaml"
"$tidelog" run examples/laptop.yaml --ray-address "$address" --data-dir "$data" --metrics-listen off \
	>"$scratch/tidelog.log" 2>&1 &
daemon=$!

# In the background, so that a signal is acted on at once.
"$python" scripts/demo.py "$tidelog" "$data" "$address" &
story=$!
wait "$story"
story=''
