package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/adapters/providers"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupRun, newPlanCommand) }

func newPlanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan CONFIG [SNAPSHOT]",
		Short: "Preview what a config would do, and do nothing",
		Long: `Run the daemon's rules once, and do nothing. CONFIG is Ray's cluster YAML or a KubeRay manifest.
If a manifest has several resources, the one that the log is about is used or, with SNAPSHOT, the one
that --cluster names.

Without SNAPSHOT, preview CONFIG as an edit to the cluster as its log has it: which nodes would be
launched, updated or removed, when, and who is on them. Edit a copy, as the daemon follows its own file.

With SNAPSHOT, decide about a described cluster. It is JSON, in which every list may be left out:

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
A snapshot has no time and no looked-up prices, so no schedule applies and only written prices count.
With --json the answer says where each piece of work goes.

SNAPSHOT is UTF-8, or UTF-16 with a byte order mark, and repeats no key. It may hold up to 64 MiB,
200,000 nodes, 200,000 different shapes and groups, and 500,000 bundles.`,
		Example: `  tidelog plan edited.yaml
  tidelog plan edited.yaml --from incident.tlog --at 03:10
  tidelog plan cluster.yaml snapshot.json`,
		Args: arguments("CONFIG", "[SNAPSHOT]"),
	}
	source, at := addSourceFlags(command), addAtFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 2 && slices.ContainsFunc([]string{"from", "at"}, command.Flags().Changed) {
			return usageError{errors.New("a SNAPSHOT takes the place of the log: leave out --from and --at")}
		}
		configs, err := providers.ReadOffline(args[0])
		if err != nil {
			return err
		}
		if len(args) == 2 {
			config, err := configs.Named(source.Cluster)
			if err != nil {
				return err
			}
			return planSnapshot(command, config.Policy, args[1])
		}
		return source.ask(command, func(history *projections.History, log *locate.Log) error {
			edit := func(inForce events.Policy) (events.Policy, []string, error) {
				return configs.PolicyAfter(inForce, log.DataDir)
			}
			preview, err := history.Preview(command.Context(), *at, edit)
			if err != nil {
				return err
			}
			return show(command, preview, preview.String)
		})
	}
	return command
}

func planSnapshot(command *cobra.Command, policy events.Policy, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	snapshot, err := commands.ReadSnapshot(policy, path, file)
	if err != nil {
		return err
	}
	plan := snapshot.Plan()
	if wantsJSON(command) {
		return terminal.JSON(command.OutOrStdout(), plan, false)
	}
	return show(command, nil, func() string { return describePlan(plan) })
}

func describePlan(plan commands.Plan) string {
	var lines []string
	add := func(format string, args ...any) {
		lines = append(lines, projections.Safe(fmt.Sprintf(format, args...)))
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Launch)) {
		add("launch     %s", plan.Describe(name, plan.Launch[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Deferred)) {
		add("later      %s, as upscaling_speed allows", plan.Describe(name, plan.Deferred[name]))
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
