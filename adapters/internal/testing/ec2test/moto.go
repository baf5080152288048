//go:build system

package ec2test

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// StartMoto runs the EC2 emulator on a free port of host, and returns its endpoint and a backend for a [Layer].
func StartMoto(t testing.TB, host string) (endpoint string, backend http.Handler) {
	t.Helper()
	testbed.Need(t, "moto_server")
	free, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	_ = free.Close()
	_, port, _ := net.SplitHostPort(address)
	testbed.Start(t, exec.Command("moto_server", "--host", host, "--port", port)).WaitFor(t, "Running on")
	target := &url.URL{Scheme: "http", Host: address}
	return target.String(), &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: &http.Transport{},
	}
}
