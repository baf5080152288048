package logstore

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
)

// startServerIn runs a NATS server on loopback, with settings in its own config language.
func startServerIn(t *testing.T, dir, settings string) *server.Server {
	t.Helper()
	path := filepath.Join(dir, "nats.conf")
	must(t, os.WriteFile(path, []byte("listen: \"127.0.0.1:-1\"\n"+settings), 0o600))
	options, err := server.ProcessConfigFile(path)
	must(t, err)
	options.StoreDir, options.NoSigs = dir, true
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return s
}

// startSingle runs one server, which keeps the only replica.
func startSingle(t *testing.T, settings string) *server.Server {
	t.Setenv("TIDELOG_NATS_REPLICAS", "1")
	return startServerIn(t, t.TempDir(), settings)
}

func onNATS(t *testing.T, url string) Options {
	return Options{DataDir: t.TempDir(), Cluster: "prod.eu *", NATSURL: url, NATSAssumeSync: true, leaseTerm: 3 * time.Second}
}

const streamName = "tidelog_prod=2eeu=20=2a"

func admin(t *testing.T, url string) js.JetStream {
	conn, err := nats.Connect(url)
	must(t, err)
	t.Cleanup(conn.Close)
	api, err := js.New(conn)
	must(t, err)
	return api
}

// standBy opens a store in the background, and returns once it stands by. The result waits for the take-over.
func standBy(t *testing.T, options Options) (takeOver func() *Store) {
	t.Helper()
	waiting, done := make(chan struct{}), make(chan struct{})
	options.Standby = func() { close(waiting) }
	var s *Store
	var err error
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	go func() {
		defer close(done)
		s, err = Open(ctx, options)
	}()
	t.Cleanup(func() {
		cancel()
		if <-done; s != nil {
			_ = s.Close()
		}
	})
	select {
	case <-waiting:
	case <-done:
		t.Fatalf("the second daemon did not stand by: %v", err)
	}
	return func() *Store {
		t.Helper()
		<-done
		must(t, err)
		return s
	}
}

// wire is a TCP relay that can be made to hold everything back, as a partition does.
type wire struct {
	url string
	cut sync.RWMutex
}

func newWire(t *testing.T, url string) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	w := &wire{url: "nats://" + listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", strings.TrimPrefix(url, "nats://")); err == nil {
				go w.relay(near, far)
				go w.relay(far, near)
			}
		}
	}()
	return w
}

func (w *wire) relay(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		w.cut.RLock()
		_, _ = to.Write(buffer[:n])
		w.cut.RUnlock()
		if err != nil {
			return
		}
	}
}

// selfSigned writes a certificate for 127.0.0.1 that is its own authority, and serves for both ends.
func selfSigned(t *testing.T) (certFile, keyFile, settings string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600))
	return certFile, keyFile, fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 30 }\n", certFile, keyFile)
}
