package dispatch

import "golang.org/x/sys/unix"

const clockAlways, clockAwake = unix.CLOCK_BOOTTIME, unix.CLOCK_MONOTONIC
