package switchover

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidelog/tidelog/adapters/providers"
)

var update = flag.Bool("update", false, "write testdata/switched again")

const (
	wheelURL  = "https://example.com/tidelog-1.0-py3-none-linux_x86_64.whl"
	localHead = "cluster_name: c\nprovider: {type: local, head_ip: a, worker_ips: [b]}\n"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func readText(t failer, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func writeText(t failer, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// try rewrites a text as a tidelog would whose binary is a small file of the test data.
func try(text string, options Options) (Result, error) {
	if options.Self == (Program{}) {
		options.Self = Program{Path: "testdata/program", Version: "1.0+g1", OS: "linux"}
	}
	return Rewrite("f.yaml", []byte(text), options)
}

func with(t failer, text string, options Options) string {
	t.Helper()
	result, err := try(text, options)
	if err != nil {
		t.Fatalf("to %s: %v, of\n%s", options.Mode, err, text)
	}
	return string(result.Text)
}

// to takes a text through the modes in turn.
func to(t failer, text string, modes ...Mode) string {
	t.Helper()
	for _, mode := range modes {
		text = with(t, text, Options{Mode: mode})
	}
	return text
}

func same(t failer, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n%s", what, diff.Diff("want", []byte(want), "got", []byte(got)))
	}
}

func contains(t failer, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in\n%s", part, text)
		}
	}
}

func lacks(t failer, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in\n%s", part, text)
		}
	}
}

func adviceOf(t failer, text string, options Options) string {
	t.Helper()
	result, err := try(text, options)
	must(t, err)
	lines := result.Notes
	for _, step := range result.Steps {
		lines = append(append(lines, step.Text), step.Commands...)
	}
	return strings.Join(lines, "\n")
}

func samples(t *testing.T, dirs ...string) (paths []string) {
	for _, dir := range dirs {
		found, err := filepath.Glob(filepath.Join("testdata", dir, "*"))
		if err != nil || len(found) == 0 {
			t.Fatalf("no sample in %s: %v", dir, err)
		}
		paths = append(paths, found...)
	}
	return paths
}

func forEachSample(t *testing.T, test func(t *testing.T, name, text string)) {
	for _, path := range samples(t, "launcher", "manifests", "newer") {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) { test(t, name, readText(t, path)) })
	}
}

func TestWhatTheSwitchWrites(t *testing.T) {
	forEachSample(t, func(t *testing.T, name, text string) {
		golden, switched := filepath.Join("testdata", "switched", name), to(t, text, Scale)
		if *update {
			must(t, os.WriteFile(golden, []byte(switched), 0o644))
		}
		same(t, "the switch", switched, readText(t, golden))
	})
}

func TestEveryWayLeadsBackToTheSameBytes(t *testing.T) {
	inUTF16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	forEachSample(t, func(t *testing.T, _, text string) {
		for _, saved := range []string{
			text, strings.TrimSuffix(text, "\n"), "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), inUTF16(text),
		} {
			switched, observed := to(t, saved, Scale), to(t, saved, Observe)
			same(t, "an undo with nothing to undo", to(t, saved, Off), saved)
			same(t, "a second switch", to(t, switched, Scale), switched)
			same(t, "a second observe", to(t, observed, Observe), observed)
			same(t, "the switch after observe", to(t, observed, Scale), switched)
			same(t, "observe after the switch", to(t, switched, Observe), observed)
			same(t, "the undo of the switch", to(t, switched, Off), saved)
			same(t, "the undo of observe", to(t, observed, Off), saved)
			if strings.Contains(saved, "\r\n") {
				lacks(t, strings.ReplaceAll(switched, "\r\n", ""), "\n")
			}
		}
	})
}

func TestCheckHasNoNewWarning(t *testing.T) {
	warnings := func(t *testing.T, text string) (messages []string) {
		configs, err := providers.ReadOffline(writeText(t, filepath.Join(t.TempDir(), "f.yaml"), text))
		must(t, err)
		for _, config := range configs {
			for _, warning := range config.Warnings {
				messages = append(messages, warning.Message)
			}
		}
		return messages
	}
	forEachSample(t, func(t *testing.T, _, text string) {
		known := warnings(t, text)
		for _, options := range []Options{{Mode: Scale}, {Mode: Observe}, {Mode: Scale, Archive: "s3://logs/ray"}} {
			for _, warning := range warnings(t, with(t, text, options)) {
				if !slices.Contains(known, warning) {
					t.Errorf("%+v: %s", options, warning)
				}
			}
		}
	})
}

func TestRefusals(t *testing.T) {
	const start = localHead + "head_start_ray_commands:\n- ray stop\n- "
	cluster := readText(t, "testdata/manifests/raycluster.yaml")
	for _, each := range []struct {
		text    string
		options Options
		want    string
	}{
		{text: start + "./start.sh\n", want: "f.yaml:3: head_start_ray_commands has no `ray start --head` to change: where"},
		{text: start + "echo ray start --head\n", want: "has no `ray start --head`"},
		{text: start + "ray start --head --port=0\n", want: "f.yaml:5: with --port=0"},
		{text: start + "ray start --head --port=1 || ray start --head\n", want: "f.yaml:5: the head is started on several ports"},
		{text: start + "docker exec ray sh -c 'ray start --head'\n", want: "f.yaml:5: Ray is started through docker"},
		{text: start + "ray start --head --autoscaling-config a\\\n", options: Options{Mode: Observe}, want: "f.yaml:5: tidelog cannot be given"},
		{text: start + "(ray start --head\n", want: "f.yaml:5: bash would not accept this command"},
		{text: localHead + "head_setup_commands:\n- |\n  make", want: "f.yaml:3: cannot edit head_setup_commands without changing something else: end the file with a line break"},
		{text: localHead + "head_setup_commands: {a: b}\n", want: "f.yaml:3: head_setup_commands"},
		{text: localHead + "# tidelog init: changed 0/a\n", want: "f.yaml:3: this record of `tidelog init` is damaged"},
		{text: "provider: {type: process}\n", want: "nothing to switch"},
		{text: "provider:\n\ttype: aws\n", want: "f.yaml:2: not valid YAML"},
		{text: "kind: RayCluster\nmetadata:\n  name: {{ .Release.Name }}\n", want: "line 3 looks like a template"},
		{text: "apiVersion: ray.io/v1\nkind: RayCluster\nspec: {}\n", want: "f.yaml:3: RayCluster \"\" has no spec.headGroupSpec"},
		{text: "kind: RayJob\nspec: {clusterSelector: {a: b}}\n", want: "describes no cluster"},
		{text: cluster, options: Options{Wheel: wheelURL}, want: "use --image"},
		{text: localHead, options: Options{Image: "tidelog"}, want: "use --wheel"},
		{text: localHead, options: Options{Wheel: "s3://bucket/tidelog.whl"}, want: "pip cannot fetch from s3://"},
		{text: localHead, options: Options{Wheel: "testdata"}, want: "holds no wheel of tidelog for Linux"},
		{text: localHead, options: Options{Wheel: "testdata/program"}, want: "needs a wheel of tidelog for Linux"},
		{text: localHead, options: Options{Self: Program{Path: "testdata/program", OS: "darwin"}}, want: "name one with --wheel"},
	} {
		each.options.Mode = cmp.Or(each.options.Mode, Scale)
		if _, err := try(each.text, each.options); err == nil || !strings.Contains(err.Error(), each.want) {
			t.Errorf("got %v, want %q, of\n%s", err, each.want, each.text)
		}
	}
}
