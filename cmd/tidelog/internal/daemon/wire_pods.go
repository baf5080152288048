package daemon

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/pods"
)

func connectPods(ctx context.Context, options Options, config func() *clusteryaml.Config) (fleet, error) {
	provider, err := pods.New(pods.Options{Config: config})
	if err != nil {
		return fleet{}, err
	}
	context.AfterFunc(ctx, func() { _ = provider.Close() })
	go warnOfLostHistory(ctx, options, provider.HistoryWarning)
	return fleet{provider: provider, updater: provider.Updater()}, nil
}

// warnOfLostHistory warns if no copy of the log would outlive the pod that the daemon runs in.
func warnOfLostHistory(ctx context.Context, options Options, check func(ctx context.Context, dir string) (string, error)) {
	if options.Store.NATSURL != "" || strings.HasPrefix(options.Store.Archive, "s3://") {
		return
	}
	var warning string
	for _, dir := range []string{options.Store.Archive, options.Store.DataDir} {
		if dir == "" {
			continue
		}
		err := outlastOutage(ctx, zerolog.Nop(), func() error {
			absolute, err := filepath.Abs(dir)
			if err == nil {
				warning, err = check(ctx, absolute)
			}
			return err
		})
		if err != nil && ctx.Err() == nil {
			options.Logger.Warn().Err(err).Msg("cannot tell whether the history would outlive this pod")
		}
		if err != nil || warning == "" {
			return
		}
	}
	options.Logger.Warn().Msg(warning)
}
