# Arguments: the worker's folder, the ids of earlier workers, the command.
dir=$1

# Ray takes the first socket name that is free and binds it seconds later, so workers take turns to start.
# This runs in the foreground, as background jobs ignore the SIGINT that cancels Ray's tasks.
run() {
	/bin/sh -c '
		echo $$ >"$0/pid" || exit
		for id in $1; do
			other=$0/../$id
			until grep -qs "Ray runtime started" "$other/output" ||
				[ -e "$other/status" ] || [ -e "$other/ended" ] || [ ! -d "$other" ]; do
				sleep 0.1
			done
		done
		shift
		exec "$@"
	' "$@"
}

# Workers share the head's log folder, which its monitor already sends to drivers.
run "$@" --include-log-monitor=false
status=$?
if [ ! -e "$dir/ended" ] && [ $status = 2 ] && grep -qs "No such option.*include-log-monitor" "$dir/output"; then
	echo "This Ray is too old for that option, so the worker starts without it."
	run "$@"
	status=$?
fi
echo $status >"$dir/status"

# On macOS Ray makes a process group of its own. On Linux its children are in this one.
read -r pid <"$dir/pid" && kill -s KILL -- "-$pid" 2>/dev/null
kill -s KILL 0
