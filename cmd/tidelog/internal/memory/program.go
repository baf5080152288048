package memory

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ReleaseProgram gives up the pages of the program's file that this process has mapped. Most were needed only to
// start. They stay in the kernel's cache, from which those that are needed again come back. It needs Linux's /proc.
func ReleaseProgram() {
	program, _ := os.Readlink("/proc/self/exe")
	mappings, _ := os.ReadFile("/proc/self/smaps")
	for _, each := range unchanged(string(mappings), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, each.start, each.end-each.start, unix.MADV_DONTNEED)
	}
}

type span struct{ start, end uintptr }

// unchanged returns the mappings of a file that cannot be written, and have not been. Giving up any other would
// lose data, such as the addresses that a loader has filled in.
func unchanged(smaps, file string) (spans []span) {
	var current span
	candidate := false
	for line := range strings.Lines(smaps) {
		var mapping span
		var rights string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &mapping.start, &mapping.end, &rights); err == nil {
			current = mapping
			candidate = !strings.Contains(rights, "w") && file != "" && strings.HasSuffix(line, " "+file+"\n")
		}
		if candidate && strings.Join(strings.Fields(line), " ") == "Anonymous: 0 kB" {
			spans = append(spans, current)
		}
	}
	return spans
}
