package ray

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// maxMessage is Ray's own limit. gRPC's default would fail at about 10,000 nodes.
const maxMessage = 512 << 20

func (c *Client) connect(address string) (*grpc.ClientConn, error) {
	// Passthrough resolves the name on every attempt, so a head that has moved is found at once.
	return grpc.NewClient("passthrough:///"+address, c.dial...)
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

func dialOptions(getenv func(string) string) ([]grpc.DialOption, error) {
	security, err := transportSecurity(getenv)
	if err != nil {
		return nil, err
	}
	return []grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(raypb.Codec{}), grpc.MaxCallRecvMsgSize(maxMessage)),
		// gRPC's own back-off reaches two minutes, for which a restarted head would go unseen.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second,
			},
			MinConnectTimeout: 5 * time.Second,
		}),
		// Ray hangs up on frequent pings.
		// The timeout also bounds unacknowledged writes, which is what notices a vanished host.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 5 * time.Minute, Timeout: 20 * time.Second}),
	}, nil
}

func usesTLS(getenv func(string) string) bool {
	setting := strings.ToLower(getenv("RAY_USE_TLS"))
	return setting == "1" || setting == "true"
}

func transportSecurity(getenv func(string) string) (credentials.TransportCredentials, error) {
	if !usesTLS(getenv) {
		return insecure.NewCredentials(), nil
	}
	for _, name := range []string{"RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT"} {
		if getenv(name) == "" {
			return nil, fmt.Errorf("RAY_USE_TLS is set but %s is not; give it the value that Ray has", name)
		}
	}
	authority, err := os.ReadFile(getenv("RAY_TLS_CA_CERT"))
	if err != nil {
		return nil, fmt.Errorf("RAY_TLS_CA_CERT: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("RAY_TLS_CA_CERT: %s holds no PEM certificate", getenv("RAY_TLS_CA_CERT"))
	}
	// Ray's nodes show their server certificate as clients too. Reading it for each connection picks up a renewal.
	identity := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(getenv("RAY_TLS_SERVER_CERT"), getenv("RAY_TLS_SERVER_KEY"))
		if err != nil {
			return nil, fmt.Errorf("RAY_TLS_SERVER_CERT and RAY_TLS_SERVER_KEY: %w", err)
		}
		return &pair, nil
	}
	if _, err := identity(nil); err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: roots, GetClientCertificate: identity, MinVersion: tls.VersionTLS12}
	return credentials.NewTLS(config), nil
}

// readToken looks where Ray does, in the same order. It gives "" when tokens are not in use.
func readToken(getenv func(string) string) (string, error) {
	if !strings.EqualFold(getenv("RAY_AUTH_MODE"), "token") {
		return "", nil
	}
	token := strings.TrimSpace(getenv("RAY_AUTH_TOKEN"))
	if token == "" {
		path := getenv("RAY_AUTH_TOKEN_PATH")
		if path == "" {
			path = filepath.Join(getenv("HOME"), ".ray", "auth_token")
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("RAY_AUTH_MODE is token, but there is none; "+
				"set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH: %w", err)
		}
		token, _, _ = strings.Cut(strings.TrimSpace(string(text)), "\n")
		token = strings.TrimSpace(token)
		if token == "" {
			return "", fmt.Errorf("RAY_AUTH_MODE is token, but %s is empty", path)
		}
	}
	if strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		return "", errors.New("the Ray token holds characters other than printable ASCII")
	}
	return token, nil
}

// meet learns which cluster is at the address now. The token is read anew, as a new head may have made another.
func (c *Client) meet(ctx context.Context) (*head, error) {
	token, err := readToken(c.options.Getenv)
	if err != nil {
		return nil, err
	}
	h := &head{conn: c.conn, address: c.options.Address, token: token, secure: usesTLS(c.options.Getenv)}
	h.observed = c.options.Observe
	var reply raypb.ClusterIDReply
	var answerer peer.Peer
	if err := h.call(ctx, raypb.GetClusterID, &raypb.Empty{}, &reply, grpc.Peer(&answerer)); err != nil {
		return nil, err
	}
	if address, is := answerer.Addr.(*net.TCPAddr); is {
		h.reached = address.AddrPort().Addr().Unmap().WithZone("")
	}
	if len(reply.ClusterId) == 0 {
		return nil, fmt.Errorf("the head at %s has no cluster id yet", h.address)
	}
	h.id = fmt.Sprintf("%x", reply.ClusterId)
	return h, nil
}
