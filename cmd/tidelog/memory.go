package main

import (
	"context"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/memory"
)

// keepWithinContainer interrupts a command before its memory use gets the daemon's container killed. A patient command,
// such as the daemon itself, is never interrupted.
func keepWithinContainer(command *cobra.Command, patient bool) {
	container := memory.Find(os.DirFS("/sys/fs/cgroup"))
	if container == nil {
		return
	}
	if patient {
		container.Claim()
		return
	}
	ctx, interrupt := context.WithCancel(command.Context())
	command.SetContext(ctx)
	go func() {
		defer interrupt()
		if err := container.Share(ctx); err != nil {
			command.PrintErrln("tidelog:", err)
		}
	}()
}

// collectSeldom has the garbage collector run less often, until the function that it returns is called. Most
// simulations make much garbage and keep little. A higher GOGC would also multiply the memory of those that keep much.
func collectSeldom() (restore func()) {
	// The collector counts this as live heap. Its pages are never touched, so it takes no real memory.
	ballast := make([]byte, 32<<20)
	return func() { runtime.KeepAlive(ballast) }
}
