//go:build system

package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/ssh"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func (r *rig) reinstall() {
	r.host.PowerCut(r.t)
	r.host.NewHostKey(r.t)
	r.host.Boot(r.t)
}

func TestAHostKeyIsPinnedForOneTenure(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	// The user's own config must not be able to turn the check off.
	write(t, os.Getenv("HOME")+"/.ssh/config", "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nControlMaster auto\nControlPersist 600\n")
	r := newRig(t)
	r.configure(object{"worker_start_ray_commands": []string{"echo started >> story"}})
	r.update(events.UpdateSetup)
	r.restart()
	r.update(events.UpdateRecover)

	r.reinstall()
	r.restart()
	r.expectFailure(events.UpdateRecover, "connect: the host key is not the one pinned at first contact")
	expectFile(t, r.host.HomeFile("story"), "started\nstarted\n")
	r.node++
	r.update(events.UpdateSetup)
	if pins := r.pins(); len(pins) != 1 {
		t.Errorf("pins: %v", pins)
	}
}

func TestAListedHostKeepsItsKey(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	r.onPremises(object{})
	r.update(events.UpdateSetup)
	_, err := r.client.StopRay(t.Context(), r.instance, "")
	must(t, err)
	if len(r.pins()) != 1 {
		t.Fatalf("after its tenure the host has the pins %v", r.pins())
	}

	// The pin bears the name of a tenure, and the host has been unused for a week.
	dir, weekAgo := filepath.Join(r.dataDir, "ssh", "host-keys"), time.Now().AddDate(0, 0, -7)
	pin := filepath.Join(dir, "worker-1,1-"+events.UUID{}.String())
	must(t, os.Rename(filepath.Join(dir, r.pins()[0].Name()), pin))
	must(t, os.Chtimes(pin, weekAgo, weekAgo))
	r.instance.State = events.InstanceGone
	r.reinstall()
	r.restart()
	r.node++

	const changed = "the host key is not the one pinned at first contact: worker-1 was reinstalled"
	r.expectFailure(events.UpdateSetup, changed)
	if _, err := r.client.StopRay(t.Context(), r.instance, ""); err == nil || !strings.Contains(err.Error(), changed) {
		t.Fatalf("stopping Ray: got %v", err)
	}
	err = r.client.Probe(t.Context(), r.instance)
	_, cure, found := strings.Cut(fmt.Sprint(err), "run `")
	if !found {
		t.Fatalf("probing: got %v", err)
	}
	shell := exec.Command("sh", "-c", strings.TrimSuffix(cure, "` on the head"))
	shell.Dir = t.TempDir()
	must(t, shell.Run())
	r.update(events.UpdateSetup)
}

func TestWaitsThroughAFirstBoot(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	r.configure(nil)
	r.host.Run(t, "mv /run/host/authorized_keys later")
	if err := r.client.Probe(t.Context(), r.instance); err == nil || !strings.Contains(err.Error(), "check auth.ssh_user") {
		t.Errorf("got %v", err)
	}

	r.config.SSHInterval = 50 * time.Millisecond
	done := make(chan error)
	refusals := strings.Count(r.host.Log(), "[preauth]")
	go func() { done <- r.try(t.Context(), dispatch.UpdateRequest{Mode: events.UpdateSetup}) }()
	testbed.Wait(t, "a login to be refused", func() bool { return strings.Count(r.host.Log(), "[preauth]") > refusals })
	r.reinstall()
	r.host.Run(t, "mv later /run/host/authorized_keys")
	must(t, <-done)
}

func TestTheUsersSSHConfigApplies(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	home := os.Getenv("HOME")
	write(t, home+"/.ssh/config", "Host worker-1\n IdentityFile "+r.network.Key+"\nHost 172.31.*\n PermitLocalCommand yes\n LocalCommand touch "+home+"/by-address\n")
	r.onPremises(object{"auth": object{"ssh_user": sshhosts.User}})
	r.update(events.UpdateSetup)
	if !exists(home + "/by-address") {
		t.Error("the entry for the host's address was not used")
	}

	write(t, home+"/.ssh/config", "NoSuchOption yes\n")
	r.expectFailure(events.UpdateSetup, "ssh rejects its config file")
}

// stuck has a proxy command, so that ssh has children of its own, and a set-up that never ends.
func (r *rig) stuck() {
	r.configure(object{
		"auth": object{
			"ssh_user": sshhosts.User, "ssh_private_key": r.network.Key,
			"ssh_proxy_command": `bash -c 'exec 3<>/dev/tcp/%h/%p; sleep 600 >/dev/null & cat <&3 & cat >&3'`,
		},
		"file_mounts":    object{"~/f": write(r.t, r.t.TempDir()+"/f", "")},
		"setup_commands": []string{"sleep 600; echo too late"},
	})
}

func (r *rig) awaitSleepers(count int) {
	r.t.Helper()
	testbed.Wait(r.t, "the set-up command to start or end", func() bool { return len(r.host.PIDs(r.t, "sleep")) == count })
}

// expectNothingLeft looks at the test's own process table, which holds the hosts' too.
func (r *rig) expectNothingLeft() {
	r.t.Helper()
	testbed.Wait(r.t, "ssh, its proxy and the remote command to end", func() bool {
		names, err := exec.Command("ps", "-A", "-o", "comm=").Output()
		must(r.t, err)
		for _, name := range strings.Fields(string(names)) {
			if name == "ssh" || name == "sleep" || name == "cat" {
				return false
			}
		}
		return true
	})
}

func TestNothingOutlivesAnUpdate(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	r.stuck()
	done := make(chan error)
	begin := func(ctx context.Context) {
		go func() { done <- r.try(ctx, dispatch.UpdateRequest{Mode: events.UpdateSetup}) }()
		r.awaitSleepers(1)
	}

	ctx, cancel := context.WithCancel(t.Context())
	begin(ctx)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	r.expectNothingLeft()

	begin(t.Context())
	r.host.PowerCut(t)
	if err := <-done; err == nil || err.Error() != "setup_commands[0]: the ssh connection was lost" {
		t.Errorf("got %v", err)
	}
	r.expectNothingLeft()
}

func TestNothingOutlivesAKilledDaemon(t *testing.T) {
	const variable = "TIDELOG_TEST_KEY"
	if key := os.Getenv(variable); key != "" {
		r := &rig{t: t, network: &sshhosts.Network{Key: key}, tags: map[string]string{}, instance: events.Instance{ID: "i-1", Type: "worker", IP: hostIP}}
		r.stuck()
		var err error
		r.client, err = ssh.New(ssh.Options{Config: func() *clusteryaml.Config { return r.config }, DataDir: t.TempDir()})
		must(t, err)
		r.update(events.UpdateSetup)
		return
	}
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	self := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	self.Env = append(os.Environ(), variable+"="+r.network.Key)
	daemon := testbed.Start(t, self)
	r.awaitSleepers(1)
	daemon.Kill()
	r.expectNothingLeft()
}
