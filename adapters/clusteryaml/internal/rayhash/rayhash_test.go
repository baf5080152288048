package rayhash

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

// Every hash in this file was computed by Ray: SHA-256 by 2.54, and SHA-1 by 2.39.

var noContents = raytags.Hash{
	SHA256: "seoc8gkovge196nruj49irtp4gjqsgf4cidp6j54imchmu2in1ag", SHA1: "da39a3ee5e6b4b0d3255bfef95601890afd80709",
}

func read(t *testing.T, text string) *tree.Node {
	t.Helper()
	documents, err := tree.Read([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return documents[0].Root
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLaunchMatchesRay(t *testing.T) {
	for _, c := range []struct{ nodeConfig, auth, want string }{
		{`{}`, `{}`, "rrhmljjn5ofde4a5tppv07hivtqv8s9k3asakpvrfrvbn4rpdvig"},
		{
			`{SubnetIds: [subnet-b, subnet-a], InstanceType: m7g.metal, ImageId: ami-1}`, `ssh_user: ubuntu`,
			"5eiopqaa2sg2674k3vp9rgj5i50hf7uu2j043gm6g58lft3ks02g",
		},
		{`InstanceType: m5.large`, `{ssh_user: ubuntu, ssh_private_key: "KEY\n"}`, "68ctuv0d1opt7s9vaiifgqt2smsp4bdc82gtfnb77rvmfpq46bgg"},
		{
			`{a: 1.0, b: 0.00001, c: 1.0e+16, d: 1.0e-4, e: 1.0e+15, f: -0.0, g: ~, h: yes, i: 12345678901234567890}`, `{}`,
			"78fu6bbmi7d9482lar531hpgnpo10lia7l6e39t2nubl993vk2n0",
		},
		{`{"a": [], "Z": 1, "B": {}, "UserData": "\u00e9\ud83d\ude00<&>/\t\u007f\"\\"}`, `{}`, "e8rks26npppdsd7miokl5c37ngs553govvjc6lnvulb0fffnp3o0"},
	} {
		if got := Launch(read(t, c.nodeConfig), read(t, c.auth)).SHA256; got != c.want {
			t.Errorf("Launch(%s, %s) = %s, want %s", c.nodeConfig, c.auth, got, c.want)
		}
	}
}

func TestRuntimeWithoutMountsMatchesRay(t *testing.T) {
	mounts, all, err := Files{}.Contents()
	if mounts != noContents || all != noContents || err != nil {
		t.Errorf("Contents() = %s, %s, %v", mounts, all, err)
	}
	start := []string{"ray stop", "ray start --address=$RAY_HEAD_IP:6379"}
	for _, c := range []struct {
		setup, start []string
		want         string
	}{
		{nil, nil, "fbk67lajljnjv7v5oh3or0202934ghd39sif3joms2bk4as6rgbg"},
		{[]string{"echo a"}, start, "nbgftkoh39ch4ruj4vvhn7ouot8069afvf1g51tm2nj4v0iqmbr0"},
		{[]string{"echo a", "echo a"}, start, "b4g06bktrb7gdj3jcedishrl8n08n816b8q0gdonnrgeesqhlnog"},
	} {
		if got := Runtime(read(t, "{}"), c.setup, c.start, noContents).SHA256; got != c.want {
			t.Errorf("Runtime(%q, %q) = %s, want %s", c.setup, c.start, got, c.want)
		}
	}
}

func TestDirectoriesMatchRay(t *testing.T) {
	const mount = "/tmp/tv/d"
	root := t.TempDir()
	must(t, os.MkdirAll(root+mount+"/sub/z", 0o700))
	must(t, os.MkdirAll(root+mount+"/sub-x", 0o700))
	must(t, os.WriteFile(root+mount+"/a.txt", []byte("A\n"), 0o600))
	must(t, os.WriteFile(root+mount+"/sub/b.txt", []byte("B\n"), 0o600))
	must(t, os.WriteFile(root+"/x", []byte("X\n"), 0o600))
	must(t, os.Symlink(root, root+mount+"/loop"))

	mounts, all, err := Files{root: root, Mounts: []string{mount}, Synced: []string{"/absent", "/x"}}.Contents()
	must(t, err)
	if want := "8f41f3g78rhmqin99uaifpdvsue2eh7rq5160ds93ah83rfbjvbg"; mounts.SHA256 != want {
		t.Errorf("the mounts hash to %s, want %s", mounts, want)
	}
	if want := "bu6omrsh9s0vv7npif5fukh5bp3nadnnc2k2ma3fo5gca4ang7ug"; all.SHA256 != want {
		t.Errorf("with a synced file they hash to %s, want %s", all, want)
	}
	if got, want := Runtime(read(t, mount+": "+mount), nil, nil, mounts).SHA256, "85jenln5lksr8s1vu79nj02g0avh70vrs69et121n3fh61qrru30"; got != want {
		t.Errorf("the runtime hash is %s, want %s", got, want)
	}
}

func TestPipesAndDanglingLinksAreNotRead(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	must(t, os.Symlink("nowhere", filepath.Join(dir, "link")))
	if _, _, err := (Files{Mounts: []string{dir}}).Contents(); err != nil {
		t.Errorf("a directory that holds them: %v", err)
	}
	if _, _, err := (Files{Mounts: []string{pipe}}).Contents(); err == nil {
		t.Error("a pipe was accepted as a mount")
	}
}

func TestAMissingMountIsNamedByItsPosition(t *testing.T) {
	dir := t.TempDir()
	_, _, err := Files{Mounts: []string{dir, dir + "/absent"}}.Contents()
	if fault, ok := errors.AsType[*MountError](err); !ok || fault.Index != 1 || !errors.Is(fault.Cause, fs.ErrNotExist) {
		t.Errorf("got %#v", err)
	}
}

func TestEachRayGetsItsOwnForm(t *testing.T) {
	launch := Launch(read(t, "InstanceType: m5.large"), read(t, "ssh_user: ubuntu"))
	runtime := Runtime(read(t, "{}"), []string{"echo a"}, []string{"ray start"}, noContents)
	for _, version := range []events.RayVersion{"2.9.3", "2.39.0", "2.53.0"} {
		if launch.For(version) != "f12b7868f2ee718de19ac5468cb8c1e75e4d6791" || runtime.For(version) != "37c7824e2d24c6de2ae274526f5fec6372ca82d4" {
			t.Errorf("Ray %s gets %s and %s", version, launch.For(version), runtime.For(version))
		}
	}
	for _, version := range []events.RayVersion{"2.54.0", "2.100.1", "3.0.0.dev0", ""} {
		if launch.For(version) != launch.SHA256 {
			t.Errorf("Ray %q gets %s", version, launch.For(version))
		}
	}
}
