//go:build system

package ssh_test

import (
	"context"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const containerHome = sshhosts.Home + "/engine/home"

// engineCalls returns the stand-in's calls since it was last asked, with "|" between the arguments.
func (r *rig) engineCalls() string {
	r.t.Helper()
	record, err := os.ReadFile(r.host.HomeFile("engine/calls"))
	must(r.t, err)
	must(r.t, os.Remove(r.host.HomeFile("engine/calls")))
	return strings.NewReplacer("\x00\x01\x00", "\n", "\x00", "|").Replace(string(record))
}

// expectChanges checks the calls that change the engine's state.
func (r *rig) expectChanges(want string) {
	r.t.Helper()
	var got []string
	for _, call := range regexp.MustCompile(`(?m)^\w+\|(pull|run|rm)\|`).FindAllStringSubmatch(r.engineCalls(), -1) {
		got = append(got, call[1])
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("the engine was asked to %q, want %q", got, want)
	}
}

func TestRayRunsInAContainer(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	local := write(t, t.TempDir()+"/f", "1")
	write(t, os.Getenv("HOME")+"/synced/f", "1")
	r.instance.ID = hostile
	r.configure(object{
		"docker": object{"container_name": "ray", "image": "unused", "worker_image": "img", "run_options": []string{"--user $(id -u)"}, "worker_run_options": []string{"--rm"}},
		"available_node_types": nodeTypes("worker", object{
			"node_config": object{}, "resources": object{}, "docker": object{"worker_run_options": []string{"-e 'A=b c'"}},
		}),
		"file_mounts":               object{"/data/" + hostile: local, "~/a:b,c": local},
		"cluster_synced_files":      []string{"~/synced"},
		"initialization_commands":   []string{"echo $HOME > init"},
		"setup_commands":            []string{"echo --config=~/x > ~/story"},
		"worker_start_ray_commands": []string{`printenv RAY_CLOUD_INSTANCE_ID >> "$HOME/story"`},
	})
	r.host.Install(t, "docker", write(t, t.TempDir()+"/absent", "#!/bin/sh\nexit 127\n"))
	r.expectFailure(events.UpdateSetup, "docker.image: exit status 127: the node has no docker; install it in initialization_commands")

	r.host.Install(t, "docker", "testdata/engine.sh")
	r.host.Install(t, "nvidia-smi", "/bin/true")
	r.update(events.UpdateSetup)
	const staging = "/tmp/ray_tmp_mount/c"
	want := regexp.QuoteMeta("docker|run|--rm|--name|ray|-d|-it|--label|tidelog.settings=") + `\w+` + regexp.QuoteMeta(
		"|-v|"+staging+"/data/"+hostile+":/data/"+hostile+
			`|--mount|type=bind,"source=`+staging+`/~/a:b,c","target=`+containerHome+`/a:b,c"`+
			"|-e|LC_ALL=C.UTF-8|-e|LANG=C.UTF-8|--user|0|-e|A=b c|--shm-size=") + `\d{6,}b` + regexp.QuoteMeta("|--runtime=nvidia|--net=host|img|bash\n")
	if calls := r.engineCalls(); !regexp.MustCompile(want).MatchString(calls) {
		t.Errorf("the calls\n%s\nlack %s", calls, want)
	}
	expectFile(t, r.host.HomeFile("init"), sshhosts.Home+"\n")
	expectFile(t, r.host.HomeFile("engine/home/story"), "--config="+containerHome+"/x\n"+hostile+"\n")
	if exists(r.host.HomeFile("expanded")) || strings.Contains(r.output.String(), "image-secret") {
		t.Error("a shell ran part of a name, or the image's environment is in the output")
	}

	// A mount holds on to a file as a hard link does.
	r.host.Run(t, "ln "+staging+"/~/a:b,c /tmp/mounted")
	write(t, local, "22")
	write(t, os.Getenv("HOME")+"/synced/f", "22")
	r.update(events.UpdateSync)
	expectFile(t, r.host.File("/tmp/mounted"), "22")
	expectFile(t, r.host.HomeFile("engine/home/synced/f"), "22")
}

func TestAContainerIsReplacedOnlyWhenItMustBe(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	r.host.Install(t, "podman", "testdata/engine.sh")
	mounts := object{"~/a": t.TempDir()}
	configure := func(changes object) {
		docker := object{
			"container_name": "ray", "image": "img", "use_podman": true, "pull_before_run": false,
			"disable_shm_size_detection": true, "disable_automatic_runtime_detection": true,
		}
		maps.Copy(docker, changes)
		r.onPremises(object{"docker": docker, "file_mounts": mounts,
			"setup_commands": []string{"printf s >> ~/story"}, "worker_start_ray_commands": []string{"printf r >> ~/story"}})
	}
	expect := func(request dispatch.UpdateRequest, changes, story string) {
		t.Helper()
		must(t, r.try(t.Context(), request))
		r.expectChanges(changes)
		expectFile(t, r.host.HomeFile("engine/home/story"), story)
		must(t, os.Remove(r.host.HomeFile("engine/home/story")))
	}
	inPlace, recovery := dispatch.UpdateRequest{Mode: events.UpdateInPlace}, dispatch.UpdateRequest{Mode: events.UpdateRecover}

	configure(nil)
	expect(dispatch.UpdateRequest{Mode: events.UpdateSetup}, "pull run", "sr")
	expect(inPlace, "", "sr")

	// One that Ray started has no label, and podman spells its image out.
	write(t, r.host.HomeFile("engine/container"), `[{"Id": "c", "State": {"Running": true},
		"Mounts": [{"Source": "/tmp/ray_tmp_mount/c/~/a/"}], "Config": {"Image": "docker.io/library/img:latest"}}]`)
	expect(recovery, "", "r")

	// A reboot takes the container away, whatever the tags say.
	must(t, os.Remove(r.host.HomeFile("engine/container")))
	expect(dispatch.UpdateRequest{Mode: events.UpdateSetup}, "run", "sr")

	configure(object{"image": "newer", "pull_before_run": true})
	expect(dispatch.UpdateRequest{Mode: events.UpdateInPlace, NoRestart: true}, "pull", "s")
	expect(recovery, "pull rm run", "sr")

	mounts["~/b"] = t.TempDir()
	configure(object{"image": "newer"})
	expect(inPlace, "rm run", "sr")

	if reached, err := r.client.StopRay(t.Context(), r.instance, ""); !reached || err != nil {
		t.Errorf("reached %t: %v", reached, err)
	}
	r.expectChanges("rm")
}

func TestACutOffCommandInAContainerEndsBeforeItsRepeat(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newRig(t)
	r.host.Install(t, "docker", "testdata/engine.sh")
	r.configure(object{
		"docker": object{"container_name": "ray", "image": "img"},
		"setup_commands": []string{
			"test -e ~/second || { (tail -f /dev/null; true) >/dev/null 2>&1 & }",
			"test -e ~/second || { touch ~/second; flock ~/lock sleep 600; }",
			"flock --wait 20 ~/lock true",
		},
	})
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.try(ctx, dispatch.UpdateRequest{Mode: events.UpdateSetup}) }()
	r.awaitSleepers(1)
	cancel()
	<-done

	r.update(events.UpdateSetup)
	if len(r.host.PIDs(t, "tail")) != 1 {
		t.Error("what a finished command left in the background was ended too")
	}
}
