package daemon

import (
	"context"

	"github.com/tidelog/tidelog/adapters/aws"
	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/ssh"
)

func connectAWS(ctx context.Context, options Options, config func() *clusteryaml.Config) (fleet, error) {
	provider, err := aws.New(ctx, aws.Options{Config: config})
	if err != nil {
		return fleet{}, err
	}
	client, err := ssh.New(ssh.Options{Config: config, DataDir: options.Store.DataDir})
	if err != nil {
		return fleet{}, err
	}
	return fleet{provider: provider, updater: client.Updater(provider), complete: provider.Complete}, nil
}
