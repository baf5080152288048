package switchover

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

// meaningOf reads the first document with the daemon's reader, which shares no code with the editor.
func meaningOf(t failer, text string) (keys map[string]any) {
	t.Helper()
	documents, err := clusteryaml.ReadDocuments("f.yaml", []byte(text))
	must(t, err)
	must(t, json.Unmarshal(documents[0], &keys))
	return keys
}

func asJSON(value any) string {
	text, _ := json.MarshalIndent(value, "", " ")
	return string(text)
}

func startedBy(commands ...string) string {
	return localHead + "head_start_ray_commands: " + strings.ReplaceAll(asJSON(commands), "\n", "") + "\n"
}

func TestStartCommands(t *testing.T) {
	const (
		config = " --autoscaling-config=~/ray_bootstrap_config.yaml"
		was    = "ray start --head" + config
		now    = "RAY_enable_autoscaler_v2=1 ray start --head --no-monitor"
		daemon = "~/.tidelog/bin/tidelog run --detach"
	)
	for command, want := range map[string][]string{
		"ray stop; " + was + " > log 2>&1":     {"ray stop; " + now + " > log 2>&1", daemon},
		was + " --block":                       {daemon, now + " --block"},
		was + " &":                             {daemon, now + " &"},
		was + " && python job.py":              {daemon, now + " && python job.py"},
		was + " || " + was:                     {daemon, now + " || " + now},
		was + " # " + was:                      {now + " # " + was, daemon},
		was + " --port 7000":                   {now + " --port 7000", daemon + " --ray-address 127.0.0.1:7000"},
		"P=7; " + was + ` --port="$P"`:         {"P=7; " + now + ` --port="$P"`, "P=7; " + daemon + ` --ray-address 127.0.0.1:"$P"`},
		"RAY_USE_TLS=1 " + was:                 {"RAY_USE_TLS=1 " + now, "RAY_USE_TLS=1 " + daemon},
		"RAY_enable_autoscaler_v2=1 " + was:    {now, daemon},
		"RAY_enable_autoscaler_v2=0 " + was:    {"RAY_enable_autoscaler_v2=0 " + now, daemon},
		"(cd /a); . env || true; " + was:       {"(cd /a); . env || true; " + now, ". env || true; " + daemon},
		"if true; then . env; " + was + "; fi": {". env; " + daemon, "if true; then . env; " + now + "; fi"},
		"bash -lc 'conda activate a; " + was + "'": {
			"conda activate a; " + daemon, "bash -lc 'conda activate a; " + now + "'",
		},
		"nohup /opt/bin/" + was: {
			"RAY_enable_autoscaler_v2=1 nohup /opt/bin/ray start --head --no-monitor", "PATH=/opt/bin:$PATH " + daemon,
		},
		"ray start --head --autoscaling-config '/my dir/c.yaml'": {now, daemon + " '/my dir/c.yaml'"},
		"ray start --head":              {"RAY_enable_autoscaler_v2=1 ray start --no-monitor --head", daemon},
		"ray start --head --no-monitor": {now, daemon},
	} {
		text := startedBy(command)
		switched := to(t, text, Scale)
		same(t, command, asJSON(meaningOf(t, switched)["head_start_ray_commands"]), asJSON(want))
		same(t, "the undo", to(t, switched, Observe, Off), text)
	}
}

func TestAFileThatWasSwitchedByHand(t *testing.T) {
	const (
		install = "head_setup_commands: [sudo install /tmp/tidelog /usr/local/bin/]\n"
		now     = "RAY_enable_autoscaler_v2=1 ray start --head --no-monitor"
		was     = "ray start --head --autoscaling-config=~/ray_bootstrap_config.yaml"
	)
	for _, each := range []struct{ switched, undone []string }{
		{[]string{now, "tidelog run --detach"}, []string{was}},
		{[]string{now, "ulimit -n 9; export A=b; ./tidelog run --detach || true"}, []string{was}},
		{[]string{now + " && tidelog run --detach > log && make"}, []string{was + " && make"}},
		{[]string{"tidelog run --detach; " + now}, []string{was}},
		{[]string{now, "if make; then tidelog run --detach; fi"}, []string{was, "if make; then true; fi"}},
		{[]string{was, "tidelog run --observe --detach"}, []string{was}},
	} {
		text := startedBy(each.switched...) + install
		mode := Scale
		if each.switched[0] == was {
			mode = Observe
		}
		same(t, "a repeat", to(t, text, mode), text)
		same(t, "the undo", asJSON(meaningOf(t, to(t, text, Off))), asJSON(meaningOf(t, startedBy(each.undone...)+install)))
	}
	half := to(t, startedBy(was, "tidelog run --detach"), Scale)
	same(t, "half a switch", asJSON(meaningOf(t, half)), asJSON(meaningOf(t, startedBy(now, "tidelog run --detach"))))

	scripted := startedBy("./start.sh", "~/.tidelog/bin/tidelog run --detach")
	contains(t, to(t, scripted, Scale), "install -D")
	contains(t, adviceOf(t, scripted, Options{Mode: Off}), "in place of --no-monitor, or nothing will scale")
}

func TestEditsSurviveARepeatAndTheUndo(t *testing.T) {
	script := readText(t, "testdata/launcher/script.yaml")
	edit := strings.NewReplacer("--head", "--head --num-cpus=0", "cluster_name:", "# Ours.\nmax_workers: 9\ncluster_name:").Replace
	edited := strings.Replace(to(t, script, Scale), "start --head \\\n", "start --head --num-cpus=0 \\\n", 1)
	edited = strings.NewReplacer("cluster_name:", edit("cluster_name:"), "--detach", "--detach --max-log-size 1GB").Replace(edited)
	same(t, "a repeat", to(t, edited, Scale), edited)
	same(t, "the undo", to(t, edited, Off), edit(script))

	refused := strings.NewReplacer("outdated_grace_s: 60", "outdated_grace_s: soon").Replace
	same(t, "the undo of a file that tidelog refuses", to(t, refused(to(t, script, Scale)), Off), refused(script))

	// A list that init wrote out stays once it holds something of the user's.
	extended := strings.Replace(to(t, localHead, Scale), "head_setup_commands:\n", "head_setup_commands:\n  - make\n", 1)
	same(t, "the undo", to(t, extended, Off), localHead+"head_setup_commands:\n  - make\n")
}

func TestObserveAndAURLChangeNothingForWorkers(t *testing.T) {
	for _, path := range samples(t, "launcher") {
		text := readText(t, path)
		for _, options := range []Options{{Mode: Observe}, {Mode: Scale, Wheel: wheelURL}} {
			before, after := meaningOf(t, text), meaningOf(t, with(t, text, options))
			ofTheHead := []string{"head_setup_commands", "head_start_ray_commands", "metadata"}
			if options.Mode == Scale {
				ofTheHead = append(ofTheHead, "docker", "initialization_commands")
			}
			for _, key := range ofTheHead {
				before[key], after[key] = nil, nil
			}
			same(t, path, asJSON(after), asJSON(before))
		}
		advice := adviceOf(t, text, Options{Mode: Observe})
		contains(t, advice, "ray rsync-up f.yaml testdata/program", "run --observe --detach")
		lacks(t, advice, "ray up f.yaml")
	}
}

func TestAContainerIsReplacedSoThatItGetsTheVolume(t *testing.T) {
	const stop = "ray exec f.yaml --run-env=host 'docker stop ray'"
	text := readText(t, "testdata/launcher/docker.yaml")
	contains(t, adviceOf(t, text, Options{Mode: Scale, Wheel: wheelURL}), stop)
	// For a new mount, Ray replaces it by itself.
	lacks(t, adviceOf(t, text, Options{Mode: Scale}), stop)
}

func TestOptionsAreRememberedUntilTheUndo(t *testing.T) {
	observed := with(t, localHead, Options{Mode: Observe, Wheel: wheelURL, Archive: "s3://logs/ray"})
	switched := to(t, observed, Scale)
	contains(t, asJSON(meaningOf(t, switched)), wheelURL, `"archive": "s3://logs/ray"`)
	moved := strings.Replace(switched, "archive: 's3://logs/ray'", "archive: 's3://other/ray'", 1)
	same(t, "a repeat", to(t, moved, Scale), moved)
	contains(t, to(t, moved, Observe), "s3://other/ray")
	same(t, "the undo", to(t, switched, Off), localHead)
}

func mountedBy(t failer, text string) (names []string) {
	mounts, _ := meaningOf(t, text)["file_mounts"].(map[string]any)
	for _, local := range mounts {
		names = append(names, filepath.Base(local.(string)))
	}
	slices.Sort(names)
	return names
}

func wheelName(version, platform string) string {
	return "tidelog-" + version + "-py3-none-" + platform + ".whl"
}

func TestADirectoryGivesItsNewestLinuxWheels(t *testing.T) {
	dir, text := t.TempDir(), localHead
	for _, version := range []string{"0.9.0", "0.10.0rc1", "0.10.0", "0.10.0+20260101.gf", "0.10.0+20260102.g0"} {
		var want []string
		for _, platform := range []string{"linux_aarch64", "linux_x86_64", "macosx_11_0_arm64"} {
			want = append(want, filepath.Base(writeText(t, filepath.Join(dir, wheelName(version, platform)), version)))
		}
		text = with(t, text, Options{Mode: Scale, Wheel: dir})
		same(t, "the mounts", asJSON(mountedBy(t, text)), asJSON(want[:2]))
		same(t, "the upgrade", text, with(t, localHead, Options{Mode: Scale, Wheel: dir}))
	}
	same(t, "a change to a URL", to(t, with(t, text, Options{Mode: Scale, Wheel: wheelURL}), Off), localHead)
}

func TestTheDefaultIsTheWheelThatPipInstalled(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{wheelName("1.0", "linux_x86_64"), wheelName("2.0", "linux_x86_64")} {
		writeText(t, filepath.Join(dir, "my wheels", name), name)
	}
	installedFrom := func(url string) string {
		writeText(t, filepath.Join(dir, "lib/python3.11/site-packages/tidelog-1.0.dist-info/direct_url.json"), `{"url": "`+url+`"}`)
		return with(t, localHead, Options{Mode: Scale, Self: Program{Path: filepath.Join(dir, "bin/tidelog"), OS: "darwin"}})
	}
	text := installedFrom("file://" + dir + "/my%20wheels/" + wheelName("1.0", "macosx_11_0_arm64"))
	same(t, "the mounts", asJSON(mountedBy(t, text)), asJSON([]string{wheelName("1.0", "linux_x86_64")}))
	contains(t, installedFrom(wheelURL), "--target ~/.tidelog "+wheelURL)
}

func TestARepeatFollowsTheProgramThatRunsIt(t *testing.T) {
	switched := to(t, localHead, Scale)
	moved := strings.Replace(switched, "testdata/program", "/on/another/machine", 1)
	same(t, "a mount whose file is gone", to(t, moved, Scale), switched)
	newer := Options{Mode: Scale, Self: Program{Path: writeText(t, filepath.Join(t.TempDir(), "tidelog"), "newer"), OS: "linux"}}
	same(t, "an upgrade", with(t, switched, newer), with(t, localHead, newer))
}
