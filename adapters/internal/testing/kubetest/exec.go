package kubetest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"

	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/tidelog/tidelog/adapters/internal/setup"
)

// serveExec speaks the kubelet's side of exec: SPDY, to which the API server translates WebSockets.
func (k *Kubelet) serveExec(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	pod := k.pods[r.PathValue("namespace")+"/"+r.PathValue("pod")]
	k.mu.Unlock()
	if pod == nil || !pod.has(r.PathValue("container")) {
		http.Error(w, "container not found", http.StatusInternalServerError)
		return
	}
	if _, err := httpstream.Handshake(r, w, []string{"v4.channel.k8s.io"}); err != nil {
		return
	}
	opened := make(chan httpstream.Stream, 5)
	upgrader := spdy.NewResponseUpgrader()
	connection := upgrader.UpgradeResponse(w, r, func(stream httpstream.Stream, accepted <-chan struct{}) error {
		go func() {
			<-accepted
			opened <- stream
		}()
		return nil
	})
	if connection == nil {
		return
	}
	defer connection.Close()

	// There is a stream for the outcome, and one for each flag. That of a terminal carries its size.
	query, expected := r.URL.Query(), 1
	for _, flag := range []string{"input", "output", "error", "tty"} {
		if query.Get(flag) == "1" {
			expected++
		}
	}
	streams := map[string]httpstream.Stream{}
	for len(streams) < expected {
		select {
		case stream := <-opened:
			streams[stream.Headers().Get("streamType")] = stream
		case <-connection.CloseChan():
			return
		}
	}

	args := query["command"]
	if query.Get("tty") == "1" {
		for i := range args {
			args[i] = setup.Quote(args[i])
		}
		args = []string{"script", "--quiet", "--return", "--command", strings.Join(args, " "), "/dev/null"}
	}
	command := pod.command(r.PathValue("container"), args)
	command.Stdin, command.Stdout, command.Stderr = streams["stdin"], streams["stdout"], streams["stderr"]
	// Daemons that the command leaves behind keep its output open.
	command.WaitDelay = 2 * time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_ = command.Run()
	outcome := `{"status": "Success"}`
	if code := exitStatus(command); code != 0 {
		outcome = fmt.Sprintf(`{"status": "Failure", "reason": "NonZeroExitCode",
			"details": {"causes": [{"reason": "ExitCode", "message": "%d"}]}}`, code)
	}
	_, _ = io.WriteString(streams["error"], outcome)
	for _, stream := range streams {
		stream.Close()
	}
}
