package kubetest

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
)

// A Fault sees each request before the server does. It answers the request itself, or calls the server.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Front is the address at which a client under test finds an API server.
type Front struct {
	// Kubeconfig names the front, and takes its token from tokenFile.
	Kubeconfig, tokenFile string

	fault  atomic.Pointer[Fault]
	server *httptest.Server
}

// NewFront serves a handler over TLS, as client-go sends no token otherwise.
func NewFront(t testing.TB, handler http.Handler, token string) *Front {
	t.Helper()
	dir := t.TempDir()
	f := &Front{Kubeconfig: filepath.Join(dir, "config"), tokenFile: filepath.Join(dir, "token")}
	f.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := f.fault.Load(); fault != nil && *fault != nil {
			(*fault)(w, r, handler)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	f.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.server.StartTLS()
	t.Cleanup(func() {
		f.server.CloseClientConnections()
		f.server.Close()
	})
	authority := filepath.Join(dir, "ca.crt")
	write(t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.server.Certificate().Raw})))
	write(t, f.tokenFile, token)
	write(t, f.Kubeconfig, kubeconfig(f.server.URL, authority, "tokenFile: "+strconv.Quote(f.tokenFile)))
	return f
}

// Front puts a front before the real API server.
func (c *Cluster) Front(t testing.TB, token string) *Front {
	t.Helper()
	target, err := url.Parse(c.URL)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = c.client.Transport, -1, log.New(io.Discard, "", 0)
	return NewFront(t, proxy, token)
}

// Inject puts a fault in force, or ends it if it is nil.
func (f *Front) Inject(fault Fault) { f.fault.Store(&fault) }

// Rotate replaces the token in its file, as the kubelet does.
func (f *Front) Rotate(t testing.TB, token string) {
	t.Helper()
	write(t, f.tokenFile+".new", token)
	must(t, os.Rename(f.tokenFile+".new", f.tokenFile))
}

// Refuse answers with a Status, as the API server does.
func Refuse(w http.ResponseWriter, code int, reason, message string) {
	reply(w, code, map[string]any{
		"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": message,
	})
}

// Throttle answers as API Priority and Fairness does.
func Throttle(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
}

// LoseReply lets a request take effect, and then breaks the connection.
func LoseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func portOf(server *httptest.Server) int { return server.Listener.Addr().(*net.TCPAddr).Port }
