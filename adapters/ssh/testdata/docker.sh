#!/bin/bash
# Podman, with what only Docker does: cp leaves the files' owner as it is, and there is NVIDIA's runtime,
# of which a label is left.
case $1 in
cp) exec podman cp --archive=false "${@:2}" ;;
info) echo 'map[nvidia:{nvidia-container-runtime []} runc:{runc []}]' ;;
run) exec podman "${@/#--runtime=/--label=runtime=}" ;;
*) exec podman "$@" ;;
esac
