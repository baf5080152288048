package logstore

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const plainServer = "jetstream {}\n"

func TestAStandbyTakesOverWhenTheLeaderStops(t *testing.T) {
	url, log := startSingle(t, plainServer).ClientURL(), &scribe{baseEvery: 10}
	first := open(t, onNATS(t, url))
	options := onNATS(t, url)
	takeOver := standBy(t, options)
	if !IsDataDir(options.DataDir) {
		t.Error("commands cannot find the standby")
	}
	log.append(t, first, 45)
	must(t, first.Close())
	second := takeOver()
	log.append(t, second, 5)
	log.expect(t, second, 1)
	log.expect(t, openSource(t, url, SourceOptions{}), 1)
}

func TestAPartitionedLeaderStopsBeforeTheStandbyStarts(t *testing.T) {
	url, log := startSingle(t, plainServer).ClientURL(), &scribe{}
	wire := newWire(t, url)
	old := open(t, onNATS(t, wire.url))
	takeOver := standBy(t, onNATS(t, url))
	log.append(t, old, 5)

	wire.cut.Lock()
	// This append is held back on the wire until the new leader has taken its sequence.
	seq, stale := (&scribe{records: log.records[:5:5], base: 1, padding: 1}).next(t)
	if old.Append(t.Context(), seq, stale) == nil {
		t.Error("an append was acknowledged across a partition")
	}
	successor := takeOver()
	if old.CheckLease() == nil {
		t.Error("two daemons are sure of the lease")
	}
	log.append(t, successor, 1)
	wire.cut.Unlock()

	eventually(t, "the old leader knows", func() bool { return errors.Is(old.CheckLease(), dispatch.ErrFenced) })
	for _, to := range []dispatch.Log{old, old.stream} {
		if err := to.Append(t.Context(), seq, stale); !errors.Is(err, dispatch.ErrFenced) {
			t.Errorf("the old leader's append gave %v", err)
		}
	}
	must(t, old.Close())
	log.append(t, successor, 1)
	log.expect(t, openSource(t, url, SourceOptions{}), 1)
}

func TestALeaderWithNoRivalResumesAfterAPartition(t *testing.T) {
	wire, log := newWire(t, startSingle(t, plainServer).ClientURL()), &scribe{}
	s := open(t, onNATS(t, wire.url))
	log.append(t, s, 1)
	wire.cut.Lock()
	eventually(t, "the lease runs out", func() bool { return s.CheckLease() != nil })
	wire.cut.Unlock()
	eventually(t, "the lease is renewed", func() bool { return s.CheckLease() == nil })
	log.append(t, s, 1)
}

func TestALostStreamIsNoticedOnAnotherMachine(t *testing.T) {
	url, log := startSingle(t, plainServer).ClientURL(), &scribe{baseEvery: 10}
	options := onNATS(t, url)
	s := open(t, options)
	log.append(t, s, 15)
	must(t, s.Close())
	must(t, admin(t, url).DeleteStream(t.Context(), streamName))

	if _, err := Open(t.Context(), onNATS(t, url)); !errors.Is(err, events.ErrDamaged) {
		t.Fatalf("a daemon with no archive got %v", err)
	}
	if _, err := OpenSource(t.Context(), url, SourceOptions{Cluster: options.Cluster}); !errors.Is(err, events.ErrDamaged) {
		t.Errorf("a query got %v", err)
	}
	log.append(t, open(t, options), 1)
	log.expect(t, openSource(t, url, SourceOptions{}), 11)
}

func TestALogMovesToNATSAndBack(t *testing.T) {
	url, log := startSingle(t, plainServer).ClientURL(), &scribe{baseEvery: 10}
	options := onNATS(t, url)
	for _, options.NATSURL = range []string{"", url, off} {
		options.NATSAssumeSync = options.NATSURL == url
		s := open(t, options)
		log.append(t, s, 15)
		must(t, s.Close())
		log.expect(t, openSource(t, options.DataDir, SourceOptions{}), 1)
	}
}

func TestAClustersStreamKeepsHistoryUntilItIsLarge(t *testing.T) {
	url, log := startSingle(t, plainServer).ClientURL(), &scribe{baseEvery: 10, padding: 2000}
	options := onNATS(t, url)
	options.MaxLogSize = 200_000
	s := open(t, options)
	log.append(t, s, 35)
	must(t, s.tend(t.Context()))
	log.expect(t, s.stream, 1)
	log.append(t, s, 35)
	must(t, s.tend(t.Context()))
	log.expect(t, s.stream, 31)
	log.expect(t, s, 1)
}

func TestEachClusterHasItsOwnStreamAndLease(t *testing.T) {
	url, logs := startSingle(t, plainServer).ClientURL(), map[string]*scribe{"a.b": {}, "a.*": {padding: 1}, ">": {padding: 2}}
	for name, log := range logs {
		options := onNATS(t, url)
		options.Cluster = name
		log.append(t, open(t, options), 3)
	}
	for name, log := range logs {
		log.expect(t, openSource(t, url, SourceOptions{Cluster: name}), 1)
	}
	_, err := OpenSource(t.Context(), url, SourceOptions{})
	wantError(t, err, "--cluster")
	_, err = OpenSource(t.Context(), url, SourceOptions{Cluster: "other"})
	wantError(t, err, "holds no log")
}

func TestThreeReplicasAreTheDefault(t *testing.T) {
	_, err := Open(t.Context(), onNATS(t, startServerIn(t, t.TempDir(), plainServer).ClientURL()))
	wantError(t, err, "JetStream on 3 servers")
}

const accounts = `
accounts {
  LOG { jetstream: enabled, users: [{user: daemon, password: hunter2}] }
  SYS { users: [{user: admin, password: hunter3}] }
}
system_account: SYS
`

func TestServersMustBeKnownToSync(t *testing.T) {
	for settings, want := range map[string]string{"jetstream { sync_interval: always }": "", plainServer: "acknowledges before it syncs"} {
		options := onNATS(t, strings.Replace(startSingle(t, settings+accounts).ClientURL(), "//", "//daemon:hunter2@", 1))
		options.NATSAssumeSync = false
		t.Setenv("TIDELOG_NATS_SYSTEM_USER", "")
		t.Setenv("TIDELOG_NATS_SYSTEM_PASSWORD", "")
		_, err := Open(t.Context(), options)
		wantError(t, err, "--nats-assume-sync")

		t.Setenv("TIDELOG_NATS_SYSTEM_USER", "admin")
		t.Setenv("TIDELOG_NATS_SYSTEM_PASSWORD", "hunter3")
		if want == "" {
			open(t, options)
		} else {
			_, err = Open(t.Context(), options)
			wantError(t, err, want)
		}
	}
}

func TestTLSAndPasswords(t *testing.T) {
	certFile, keyFile, settings := selfSigned(t)
	options := onNATS(t, startSingle(t, plainServer+settings+accounts).ClientURL())
	for _, setting := range [][2]string{
		{"NATS_CA", certFile}, {"NATS_CERT", certFile}, {"NATS_KEY", keyFile}, {"NATS_USER", "daemon"}, {"NATS_PASSWORD", "hunter2"},
	} {
		_, err := Open(t.Context(), options)
		wantError(t, err, "connecting to NATS")
		t.Setenv(setting[0], setting[1])
	}
	log := &scribe{}
	log.append(t, open(t, options), 2)
	log.expect(t, openSource(t, options.NATSURL, SourceOptions{}), 1)
}

func TestACredentialsFile(t *testing.T) {
	pair := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		key, err := nkeys.CreatePair(kind)
		must(t, err)
		public, err := key.PublicKey()
		must(t, err)
		return key, public
	}
	sign := func(claims jwt.Claims, key nkeys.KeyPair) string {
		token, err := claims.Encode(key)
		must(t, err)
		return token
	}
	operatorKey, operator := pair(nkeys.PrefixByteOperator)
	accountKey, account := pair(nkeys.PrefixByteAccount)
	_, system := pair(nkeys.PrefixByteAccount)
	userKey, user := pair(nkeys.PrefixByteUser)
	limits := jwt.NewAccountClaims(account)
	limits.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, MemoryStorage: -1, Streams: -1, Consumer: -1}
	server := startSingle(t, plainServer+fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }\n",
		sign(jwt.NewOperatorClaims(operator), operatorKey), system, sign(jwt.NewAccountClaims(system), operatorKey), account, sign(limits, operatorKey)))
	seed, err := userKey.Seed()
	must(t, err)
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(user), accountKey), seed)
	must(t, err)

	options, log := onNATS(t, server.ClientURL()), &scribe{}
	_, err = Open(t.Context(), options)
	wantError(t, err, "Authorization")
	options.NATSCreds = filepath.Join(t.TempDir(), "daemon.creds")
	must(t, os.WriteFile(options.NATSCreds, creds, 0o600))
	log.append(t, open(t, options), 40)
	log.expect(t, openSource(t, options.NATSURL, SourceOptions{NATSCreds: options.NATSCreds}), 1)
}

func TestErrorsDoNotQuoteAURLsPassword(t *testing.T) {
	address := startSingle(t, plainServer+accounts).Addr().String()
	for _, form := range []string{"nats://daemon:sesame@%s", "nats://daemon:sesame%%zz@%s", "nats://daemon:sesame/x@%s", "nats://sesame@%s", "http://daemon:sesame@%s"} {
		url := fmt.Sprintf(form, address)
		_, openErr := Open(t.Context(), onNATS(t, url))
		_, sourceErr := OpenSource(t.Context(), url, SourceOptions{})
		if openErr == nil || sourceErr == nil || strings.Contains(openErr.Error()+sourceErr.Error(), "sesame") {
			t.Errorf("%s gave %v and %v", url, openErr, sourceErr)
		}
	}
}

func TestAnAccountThatWantsASizeForEachStream(t *testing.T) {
	const account = `accounts { LOG { jetstream { max_bytes_required: true, %s }, users: [{user: daemon}] } }
no_auth_user: daemon
`
	for limits, want := range map[string]int64{"max_mem: 1MB": 64 << 20, "max_file: 10MB": 8 << 20, "disk_max_stream_bytes: 20MB": 16 << 20, "max_file: 2MB": 0} {
		url := startSingle(t, plainServer+fmt.Sprintf(account, limits)).ClientURL()
		options, log := onNATS(t, url), &scribe{baseEvery: 28, padding: 200_000}
		options.MaxLogSize = 64 << 20
		if want == 0 {
			_, err := Open(t.Context(), options)
			wantError(t, err, "the account needs room for")
			continue
		}
		s := open(t, options)
		if state, err := s.stream.State(t.Context()); err != nil || state.MaxBytes != want {
			t.Fatalf("with %s the stream is %+v (%v)", limits, state, err)
		}
		// The smaller streams hold less than this, so they must be trimmed in time, though checkpoints are far apart.
		for range 24 {
			log.append(t, s, 4)
			must(t, s.tend(t.Context()))
		}
		log.expect(t, s, 1)
	}
}

// The daemon connects to a leaf node whose own JetStream does not sync, and keeps its log on the hub.
func TestAJetStreamDomainBehindALeafNode(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	hub := startSingle(t, accounts+fmt.Sprintf(`server_name: hub
jetstream { domain: hub, sync_interval: always }
leafnodes { listen: %q }`, free.Addr()))
	leaf := startSingle(t, accounts+fmt.Sprintf(`server_name: leaf
jetstream { domain: leaf }
leafnodes { remotes: [{url: "nats://daemon:hunter2@%s", account: LOG}, {url: "nats://admin:hunter3@%[1]s", account: SYS}] }`, free.Addr()))
	eventually(t, "the leaf node has connected", func() bool { return hub.NumLeafNodes() == 2 && leaf.NumLeafNodes() == 2 })
	for name, value := range map[string]string{
		"NATS_USER": "daemon", "NATS_PASSWORD": "hunter2", "TIDELOG_NATS_SYSTEM_USER": "admin", "TIDELOG_NATS_SYSTEM_PASSWORD": "hunter3",
	} {
		t.Setenv(name, value)
	}
	options, log := onNATS(t, leaf.ClientURL()), &scribe{baseEvery: 10}
	options.NATSAssumeSync = false
	for domain, want := range map[string]string{"leaf": "acknowledges before it syncs", "a.b": "is no JetStream domain"} {
		t.Setenv("TIDELOG_NATS_DOMAIN", domain)
		_, err = Open(t.Context(), options)
		wantError(t, err, want)
	}

	t.Setenv("TIDELOG_NATS_DOMAIN", "hub")
	var first *Store
	eventually(t, "the hub answers through the leaf node", func() bool {
		first, err = Open(t.Context(), options)
		return err == nil
	})
	takeOver := standBy(t, onNATS(t, leaf.ClientURL()))
	log.append(t, first, 45)
	must(t, first.Close())
	log.append(t, takeOver(), 5)
	log.expect(t, openSource(t, leaf.ClientURL(), SourceOptions{}), 1)
	t.Setenv("TIDELOG_NATS_DOMAIN", "")
	log.expect(t, openSource(t, hub.ClientURL(), SourceOptions{}), 1)
}
