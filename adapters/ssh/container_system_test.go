//go:build system

package ssh_test

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// likeRays is an image that, like Ray's, runs as a user other than root.
func likeRays(name string, programs ...string) sshhosts.Image {
	return sshhosts.Image{Name: name, Programs: programs, Changes: []string{"USER ray", "ENV HOME=/home/ray", "ENV TOKEN=image-secret"}}
}

func newPodmanRig(t *testing.T) *rig {
	r := newRigOn(t, sshhosts.Options{Podman: true})
	r.host.ServeImages(t)
	return r
}

// podman lays keys over a docker section for the image "img".
func podman(keys object) object {
	section := object{"container_name": "ray", "image": "img", "use_podman": true}
	maps.Copy(section, keys)
	return section
}

// container returns a field of the container's description, or "" if there is no container.
func (r *rig) container(field string) string {
	r.t.Helper()
	return strings.TrimSpace(r.host.Run(r.t, "podman container inspect -f '{{"+field+"}}' ray 2>/dev/null || true"))
}

func (r *rig) expectInContainer(script, want string) {
	r.t.Helper()
	if got := r.host.Run(r.t, "podman exec ray bash -c "+setup.Quote(script)); got != want {
		r.t.Errorf("in the container, %s printed %q, want %q", script, got, want)
	}
}

func TestCommandsRunInAContainer(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newPodmanRig(t)
	r.host.Publish(t, likeRays("img:latest"))
	file, folder := write(t, t.TempDir()+"/f", "1"), t.TempDir()
	must(t, os.Chmod(file, 0o644))
	r.instance.ID = hostile
	r.configure(object{
		"docker": object{
			"container_name": "ray", "image": "unused", "worker_image": "img",
			"run_options": []string{"-e HOST_USER=$(id -u)"}, "worker_run_options": []string{"--rm"},
		},
		"available_node_types": nodeTypes("worker", object{
			"node_config": object{}, "resources": object{}, "docker": object{"worker_run_options": []string{"-e 'A=b c'"}},
		}),
		"file_mounts":               object{"/data/" + hostile: file, "~/a:b,c": file, "~/folder": folder},
		"initialization_commands":   []string{"echo $HOME > init"},
		"setup_commands":            []string{"echo --config=~/x $(id -u) $HOST_USER $A $LANG > ~/story"},
		"worker_start_ray_commands": []string{`printenv RAY_CLOUD_INSTANCE_ID >> "$HOME/story"`},
	})
	r.host.Install(t, "docker", write(t, t.TempDir()+"/absent", "#!/bin/sh\nexit 127\n"))
	r.expectFailure(events.UpdateSetup, "docker.image: exit status 127: the node has no docker; install it in initialization_commands")

	r.host.Install(t, "docker", "testdata/docker.sh")
	r.host.Install(t, "nvidia-smi", "/bin/true")
	r.update(events.UpdateSetup)
	expectFile(t, r.host.HomeFile("init"), sshhosts.Home+"\n")
	r.expectInContainer("cat ~/story", "--config=/home/ray/x 1000 0 b c C.UTF-8\n"+hostile+"\n")
	if got := r.container(".Config.Labels.runtime}} {{.HostConfig.NetworkMode}} {{gt .HostConfig.ShmSize 100000000"); got != "nvidia host true" {
		t.Errorf("the runtime, the network and whether shared memory was sized: %s", got)
	}
	if exists(r.host.HomeFile("expanded")) || strings.Contains(r.output.String(), "image-secret") {
		t.Error("a shell ran part of a name, or the image's environment is in the output")
	}

	write(t, file, "22")
	write(t, folder+"/new", "")
	r.update(events.UpdateSync)
	r.expectInContainer("cat ~/a:b,c /data/"+setup.Quote(hostile)+"; ls ~/folder", "2222new\n")

	first := r.container(".Id")
	r.update(events.UpdateRecover)
	if r.container(".Id") != first {
		t.Error("the container's mounts were not recognized")
	}
}

func TestSyncedFilesBelongToTheContainersUser(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newPodmanRig(t)
	r.host.Install(t, "docker", "testdata/docker.sh")
	r.host.Publish(t, likeRays("img:latest", "tar"))
	r.host.Publish(t, likeRays("img:no-tar"))
	r.host.Publish(t, sshhosts.Image{Name: "img:root", Programs: []string{"tar"}})
	home := os.Getenv("HOME")
	// The image has no /var/tmp, and only root may make it.
	const closed = "/var/tmp/keys"
	must(t, exec.Command("mount", "-t", "tmpfs", "tmpfs", "/var/tmp").Run())

	for _, c := range []struct {
		docker        object
		folder, owner string
	}{
		{object{"use_podman": false}, "~/a/keys", "1000:100"},
		{object{"use_podman": false}, closed, "1000:100"},
		{object{"use_podman": false, "image": "img:no-tar"}, "~/a/keys", "1000:100"},
		{object{"image": "img:no-tar"}, closed, "1000:100"},
		{object{"image": "img:root"}, "~/a/keys", "0:0"},
		{object{"run_options": []string{"--user 4321:0 --cap-drop ALL --read-only -e HOME=/tmp"}}, "~/a/keys", "4321:0"},
	} {
		t.Log(c)
		r.host.Run(t, "podman rm --force --ignore --time 0 ray")
		r.configure(object{"docker": podman(c.docker), "cluster_synced_files": []string{c.folder, "~/" + hostile, "~/absent"}})
		files := c.folder + "/deep/key ~/" + setup.Quote(hostile)
		for round, mode := range []events.UpdateMode{events.UpdateInPlace, events.UpdateSync} {
			// rsync tells files apart by their size and time.
			content := strings.Repeat("x", round+1)
			for _, name := range []string{strings.Replace(c.folder, "~", home, 1) + "/deep/key", home + "/" + hostile} {
				must(t, os.Chown(write(t, name, content), 777, 777))
			}
			r.update(mode)
			r.expectInContainer("stat -c '%a %u:%g' "+files+"; cat "+files, strings.Repeat("600 "+c.owner+"\n", 2)+content+content)
		}
	}
}

func TestRunOptionsReplaceThoseThatTheyConflictWith(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newPodmanRig(t)
	r.host.Publish(t, likeRays("img:latest"))
	for _, c := range []struct{ option, field, want string }{
		{"--ipc=host", ".State.Running", "true"},
		{"-e A=b --ipc 'host' --net=host", ".HostConfig.NetworkMode", "host"},
		{"--ipc=private", "gt .HostConfig.ShmSize 100000000", "true"},
		{"--shm-size 1m", ".HostConfig.ShmSize", "1048576"},
		{"--network host", ".HostConfig.NetworkMode", "host"},
		{"-e FLAGS=--network=x", ".HostConfig.NetworkMode", "host"},
		{"-v /dev/shm:/dev/shm", ".State.Running", "true"},
	} {
		t.Log(c.option)
		r.configure(object{"docker": podman(object{"run_options": []string{c.option}})})
		r.update(events.UpdateInPlace)
		if got := r.container(c.field); got != c.want {
			t.Errorf("with %s, %s is %s, want %s", c.option, c.field, got, c.want)
		}
	}
	r.configure(object{"docker": podman(object{"run_options": []string{"--no-such-option"}})})
	r.expectFailure(events.UpdateInPlace, "docker.run_options: exit status 125")
}

func TestAPullNeverWaitsForAnAnswer(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newPodmanRig(t)
	r.host.Publish(t, likeRays("img:latest"))
	// With several registries for short names, podman on a terminal asks which one is meant.
	r.host.Run(t, `sed -i '1s/]/, "127.0.0.1:5001"]/' /etc/containers/registries.conf`)
	r.configure(object{"docker": podman(nil)})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, r.try(ctx, dispatch.UpdateRequest{Mode: events.UpdateSetup}))

	r.configure(object{"docker": podman(object{"image": "absent"})})
	r.expectFailure(events.UpdateInPlace, "docker.image: exit status 125")
	if r.container(".State.Running") != "true" {
		t.Error("the container was removed for an image that cannot be had")
	}
}

func TestAContainerIsReplacedOnlyWhenItMustBe(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newPodmanRig(t)
	r.host.Publish(t, likeRays("img:latest"))
	r.host.Publish(t, likeRays("img:newer"))
	mounts := object{"~/a": t.TempDir()}
	configure := func(docker object) {
		r.onPremises(object{
			"docker": podman(docker), "file_mounts": mounts,
			"setup_commands": []string{"printf s >> ~/story"}, "worker_start_ray_commands": []string{"printf r >> ~/story"},
		})
	}
	const kept, replaced = true, false
	expect := func(request dispatch.UpdateRequest, same bool, story string) {
		t.Helper()
		before := r.container(".Id")
		must(t, r.try(t.Context(), request))
		if after := r.container(".Id"); (after == before) != same {
			t.Errorf("the container was %q and is %q", before, after)
		}
		if strings.Contains(r.output.String(), "resorting to SIGKILL") {
			t.Error("podman waited for the container's shell, which ignores SIGTERM")
		}
		r.expectInContainer("cat ~/story && rm ~/story", story)
	}
	setUp := dispatch.UpdateRequest{Mode: events.UpdateSetup}
	inPlace, recovery := dispatch.UpdateRequest{Mode: events.UpdateInPlace}, dispatch.UpdateRequest{Mode: events.UpdateRecover}

	configure(object{"pull_before_run": false})
	expect(setUp, replaced, "sr")
	r.restart()
	expect(setUp, kept, "r")
	r.host.Run(t, "mv registry away")
	expect(inPlace, kept, "sr")

	t.Log("one that Ray started has no label, and podman spells its image out")
	const likeRay = " --replace --name ray -d -it --stop-timeout 0 --net=host -v /tmp/ray_tmp_mount/c/~/a/:/home/ray/a img bash"
	r.host.Run(t, "podman kill ray && podman run --rm"+likeRay)
	expect(recovery, kept, "r")

	t.Log("a stopped container still has its name")
	r.host.Run(t, "podman run"+likeRay+" && podman stop ray")
	expect(recovery, replaced, "sr")

	t.Log("a reboot ends the container, whatever the tags say")
	r.host.PowerCut(t)
	r.host.Boot(t)
	expect(setUp, replaced, "sr")

	r.host.ServeImages(t)
	r.host.Run(t, "mv away registry")
	configure(object{"image": "img:newer"})
	expect(dispatch.UpdateRequest{Mode: events.UpdateInPlace, NoRestart: true}, kept, "s")
	expect(recovery, replaced, "sr")
	if image := r.container(".Config.Image"); image != sshhosts.Registry+"/img:newer" {
		t.Errorf("the image is %s", image)
	}

	mounts["~/b"] = t.TempDir()
	configure(object{"image": "img:newer"})
	expect(inPlace, replaced, "sr")

	for range 2 {
		if reached, err := r.client.StopRay(t.Context(), r.instance, ""); !reached || err != nil || r.container(".Id") != "" {
			t.Errorf("reached %t, and the container is %q: %v", reached, r.container(".Id"), err)
		}
	}
}

func TestACutOffCommandInAContainerEndsBeforeItsRepeat(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	r := newPodmanRig(t)
	r.host.Publish(t, likeRays("img:latest", "flock", "tail", "nohup"))
	r.configure(object{
		"docker": podman(nil),
		"setup_commands": []string{
			"test -e ~/second || { nohup tail -f /dev/null >/dev/null 2>&1 & until grep -qsx tail /proc/$!/comm; do :; done; }",
			"test -e ~/second || { touch ~/second; flock ~/lock sleep 600; }",
			"flock --wait 20 ~/lock bash -c :",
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

func TestAUserOtherThanRootRunsAndRemovesItsOwnContainer(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	testbed.Need(t, "newuidmap")
	r := newPodmanRig(t)
	r.host.Publish(t, likeRays("img:latest", "tar", "nohup"))
	r.host.Run(t, `echo "lab:x:1500:1500::$HOME:/bin/bash" >> /etc/passwd && echo lab:100000:65536 > /run/ids &&
		mount --bind /run/ids /etc/subuid && mount --bind /run/ids /etc/subgid &&
		chmod a+rx /run/host && chmod a+r /run/host/authorized_keys && chown -R 1500:1500 "$HOME"`)
	write(t, os.Getenv("HOME")+"/key", "private")
	r.onPremises(object{
		"auth": object{"ssh_user": "lab", "ssh_private_key": r.network.Key}, "docker": podman(nil),
		"file_mounts": object{"~/a": t.TempDir()}, "cluster_synced_files": []string{"~/key"},
		"worker_start_ray_commands": []string{
			"grep private ~/key && ls ~/a && { nohup sleep 600 >/dev/null 2>&1 & until grep -qsx sleep /proc/$!/comm; do :; done; }",
		},
	})
	r.update(events.UpdateSetup)
	r.update(events.UpdateRecover)

	for _, c := range []struct {
		head     string
		sleepers int
	}{{"172.31.0.2", 2}, {sshhosts.Gateway, 0}} {
		_, err := r.client.StopRay(t.Context(), r.instance, c.head)
		if got := len(r.host.PIDs(t, "sleep")); err != nil || got != c.sleepers {
			t.Errorf("a stop for the head %s left %d processes, want %d: %v", c.head, got, c.sleepers, err)
		}
	}
}
