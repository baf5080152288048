package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/tidelog/tidelog/adapters/internal/clustername"
	"github.com/tidelog/tidelog/events"
)

const (
	streamPrefix  = "tidelog_"
	subjectPrefix = "tidelog.log."
)

// Credentials identify a NATS user. Set one kind, or none if the URL holds them.
type Credentials struct {
	// File is a .creds file, and NKeyFile holds a seed.
	File, NKeyFile string
	User, Password string
	Token          string
}

// TLS names PEM files: the authority to trust in place of the system's, and a client certificate.
type TLS struct {
	CAFile, CertFile, KeyFile string
}

// ClusterOptions says how to reach a log on a NATS cluster.
type ClusterOptions struct {
	// URL is one or more nats:// or tls:// addresses, separated by commas.
	URL string
	// Cluster is the Ray cluster's name. A reader may leave it out if the account holds one log.
	Cluster     string
	Credentials Credentials
	TLS         TLS
	// Domain is the JetStream domain, if that is not the one of the servers at URL.
	Domain string
	// Room is the max_bytes of a new stream, in an account with max_bytes_required. The default is 2 GiB.
	Room int64
	// Replicas is how many servers keep the stream. The default is 3.
	Replicas int
	// Warn, if set, hears of lost connections and refused permissions.
	Warn func(message string)
}

// Cluster is a stream on servers that others run.
type Cluster struct {
	*Stream
	options ClusterOptions
	token   string
}

// IsURL reports whether text is meant as the address of a NATS server.
func IsURL(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && (scheme == "nats" || scheme == "tls" || scheme == "ws" || scheme == "wss")
}

// Connect connects to the servers, and keeps reconnecting until Close. It creates nothing.
func Connect(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	hosts, err := hostsOf(options.URL)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(options.Domain, ".*> \t\r\n") {
		return nil, fmt.Errorf("%q is no JetStream domain: it has a dot, a space or a wildcard", options.Domain)
	}
	if options.Domain != "" {
		hosts += " (domain " + options.Domain + ")"
	}
	conn, err := dial(options.URL, options.Credentials, options)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS at %s: %w", hosts, err)
	}
	c := &Cluster{options: options, token: clustername.Token(options.Cluster), Stream: &Stream{
		where: "NATS at " + hosts, replicas: cmp.Or(options.Replicas, 3),
		room: max(leastRoom, cmp.Or(options.Room, 2<<30)),
		// An election takes up to 9 s, and noticing a dead connection up to 3 s.
		patience: 2 * time.Second, outage: 30 * time.Second,
	}}
	err = c.attach(conn, options.Domain)
	if err == nil && conn.MaxPayload() < minPayload {
		err = fmt.Errorf("%s has a max_payload of %d bytes: raise it to the default, 1MB", c.where, conn.MaxPayload())
	}
	if err == nil && options.Cluster == "" {
		c.token, err = c.onlyCluster(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	c.name, c.subject = streamPrefix+c.token, subjectPrefix+c.token
	c.where = fmt.Sprintf("stream %s on %s", c.name, hosts)
	return c, nil
}

// hostsOf returns the addresses without their credentials. Its error does not quote them either.
func hostsOf(addresses string) (string, error) {
	var hosts []string
	for address := range strings.SplitSeq(addresses, ",") {
		address = withScheme(address)
		parsed, err := url.Parse(address)
		if err != nil || parsed.Hostname() == "" || !IsURL(address) {
			return "", errBadURL
		}
		hasMore := strings.Trim(parsed.Path, "/")+parsed.RawQuery+parsed.Fragment != ""
		// If only a later address has a user, the list was probably split at a comma in a password.
		firstAddress, _, _ := strings.Cut(addresses, ",")
		splitPassword := len(hosts) > 0 && parsed.User != nil && !strings.Contains(firstAddress, "@")
		if hasMore || splitPassword {
			return "", errBadURL
		}
		hosts = append(hosts, parsed.Host)
	}
	return strings.Join(hosts, ","), nil
}

func dial(addresses string, credentials Credentials, options ClusterOptions) (*nats.Conn, error) {
	log := &serverLog{warn: options.Warn}
	settings := []nats.Option{
		nats.Name("tidelog"),
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// A paused server keeps its connections open, and must be left well within the lease.
		nats.PingInterval(time.Second), nats.MaxPingsOutstanding(2),
		// What was sent during a partition must not arrive after it.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warnf("%v", err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warnf("disconnected: %v", err)
			}
		}),
	}
	switch {
	case credentials.File != "":
		settings = append(settings, nats.UserCredentials(credentials.File))
	case credentials.NKeyFile != "":
		nkey, err := nats.NkeyOptionFromSeed(credentials.NKeyFile)
		if err != nil {
			return nil, err
		}
		settings = append(settings, nkey)
	case credentials.User != "":
		settings = append(settings, nats.UserInfo(credentials.User, credentials.Password))
	case credentials.Token != "":
		settings = append(settings, nats.Token(credentials.Token))
	}
	if options.TLS.CAFile != "" {
		settings = append(settings, nats.RootCAs(options.TLS.CAFile))
	}
	if options.TLS.CertFile != "" || options.TLS.KeyFile != "" {
		settings = append(settings, nats.ClientCert(options.TLS.CertFile, options.TLS.KeyFile))
	}
	return nats.Connect(addresses, settings...)
}

func (c *Cluster) onlyCluster(ctx context.Context) (string, error) {
	var tokens []string
	err := c.ask(ctx, func(ctx context.Context, l *link) error {
		tokens = nil
		names := l.api.StreamNames(ctx, js.WithStreamListSubject(subjectPrefix+"*"))
		for name := range names.Name() {
			if token, ours := strings.CutPrefix(name, streamPrefix); ours {
				tokens = append(tokens, token)
			}
		}
		return names.Err()
	})
	if err != nil {
		return "", err
	}
	return clustername.Only(c.where, tokens)
}

// Replace deletes the stream and makes one that holds just these records. The caller holds the lease.
func (c *Cluster) Replace(ctx context.Context, first events.Seq, records []events.Record) error {
	err := c.ask(ctx, func(ctx context.Context, l *link) error { return l.api.DeleteStream(ctx, c.name) })
	if err != nil && !errors.Is(err, ErrNoStream) {
		return err
	}
	return c.appendAll(ctx, first, records)
}

// Close closes the connection.
func (c *Cluster) Close() error {
	c.link.Load().conn.Close()
	return nil
}

var errBadURL = errors.New("a NATS URL is nats://HOST:PORT or tls://HOST:PORT, or several with commas; " +
	"percent-encode a password in it")

// withScheme completes one address of a list, as the NATS client does.
func withScheme(address string) string {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		return "nats://" + address
	}
	return address
}
