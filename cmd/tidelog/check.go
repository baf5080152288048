package main

import (
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers"
	"github.com/tidelog/tidelog/events"
)

func init() { register(groupRun, newCheckCommand) }

func newCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check CONFIG",
		Short: "Validate a config, and show the values in force",
		Long: `Read CONFIG, which is Ray's cluster YAML or a KubeRay manifest, print its values after defaults
and Ray's AUTOSCALER_* variables, and warn of likely mistakes. Each RayCluster, RayJob, RayService and
RayCronJob of a manifest is read. Where there are several, --json gives a list.

Nothing else is read or called, so key files and mounts need not exist. Commands, credentials and
node_config are never printed. The exit status is 1 if the file cannot be used; warnings leave it at 0.`,
		Example: `  tidelog check cluster.yaml
  kubectl get raycluster train -o yaml | tidelog check /dev/stdin`,
		Args: arguments("CONFIG"),
		RunE: func(command *cobra.Command, args []string) error {
			configs, err := providers.ReadOffline(args[0])
			if err != nil {
				return err
			}
			var results checkResults
			for _, config := range configs {
				results = append(results, resultOf(args[0], config))
			}
			if len(results) == 1 {
				return show(command, results[0], results.text)
			}
			return show(command, results, results.text)
		},
	}
}

func resultOf(path string, config providers.Offline) checkResult {
	result := checkResult{
		File: path, Kind: config.Kind, Line: config.Line, Policy: config.Policy, Log: config.Log, Drivable: true,
		Warnings: append([]clusteryaml.Warning{}, config.Warnings...),
	}
	if config.File != nil {
		result.Drivable, result.Recipe = config.File.Drivable() == nil, outline(config.File)
		result.onEC2 = config.File.Dialect.EC2
	}
	return result
}

// checkResults has one result for each cluster in a file.
type checkResults []checkResult

type checkResult struct {
	File string `json:"file"`
	// Kind and Line are those of a resource in a manifest.
	Kind   string                  `json:"kind,omitempty"`
	Line   int                     `json:"line,omitempty"`
	Policy events.Policy           `json:"policy"`
	Log    clusteryaml.LogSettings `json:"log"`
	// Recipe is nil for a manifest.
	Recipe   *recipeOutline        `json:"recipe"`
	Drivable bool                  `json:"drivable"`
	Warnings []clusteryaml.Warning `json:"warnings"`

	// onEC2 says that EC2 adds to the types' resources.
	onEC2 bool
}

// A recipeOutline describes a recipe only by counts and flags, so that it cannot leak a secret.
type recipeOutline struct {
	CacheStoppedNodes bool                   `json:"cache_stopped_nodes"`
	Hosts             int                    `json:"worker_ips"`
	Mounts            int                    `json:"file_mounts"`
	SyncedFiles       int                    `json:"cluster_synced_files"`
	SyncContinuously  bool                   `json:"file_mounts_sync_continuously"`
	Types             map[string]typeOutline `json:"node_types"`
}

type typeOutline struct {
	Initialization int  `json:"initialization_commands"`
	Setup          int  `json:"setup_commands"`
	Start          int  `json:"start_commands"`
	Docker         bool `json:"docker"`
}

func outline(config *clusteryaml.Config) *recipeOutline {
	result := &recipeOutline{
		CacheStoppedNodes: config.Provider.CacheStoppedNodes, Hosts: len(config.Provider.WorkerIPs),
		Mounts: len(config.Mounts), SyncedFiles: len(config.SyncedFiles), SyncContinuously: config.SyncContinuously,
		Types: map[string]typeOutline{},
	}
	for _, each := range config.Types {
		result.Types[each.Name] = typeOutline{
			Initialization: len(each.InitializationCommands), Setup: len(each.SetupCommands),
			Start: len(each.StartCommands), Docker: each.Docker != nil,
		}
	}
	return result
}
