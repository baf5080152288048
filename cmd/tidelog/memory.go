package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/memory"
)

// keepWithinContainer interrupts a command before it takes the daemon's container down. A patient one runs on.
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
