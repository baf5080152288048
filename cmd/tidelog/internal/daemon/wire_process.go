package daemon

import (
	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/process"
)

func connectProcess(options Options, config func() *clusteryaml.Config) (fleet, error) {
	provider, err := process.New(process.Options{Config: config, DataDir: options.Store.DataDir, RayAddress: options.RayAddress})
	return fleet{provider: provider}, err
}
