#!/bin/bash
# The go of the stand-in for the golang image. Compiling without cgo takes minutes, so unless /compile exists,
# a build only checks that every source is there, and hands over the program that the other tests use.
set -e
test ! -e bin -a ! -e .tools || { echo "the build context holds what was built or installed here"; exit 1; }
if [[ $1 != build || -e /compile ]]; then
	exec /machine/go/bin/go "$@"
fi
/machine/go/bin/go list -deps "${@: -1}" >/dev/null
cat /machine/tidelog >"${@: -2:1}"
chmod 755 "${@: -2:1}"
