package daemon

import (
	"context"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/pods"
)

func connectPods(ctx context.Context, _ Options, config func() *clusteryaml.Config) (fleet, error) {
	provider, err := pods.New(pods.Options{Config: config})
	if err != nil {
		return fleet{}, err
	}
	context.AfterFunc(ctx, func() { _ = provider.Close() })
	return fleet{provider: provider, updater: provider.Updater()}, nil
}
