package daemon

import (
	"context"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/onprem"
	"github.com/tidelog/tidelog/adapters/ssh"
)

func connectOnPremises(ctx context.Context, options Options, config func() *clusteryaml.Config) (fleet, error) {
	client, err := ssh.New(ssh.Options{Config: config, DataDir: options.Store.DataDir})
	if err != nil {
		return fleet{}, err
	}
	provider, err := onprem.New(onprem.Options{
		Config: config, DataDir: options.Store.DataDir, Remote: client,
		Warn: func(message string) { options.Logger.Warn().Msg(message) },
	})
	if err != nil {
		return fleet{}, err
	}
	go provider.Run(ctx)
	return fleet{provider: provider, updater: client.Updater(provider)}, nil
}
