package dispatch

import "golang.org/x/sys/unix"

const clockAlways, clockAwake = unix.CLOCK_MONOTONIC_RAW, unix.CLOCK_UPTIME_RAW
