"""Runs a command, and prints its CPU and wall nanoseconds and its peak resident KiB.

Linux counts the parent's memory at the fork as the child's peak, so the parent has to be small.
"""

import os
import sys
import time

began = time.monotonic_ns()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(round((usage.ru_utime + usage.ru_stime) * 1e9), time.monotonic_ns() - began, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
