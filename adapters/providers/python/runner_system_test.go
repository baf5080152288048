//go:build system

package python_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const overSSH = `
auth: {ssh_user: %s, ssh_private_key: %s}
file_mounts: {"~/a b/": %[3]s, "~/single.py": %[3]s/job.py}
worker_setup_commands:
  - echo "setting up $RAY_NODE_TYPE_NAME for $RAY_HEAD_IP"
  - test ! -e ~/fail || { echo password-of-a-command; exit 7; }
  - test ! -e ~/hang || sleep 1000
worker_start_ray_commands: [echo "$RAY_OVERRIDE_RESOURCES" > ~/started]
`

func TestRaysOwnSSHRunnerSetsAHostUp(t *testing.T) {
	testbed.Need(t, "ray")
	if !sshhosts.Isolate(t) {
		return
	}
	s, network := newShed(t), sshhosts.NewNetwork(t)
	host := network.Start(t, sshhosts.Options{IP: "172.31.0.11"})
	check(t, os.Mkdir(s.path("code"), 0o700))
	s.write("code/job.py", "the job")
	config := s.config("c", "OverSSH", "host: "+host.IP) + fmt.Sprintf(overSSH, sshhosts.User, network.Key, s.path("code"))
	provider, _ := s.provider(s.parse(config), 0)
	granted, err := provider.Launch(t.Context(), launchOf("small", 1))
	check(t, err)
	var output bytes.Buffer
	update := func(ctx context.Context) error {
		request := dispatch.UpdateRequest{Node: 1, Instance: granted[0], Mode: events.UpdateInPlace, Output: &output}
		return provider.Updater(nil).Update(ctx, request)
	}

	check(t, update(t.Context()))
	mustHave(t, output.String(), "setting up small for 10.9.0.1")
	mustHave(t, host.Run(t, `cat ~/started ~/"a b"/job.py ~/single.py`), `{"CPU":1}`+"\nthe jobthe job")

	host.Run(t, "touch ~/fail")
	failed := fmt.Sprint(update(t.Context()))
	if failed != "worker_setup_commands[1]: exit status 7" {
		t.Errorf("the error is %q", failed)
	}

	host.Run(t, "mv ~/fail ~/hang")
	ctx, cutOff := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- update(ctx) }()
	testbed.Wait(t, "the command", func() bool { return strings.Contains(host.Run(t, "ps -A -o args="), "\nsleep 1000") })
	cutOff()
	mustHave(t, fmt.Sprint(<-ended), "cut off")
	testbed.Wait(t, "its end", func() bool { return !strings.Contains(host.Run(t, "ps -A -o args="), "\nsleep 1000") })
}
