package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/providers"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupRun, newPlanCommand) }

func newPlanCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "plan CONFIG SNAPSHOT",
		Short: "Make one decision about a snapshot, and do nothing",
		Long: `Run the daemon's rules once on a described cluster. CONFIG is Ray's cluster YAML or a RayCluster
manifest. SNAPSHOT is JSON, in which every list may be left out:

  {"nodes": [
     {"id": "n0", "type": "head", "state": "running", "total": {"CPU": 4}, "available": {},
      "labels": {}, "idle_seconds": 0},
     {"id": "n1", "type": "worker", "state": "pending"}],
   "demands": [{"resources": {"CPU": 1}, "count": 50, "label_selector": {"zone": "in(a,b)"}}],
   "placement_groups": [{"strategy": "STRICT_SPREAD", "bundles": [{"CPU": 2}]}],
   "requested": [{"resources": {"CPU": 1}, "count": 4}]}

A running node is busy if idle_seconds is 0. Without total it has its type's resources. Without
available all of them are free if it is idle, and none if it is busy. Consecutive nodes of a type
with several hosts form its replicas.
With --json the answer says where each piece of work goes.

SNAPSHOT is UTF-8, or UTF-16 with a byte order mark, and repeats no key. It may hold up to 64 MiB,
200,000 nodes, 200,000 different shapes and groups, and 500,000 bundles.`,
		Args: arguments("CONFIG", "SNAPSHOT"),
		RunE: func(command *cobra.Command, args []string) error {
			config, err := providers.ReadOffline(args[0])
			if err != nil {
				return err
			}
			file, err := os.Open(args[1])
			if err != nil {
				return err
			}
			defer file.Close()
			snapshot, err := commands.ReadSnapshot(config.Policy, args[1], file)
			if err != nil {
				return err
			}
			plan := snapshot.Plan()
			if wantsJSON(command) {
				return terminal.JSON(command.OutOrStdout(), plan, false)
			}
			return show(command, nil, func() string { return describePlan(plan) })
		},
	}
}

func describePlan(plan commands.Plan) string {
	var lines []string
	add := func(format string, args ...any) {
		lines = append(lines, projections.Safe(fmt.Sprintf(format, args...)))
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Launch)) {
		add("launch     %d x %s", plan.Launch[name], name)
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Deferred)) {
		add("later      %d x %s, as upscaling_speed allows", plan.Deferred[name], name)
	}
	for _, each := range plan.Terminate {
		add("terminate  %s: %s", each.Node, each.Reason)
	}
	if len(lines) == 0 {
		add("Nothing is launched or removed.")
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Kept)) {
		add("keep       %s: %s", name, plan.Kept[name])
	}
	for _, key := range slices.Sorted(maps.Keys(plan.Waiting)) {
		add("demand     %s: %s", key, plan.Waiting[key])
	}
	return strings.Join(lines, "\n")
}
