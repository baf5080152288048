//go:build system

package ssh_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func TestCommandsRunInRaysShell(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	r.configure(object{
		"initialization_commands": []string{`echo "init $RAY_HEAD_IP" >> story`, `echo 'export LATE=late' >> .bashrc # a comment`},
		"setup_commands":          []string{"cat >> story <<END\nsetup $LATE $OMP_NUM_THREADS $PYTHONWARNINGS [$RAY_OVERRIDE_RESOURCES]\nEND", ""},
		"worker_start_ray_commands": []string{
			`test -t 1 && echo "start $RAY_CLOUD_INSTANCE_ID $RAY_OVERRIDE_RESOURCES!" >> story; echo printed; echo complained >&2`,
		},
	})
	r.update(events.UpdateSetup)
	expectFile(t, r.host.HomeFile("story"), "init 172.31.0.1\nsetup late 1 ignore []\nstart i-1 {\"CPU\":1}!\n")
	if got := r.output.String(); !strings.Contains(got, "printed") || !strings.Contains(got, "complained") {
		t.Error("the output lacks what the command printed")
	}
	// One to wait for the host, one for each initialization command, and one for all the rest.
	if got := r.host.Logins(); got != 4 {
		t.Errorf("%d logins, want 4", got)
	}

	for command, want := range map[string]string{
		"echo hunter2; exit 7": "setup_commands[1]: exit status 7",
		"exit 255":             "setup_commands[1]: exit status 255",
	} {
		r.configure(object{"setup_commands": []string{"true", command}})
		if err := r.try(t.Context(), dispatch.UpdateRequest{Mode: events.UpdateInPlace}); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNamesAndPathsStayText(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	local := filepath.Join(t.TempDir(), hostile)
	private, err := os.ReadFile(r.network.Key)
	must(t, err)
	labels, resources := object{hostile: hostile + "\n"}, object{hostile: 2.0, "GPU": 0.0, "memory": 192414534860.0}
	r.instance.ID, r.instance.Type = "../"+hostile, hostile
	r.configure(object{
		"auth":                 object{"ssh_user": sshhosts.User, "ssh_private_key": write(t, local+"/key", string(private))},
		"available_node_types": nodeTypes(hostile, object{"node_config": object{"InstanceType": hostile}, "resources": resources, "labels": labels}),
		"file_mounts": object{
			"~/" + hostile + "/dir": filepath.Dir(write(t, local+"/dir/f", "in a directory")),
			"/tmp/" + hostile:       write(t, local+"/f:g", "a file"),
			"/tmp/d*":               local + "/dir",
			"-rf/x\ny":              local + "/f:g",
		},
		"worker_start_ray_commands": []string{
			`for name in CLOUD_INSTANCE_ID NODE_TYPE_NAME CLOUD_INSTANCE_TYPE_NAME OVERRIDE_RESOURCES OVERRIDE_LABELS; do printenv RAY_$name > $name; done`,
		},
	})
	r.host.Run(t, "mkdir /tmp/decoy")
	r.update(events.UpdateSetup)

	expectFile(t, r.host.HomeFile(hostile+"/dir/f"), "in a directory")
	expectFile(t, r.host.File("/tmp/"+hostile), "a file")
	expectFile(t, r.host.File("/tmp/d*/f"), "in a directory")
	expectFile(t, r.host.HomeFile("-rf/x\ny"), "a file")
	expectFile(t, r.host.HomeFile("CLOUD_INSTANCE_ID"), "../"+hostile+"\n")
	expectFile(t, r.host.HomeFile("NODE_TYPE_NAME"), hostile+"\n")
	expectFile(t, r.host.HomeFile("CLOUD_INSTANCE_TYPE_NAME"), hostile+"\n")
	for name, want := range map[string]object{"OVERRIDE_RESOURCES": resources, "OVERRIDE_LABELS": labels} {
		var got object
		text, _ := os.ReadFile(r.host.HomeFile(name))
		if err := json.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("RAY_%s = %s", name, text)
		}
	}
	if exists(r.host.HomeFile("expanded")) {
		t.Error("a shell ran part of a name")
	}
}

func TestFilesAreSyncedAsUnderRay(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	project, home := t.TempDir(), os.Getenv("HOME")
	for name, text := range map[string]string{"kept": "1", "excluded.pyc": "", "sub/.gitignore": "ignored\n", "sub/ignored": "", "ignored": "elsewhere"} {
		write(t, filepath.Join(project, name), text)
	}
	must(t, os.Symlink(write(t, home+"/real", "behind a link"), home+"/link"))
	r.configure(object{
		"file_mounts":               object{"~/deep/project": project, "/tmp/into/": "~/link"},
		"cluster_synced_files":      []string{"~/later"},
		"rsync_exclude":             []string{"*.pyc"},
		"rsync_filter":              []string{".gitignore"},
		"worker_start_ray_commands": []string{"echo started >> story"},
	})
	r.update(events.UpdateSetup)
	expectFile(t, r.host.HomeFile("deep/project/ignored"), "elsewhere")
	expectFile(t, r.host.File("/tmp/into/link"), "behind a link")
	if exists(r.host.HomeFile("deep/project/excluded.pyc")) || exists(r.host.HomeFile("deep/project/sub/ignored")) {
		t.Error("an excluded file was copied")
	}

	write(t, project+"/kept", "22")
	write(t, home+"/later/f", "new")
	must(t, os.Remove(project+"/ignored"))
	r.update(events.UpdateSync)
	expectFile(t, r.host.HomeFile("deep/project/kept"), "22")
	expectFile(t, r.host.HomeFile("later/f"), "new")
	expectFile(t, r.host.HomeFile("deep/project/ignored"), "elsewhere")
	expectFile(t, r.host.HomeFile("story"), "started\n")

	r.host.Run(t, "sed -i '1i echo Welcome' .bashrc")
	r.expectFailure(events.UpdateSync, "check that the node's .bashrc prints nothing")
}

// fakeRaylet is a process of that name that ignores SIGTERM, started as Ray's would be.
const fakeRaylet = `cp /bin/sleep raylet; (trap '' TERM HUP; exec ./raylet 600) >/dev/null 2>&1 & until ps -C raylet; do sleep 0.1; done`

func TestStopRay(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	r.onPremises(object{"worker_start_ray_commands": []string{
		"ray() { echo \"$1\" >> story; }; ray stop", `echo "start [$RAY_OVERRIDE_RESOURCES]" >> story; ` + fakeRaylet,
	}})
	r.update(events.UpdateSetup)
	stop := func(onlyOf string, raylets int) {
		t.Helper()
		if reached, err := r.client.StopRay(t.Context(), r.instance, onlyOf); !reached || err != nil {
			t.Fatalf("reached %t: %v", reached, err)
		}
		if got := r.host.PIDs(t, "raylet"); len(got) != raylets {
			t.Fatalf("raylets: %v, want %d", got, raylets)
		}
	}
	stop("172.31.0.", 1)
	stop(sshhosts.Gateway, 0)
	expectFile(t, r.host.HomeFile("story"), "stop\nstart []\nstop\n")
	if pins := r.pins(); len(pins) != 1 {
		t.Errorf("the pin must outlast the tenure: %v", pins)
	}

	r.host.PowerCut(t)
	if reached, err := r.client.StopRay(t.Context(), r.instance, ""); reached || err == nil {
		t.Errorf("a dead host: reached %t, %v", reached, err)
	}
}
