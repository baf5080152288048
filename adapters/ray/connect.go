package ray

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// maxMessage is Ray's own limit. gRPC's default would fail at about 10,000 nodes.
const maxMessage = 512 << 20

// window is how much a head may send before it is acknowledged, and the most that gRPC would choose.
const window = 16 << 20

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
		// To size its windows by itself, gRPC would follow each reply with a ping, which doubles the cost of a poll.
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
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

// isOn reads one of Ray's switches.
func isOn(setting string) bool { return setting == "1" || strings.EqualFold(setting, "true") }

func usesTLS(getenv func(string) string) bool { return isOn(getenv("RAY_USE_TLS")) }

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

// meet learns which cluster is at the address now, and its dialect. The token is read anew, as a new head may have made
// another. Unless RAY_AUTH_MODE asks for one, it is sent only to a head that refuses a call without.
func (c *Client) meet(ctx context.Context) (h *head, err error) {
	getenv := c.options.Getenv
	h = &head{
		conn: c.conn, address: c.options.Address, secure: usesTLS(getenv), observed: c.options.Observe,
		failures: &failures{now: c.now, byMethod: map[string]streak{}},
	}
	mode := strings.ToLower(getenv("RAY_AUTH_MODE"))
	if mode != "token" {
		err = h.identify(ctx)
	}
	if mode == "token" || (errors.Is(err, errToken) && mode != "disabled") {
		h.token, err = readToken(getenv)
		if err == nil {
			err = h.identify(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	h.dialect, err = raypb.Learn(h.introduce(ctx), h.conn)
	if err != nil {
		return nil, h.explain(ctx, "ServerReflectionInfo", status.Convert(err))
	}
	return h, nil
}

func (h *head) identify(ctx context.Context) error {
	var reply raypb.ClusterIDReply
	var answerer peer.Peer
	if err := h.call(ctx, raypb.GetClusterID, &raypb.Empty{}, &reply, grpc.Peer(&answerer)); err != nil {
		return err
	}
	if address, is := answerer.Addr.(*net.TCPAddr); is {
		h.reached = address.AddrPort().Addr().Unmap().WithZone("")
	}
	if len(reply.ClusterId) == 0 {
		return fmt.Errorf("the head at %s has no cluster id yet", h.address)
	}
	h.id = fmt.Sprintf("%x", reply.ClusterId)
	return nil
}
