package user

import (
	"context"
	"crypto/rand"
	"path/filepath"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/jetstream"
	"github.com/tidelog/tidelog/adapters/ray"
	"github.com/tidelog/tidelog/adapters/ssh"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// The manual names these two without showing a call.
var (
	_ = commands.Decide
	_ = commands.PolicyVersion
)

// RunDaemon scales a real Ray with the garage, on a new log. It needs Ray and OpenSSH, so it is only compiled.
func RunDaemon(ctx context.Context, clusterFile, rayAddress, dataDir string) error {
	config, err := clusteryaml.Load(clusterFile, clusteryaml.Options{})
	if err != nil {
		return err
	}
	journal := commands.JournalOptions{Log: randomID(), Epoch: randomID()}
	head, err := ray.New(ray.Options{Address: rayAddress, Log: journal.Log})
	if err != nil {
		return err
	}
	defer head.Close()
	log, err := jetstream.OpenEmbedded(jetstream.EmbeddedOptions{Dir: filepath.Join(dataDir, "stream")})
	if err != nil {
		return err
	}
	defer log.Close()
	if err := log.Create(ctx, 1); err != nil {
		return err
	}
	logins, err := ssh.New(ssh.Options{Config: func() *clusteryaml.Config { return config }, DataDir: dataDir})
	if err != nil {
		return err
	}
	provider := newGarage(4)
	return dispatch.New(dispatch.Options{
		Log: log, Journal: journal, Policy: config.Policy,
		Ray: head, Provider: provider, Updater: logins.Updater(provider),
	}).Run(ctx)
}

func randomID() (id events.UUID) {
	rand.Read(id[:])
	return id
}
