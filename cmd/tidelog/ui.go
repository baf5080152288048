package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/adapters/web"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupAsk, newUICommand) }

func newUICommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "ui",
		Short: "Serve the cluster's history as a live, read-only page",
		Long: `Serve a page with what went wrong and what it cost, spend, demand and use over time, and a lane for
each node. A click on a lane says why that node was there.

On any address but loopback the page needs a token, which is part of the address that is printed. It is
random unless TIDELOG_UI_TOKEN sets it. The page is plain HTTP, so prefer a tunnel on a network that you do not trust.`,
		Example: `  tidelog ui
  tidelog ui --from incident.tlog --since 02:00`,
		Args: arguments(),
	}
	var period projections.Range
	source := addSourceFlags(command)
	addRangeFlags(command, &period)
	address := command.Flags().String("listen", "127.0.0.1:8465", "the `address` to serve on; port 0 takes a free one")
	hosts := command.Flags().StringArray("allow-host", nil, "another host `name` by which the page is reached")
	command.RunE = func(command *cobra.Command, _ []string) error {
		host, _, err := net.SplitHostPort(*address)
		if err != nil {
			return usageError{fmt.Errorf("--listen %q: write a host and a port, such as 127.0.0.1:8465", *address)}
		}
		listener, err := net.Listen("tcp", *address)
		if errors.Is(err, syscall.EADDRINUSE) && !command.Flags().Changed("listen") {
			listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
		}
		if err != nil {
			return fmt.Errorf("%w; give --listen another address", err)
		}
		defer listener.Close()
		access, link := accessTo(listener.Addr().(*net.TCPAddr), host, *hosts)
		return source.ask(command, func(history *projections.History, _ *locate.Log) error {
			options := web.Options{History: history, Range: period, SourceFlags: source.again()}
			handler, err := web.NewHandler(command.Context(), options, access)
			if err != nil {
				return err
			}
			terminal.StatusLineOf(command.ErrOrStderr()).End()
			text := func() string { return projections.Safe("Open " + link + " (Ctrl-C stops serving it)") }
			if err := show(command, map[string]string{"url": link}, text); err != nil {
				return err
			}
			server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
			defer context.AfterFunc(command.Context(), func() { _ = server.Close() })()
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
	}
	return command
}

// accessTo returns the access rules and the link to open. Whether a token is needed depends on the address that was
// bound, not on the name that was given for it.
func accessTo(bound *net.TCPAddr, host string, hosts []string) (web.Access, string) {
	access := web.Access{Token: os.Getenv("TIDELOG_UI_TOKEN")}
	if !bound.IP.IsLoopback() {
		access.Token = cmp.Or(access.Token, rand.Text())
	}
	if bound.IP.IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	access.Hosts = append(hosts, host)
	link := url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(bound.Port)), Path: "/"}
	if access.Token != "" {
		link.RawQuery = url.Values{"token": {access.Token}}.Encode()
	}
	return access, link.String()
}
