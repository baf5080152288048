package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/logstore"
	"github.com/tidelog/tidelog/adapters/outputs"
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

//go:embed incidents/*.yaml
var incidents embed.FS

func init() { register(groupRun, newSimulateCommand) }

func incidentNames() []string {
	names, _ := fs.Glob(incidents, "incidents/*.yaml")
	for i, name := range names {
		names[i] = scenarioName(name)
	}
	return names
}

func scenarioName(path string) string {
	return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}

func newSimulateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "simulate SCENARIO",
		Short: "Run tidelog against a simulated cloud and Ray",
		Long: `Play a scenario in virtual time, check its expectations, and leave an ordinary log for every query.

SCENARIO is a built-in incident (` + strings.Join(incidentNames(), ", ") + `) or a file:

  settings: {idle_timeout_minutes: 1}
  node_types:
    worker: {resources: {CPU: 8}, max_workers: 4, boot: 45s}
  story:
    - {at: 0s, submit: {name: train, resources: {CPU: 1}, count: 24, runs: 5m}}
    - {at: 2m, fault: {kind: preempted}}
    - {at: 20m, expect: {finished: 24, launched: 4, workers: 0}}

--example prints a commented scenario with every key and every kind of fault. The exit status is 1 if an
expectation is not met.`,
		Example: `  tidelog simulate stuck-nodes && tidelog timeline
  tidelog simulate --example > mine.yaml && tidelog simulate mine.yaml`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return incidentNames(), cobra.ShellCompDirectiveDefault
		},
	}
	dataDir := command.Flags().String("data-dir", "",
		"a new or empty `directory` for the log (default: a place where queries find it without --from)")
	example := command.Flags().Bool("example", false, "print a scenario that has every key, and run nothing")
	command.MarkFlagsMutuallyExclusive("example", "data-dir")
	command.Args = func(command *cobra.Command, args []string) error {
		if *example {
			return arguments()(command, args)
		}
		return arguments("SCENARIO")(command, args)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if *example {
			return show(command, map[string]string{"example": sim.Example}, func() string { return sim.Example })
		}
		scenario, err := readScenario(args[0])
		if err != nil {
			return err
		}
		dir, hint, err := prepareDir(*dataDir, scenario.Name())
		if err != nil {
			return err
		}
		var result sim.Result
		err = fillWhole(dir, func(draft string) (err error) {
			result, err = simulateInto(command, scenario, draft)
			return err
		})
		if err == nil {
			err = showSimulation(command, scenario.Name(), dir, hint(), result)
		}
		if err == nil && len(result.Failures) > 0 {
			return errReported
		}
		return err
	}
	return command
}

// simulateInto plays a scenario, and saves its log in a directory.
func simulateInto(command *cobra.Command, scenario *sim.Scenario, dir string) (sim.Result, error) {
	ctx := command.Context()
	defer collectSeldom()()
	progress, finish := terminal.Progress(command.ErrOrStderr(), "simulating")
	result, err := sim.Run(ctx, scenario, sim.Options{
		Ask: asker(ctx), Progress: progress,
		Output: func(node events.NodeID) io.WriteCloser { return outputs.Create(dir, node, strings.Clone) },
	})
	finish()
	if err != nil {
		return result, err
	}
	progress, finish = terminal.Progress(command.ErrOrStderr(), "saving the log")
	defer finish()
	return result, logstore.Save(ctx, result.Log, logstore.SaveOptions{
		DataDir: dir, Cluster: scenario.Name(), Progress: progress,
	})
}

func readScenario(name string) (*sim.Scenario, error) {
	data, err := clusteryaml.ReadFile(name)
	if _, statErr := os.Stat(name); errors.Is(statErr, fs.ErrNotExist) {
		data, err = incidents.ReadFile("incidents/" + name + ".yaml")
		if err != nil {
			return nil, fmt.Errorf("%q is neither a file nor a built-in incident: try %s",
				name, strings.Join(incidentNames(), ", "))
		}
	}
	if err != nil {
		return nil, err
	}
	documents, err := clusteryaml.ReadDocuments(name, data)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("%s: it has %d YAML documents, and a scenario is one", name, len(documents))
	}
	scenario, err := sim.Parse(scenarioName(name), documents[0])
	if mistake, ok := errors.AsType[*sim.ParseError](err); ok {
		if line := clusteryaml.LineOf(data, mistake.Path...); line > 0 {
			name = fmt.Sprint(name, ":", line)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return scenario, nil
}

// asker answers a scenario's expectations as the commands would.
func asker(ctx context.Context) func(*sim.Log, *aggregate.State) (sim.Answers, error) {
	return func(log *sim.Log, state *aggregate.State) (sim.Answers, error) {
		history := projections.New(projections.Options{Source: log})
		status, statusErr := history.Status(ctx, projections.When{})
		diagnosis, err := history.Diagnose(ctx, projections.Range{})
		texts := []string{status.String(), diagnosis.String(), projections.PendingIn(state).String()}
		for _, node := range slices.Concat(state.Nodes(), state.Ended()) {
			texts = append(texts, projections.Explain(state, node).String())
		}
		answers := sim.Answers{Text: strings.Join(texts, ""), Problems: len(status.Problems)}
		if len(diagnosis.Findings) > 0 {
			answers.Finding = diagnosis.Findings[0].Code
		}
		return answers, errors.Join(statusErr, err)
	}
}

func showSimulation(command *cobra.Command, name, dir, hint string, result sim.Result) error {
	answer := struct {
		Scenario string `json:"scenario"`
		OK       bool   `json:"ok"`
		DataDir  string `json:"data_dir"`
		sim.Result
	}{name, len(result.Failures) == 0, dir, result}
	return show(command, answer, func() string {
		verdict := "as expected"
		if !answer.OK {
			verdict = "NOT as expected"
		}
		length := time.Duration(result.Seconds) * time.Second
		lines := []string{fmt.Sprintf("%s: %s of simulated time went %s.", name, length, verdict)}
		for _, failure := range result.Failures {
			lines = append(lines, "  FAILED "+failure)
		}
		for _, check := range result.Checks {
			lines = append(lines, "  ok "+check)
		}
		lines = append(lines,
			fmt.Sprintf("Now try `tidelog why%[1]s`, `tidelog timeline%[1]s` or `tidelog ui%[1]s`.", hint))
		for i := range lines {
			lines[i] = projections.Safe(lines[i])
		}
		return strings.Join(lines, "\n")
	})
}
