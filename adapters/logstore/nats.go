package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/tidelog/tidelog/adapters/jetstream"
)

// clusterOptions completes the flags from the environment, under the names that the `nats` tool uses.
// Secrets belong there or in files, because anyone on the machine can read a command line.
func clusterOptions(url, creds, cluster string) (jetstream.ClusterOptions, error) {
	options := jetstream.ClusterOptions{
		URL: url, Cluster: cluster, Credentials: credentials("NATS_"), Domain: os.Getenv("TIDELOG_NATS_DOMAIN"),
		TLS: jetstream.TLS{
			CAFile: os.Getenv("NATS_CA"), CertFile: os.Getenv("NATS_CERT"), KeyFile: os.Getenv("NATS_KEY"),
		},
	}
	options.Credentials.File = cmp.Or(creds, options.Credentials.File)
	if text := os.Getenv("TIDELOG_NATS_REPLICAS"); text != "" {
		replicas, err := strconv.Atoi(text)
		if err != nil || replicas < 1 || replicas > 5 {
			return options, fmt.Errorf("TIDELOG_NATS_REPLICAS is %q: it must be from 1 to 5", text)
		}
		options.Replicas = replicas
	}
	return options, nil
}

func credentials(prefix string) jetstream.Credentials {
	return jetstream.Credentials{
		File: os.Getenv(prefix + "CREDS"), NKeyFile: os.Getenv(prefix + "NKEY"),
		User: os.Getenv(prefix + "USER"), Password: os.Getenv(prefix + "PASSWORD"), Token: os.Getenv(prefix + "TOKEN"),
	}
}

func canCheckSync() bool { return credentials(systemPrefix) != (jetstream.Credentials{}) }

func (o Options) checkNATS() error {
	if o.NATSURL == "" && (o.NATSCreds != "" || o.NATSAssumeSync) {
		return errors.New("--nats-creds and --nats-assume-sync need --nats")
	}
	if o.NATSURL != "" && !o.NATSAssumeSync && !canCheckSync() {
		return errors.New("NATS loses acknowledged records in a power cut " +
			"unless every server has `sync_interval: always`: " +
			"state that they do with --nats-assume-sync, or let tidelog check by setting TIDELOG_NATS_SYSTEM_CREDS " +
			"(or TIDELOG_NATS_SYSTEM_USER and TIDELOG_NATS_SYSTEM_PASSWORD) to a user of the system account")
	}
	return nil
}

const systemPrefix = "TIDELOG_NATS_SYSTEM_"

func (s *Store) joinCluster(ctx context.Context, rivalAlive error) error {
	if s.options.Cluster == "" {
		return errors.New("a log on NATS needs the cluster's name: give --cluster")
	}
	options, err := clusterOptions(s.options.NATSURL, s.options.NATSCreds, s.options.Cluster)
	if err != nil {
		return err
	}
	system := credentials(systemPrefix)
	options.Warn, options.Room = s.natsWarning, s.options.MaxLogSize
	s.cluster, err = jetstream.Connect(ctx, options)
	if err != nil {
		return err
	}
	s.stream = s.cluster
	if !s.options.NATSAssumeSync {
		if err := s.cluster.CheckSync(ctx, system); err != nil {
			return err
		}
	}
	// Commands find a standby by its data directory, which holds nothing else until it has led.
	if !IsDataDir(string(s.dir)) {
		if err := s.remember(nil); err != nil {
			return err
		}
	}
	s.lease, err = s.cluster.Acquire(ctx, jetstream.LeaseOptions{
		Term: s.options.leaseTerm, Standby: s.options.Standby, Renewed: func() error { return rivalAlive },
	})
	return err
}
