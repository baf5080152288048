#!/bin/bash
# Stands in for docker and podman. It records each call in ~/engine/calls, and keeps one container,
# which is the host itself with another HOME.
state=~/engine
mkdir -p "$state/home"
printf '%s\0' "${0##*/}" "$@" $'\1' >> "$state/calls"

case "$1 $2" in
"image inspect")
	test -e "$state/pulled" || { echo '[]'; exit 1; }
	echo "WARNING: a real engine may warn too" >&2
	echo "[{\"Id\": \"i\", \"Config\": {\"Env\": [\"TOKEN=image-secret\", \"HOME=$state/home\"]}}]"
	;;
"container inspect")
	cat "$state/container" 2>/dev/null || { echo '[]'; exit 1; }
	;;
pull*) touch "$state/pulled" ;;
rm*) rm "$state/container" ;;
info*) echo 'map[nvidia:{nvidia-container-runtime []} runc:{runc []}]' ;;
cp*) cp -R "$2" "${3#*:}" ;;
run*)
	test ! -e "$state/container" || exit 125
	while test $# -gt 2; do
		case $1 in
		--label) label="\"${2%%=*}\": \"${2#*=}\"" ;;
		-v) mounts+="${mounts:+,}{\"Source\": \"$(printf %s "${2%%:*}" | sed 's/["\]/\\&/g')\"}" ;;
		esac
		shift
	done
	echo "[{\"Id\": \"c\", \"State\": {\"Running\": true}, \"Mounts\": [$mounts], \"Config\": {\"Image\": \"$1\", \"Labels\": {$label}}}]" > "$state/container"
	;;
exec*)
	test -e "$state/container" || exit 125
	if test "$2" = -it; then
		test -t 0 || { echo 'the input device is not a TTY'; exit 1; }
		shift
	fi
	shift 2
	touch "$state/home/.bashrc"
	# As under a real engine, the command has a session of its own and outlives its client.
	exec setsid --fork --wait env -i PATH=/usr/bin:/bin HOME="$state/home" "$@"
	;;
*) exit 125 ;;
esac
