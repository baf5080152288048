package dispatch

import (
	"time"

	"golang.org/x/sys/unix"
)

// suspended returns how long the machine has slept since it booted.
func suspended() time.Duration {
	// The process may be stopped between the two readings. Reading in this order makes that look
	// like less sleep, not more, so it is never taken for a suspend.
	var always, awake unix.Timespec
	if unix.ClockGettime(clockAlways, &always) != nil || unix.ClockGettime(clockAwake, &awake) != nil {
		return 0
	}
	return time.Duration(always.Nano() - awake.Nano())
}
