package kube

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/remotecommand"
	utilexec "k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"
)

// Exec is a command to run in a container. Stdin may be nil.
type Exec struct {
	Pod, Container string
	Command        []string
	// Terminal merges Stderr into Stdout.
	Terminal       bool
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Exec runs a command to its end and returns its exit status. Its error never holds the command.
func (c *Client) Exec(ctx context.Context, exec Exec) (int, error) {
	streams := remotecommand.StreamOptions{Stdin: exec.Stdin, Stdout: exec.Stdout, Tty: exec.Terminal}
	if !exec.Terminal {
		streams.Stderr = exec.Stderr
	}
	request := c.request("POST", Pods).Name(exec.Pod).SubResource("exec").
		Param("container", exec.Container).
		Param("tty", strconv.FormatBool(exec.Terminal)).
		Param("stdin", strconv.FormatBool(streams.Stdin != nil)).
		Param("stdout", "true").
		Param("stderr", strconv.FormatBool(streams.Stderr != nil))
	for _, word := range exec.Command {
		request.Param("command", word)
	}
	// As in kubectl: WebSockets pass more proxies, and servers before 1.30 speak only SPDY.
	webSocket, err := remotecommand.NewWebSocketExecutor(c.config, "GET", request.URL().String())
	if err != nil {
		return 0, classify(err)
	}
	spdy, err := remotecommand.NewSPDYExecutor(c.config, "POST", request.URL())
	if err != nil {
		return 0, classify(err)
	}
	// SPDY's errors are mere text, so the server's status is taken from the first attempt.
	var status error
	executor, err := remotecommand.NewFallbackExecutor(webSocket, spdy, func(err error) bool {
		if refused, ok := errors.AsType[*httpstream.UpgradeFailureError](err); ok {
			status = refused.Cause
		}
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return 0, classify(err)
	}
	err = executor.StreamWithContext(ctx, streams)
	if exit, ok := errors.AsType[utilexec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	switch {
	case err == nil:
		return 0, nil
	case ctx.Err() != nil:
		return 0, ctx.Err()
	// A role may forbid the first attempt's verb and allow the second's.
	case apierrors.IsForbidden(status) && strings.Contains(err.Error(), " is forbidden: "),
		apierrors.IsNotFound(status), apierrors.IsUnauthorized(status), apierrors.IsTooManyRequests(status):
		return 0, classify(status)
	}
	// Other errors may quote the URL, and the command is part of it.
	_, _ = io.WriteString(exec.Stderr, err.Error()+"\n")
	return 0, errors.New("exec in the pod failed; the captured output has the cause")
}
