package setup

import (
	"context"
	"errors"
	"io"
	"maps"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const cluster = `
cluster_name: c
provider: {type: aws, region: r, tidelog: {node_types: {own: {start_timeout_s: 60}}}}
head_node_type: head
available_node_types:
  head: {node_config: {}, resources: {}}
  plain: {node_config: {}, resources: {CPU: 1}}
  own: {node_config: {}, resources: {CPU: 1}, initialization_commands: [do-owninit], worker_setup_commands: [do-ownsetup]}
file_mounts: {"~/data": testdata}
initialization_commands: [do-init]
setup_commands: [do-shared]
worker_setup_commands: [do-setup]
worker_start_ray_commands: [do-start]
`

// bench is a machine and its tags. Its story is what was done to them, in order.
type bench struct {
	config *clusteryaml.Config
	tags   map[string]string
	story  []string
	steps  []string
	// fail gives the outcome of a command, or of a "knock" or "tags".
	fail func(ctx context.Context, what string) error
	// answers has what the machine prints for a question that holds the key.
	answers map[string]string
}

// newBench replaces pairs of texts in the cluster file.
func newBench(t *testing.T, edits ...string) *bench {
	text := strings.NewReplacer(append(edits, "testdata", t.TempDir())...).Replace(cluster)
	config, err := clusteryaml.Parse("cluster.yaml", []byte(text), clusteryaml.Options{Getenv: func(string) string { return "" }})
	if err != nil {
		t.Fatal(err)
	}
	return &bench{config: config, tags: map[string]string{}, fail: func(context.Context, string) error { return nil }}
}

func (b *bench) Run(ctx context.Context, command Command) error {
	for question, answer := range b.answers {
		if strings.Contains(command.Script, answerMark) && strings.Contains(command.Script, question) {
			_, _ = io.WriteString(command.Stdout, answerMark+answer+answerMark)
			return nil
		}
	}
	if found := regexp.MustCompile(`docker\W+(rm|run)\b`).FindStringSubmatch(command.Script); found != nil {
		b.story = append(b.story, found[1])
		return nil
	}
	if strings.Contains(command.Script, answerMark) {
		_, _ = io.WriteString(command.Stdout, "Welcome!\n"+answerMark+"/home/u"+answerMark+"\r\nBye")
		return b.fail(ctx, "knock")
	}
	if found := regexp.MustCompile(`do-(\w+)`).FindStringSubmatch(command.Script); found != nil {
		b.story = append(b.story, found[1])
		return b.fail(ctx, found[1])
	}
	return nil
}

func (b *bench) Copy(_ context.Context, transfer Transfer) error {
	b.story = append(b.story, transfer.Target)
	return nil
}

func (b *bench) Close() error { return nil }

func (b *bench) Tags(ctx context.Context, _ string) (map[string]string, error) {
	return maps.Clone(b.tags), b.fail(ctx, "tags")
}

func (b *bench) SetTags(ctx context.Context, _ string, tags map[string]string) error {
	if err := b.fail(ctx, "tags"); err != nil {
		return err
	}
	if status := tags[raytags.Status]; status != "" {
		b.story = append(b.story, "["+status+"]")
	}
	maps.Copy(b.tags, tags)
	return nil
}

func (b *bench) update(ctx context.Context, request dispatch.UpdateRequest) error {
	b.story, b.steps = nil, nil
	if request.Instance.Type == "" {
		request.Instance.Type = "plain"
	}
	request.Step = func(name string) { b.steps = append(b.steps, name) }
	return New(Options{
		Config: func() *clusteryaml.Config { return b.config }, Tags: b,
		Connect: func(dispatch.UpdateRequest) (Transport, error) { return b, nil },
		HeadIP:  func(context.Context) (string, error) { return "192.0.2.1", nil },
	}).Update(ctx, request)
}

func (b *bench) expect(t *testing.T, request dispatch.UpdateRequest, story string) {
	t.Helper()
	if err := b.update(t.Context(), request); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(b.story, " "); got != story {
		t.Errorf("got  %s\nwant %s", got, story)
	}
}

func (b *bench) failOn(command string, do func(context.Context) error) {
	b.fail = func(ctx context.Context, what string) error {
		if what == command {
			return do(ctx)
		}
		return nil
	}
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("got error %v, want %s", err, want)
	}
}

const (
	whole     = "[waiting-for-ssh] [syncing-files] /home/u/data [setting-up] init shared setup start [up-to-date]"
	startOnly = "[waiting-for-ssh] start [up-to-date]"
)

var fresh = dispatch.UpdateRequest{Mode: events.UpdateSetup}

func TestEachModeRunsItsPart(t *testing.T) {
	b := newBench(t)
	b.expect(t, dispatch.UpdateRequest{Mode: events.UpdateSetup, NoRestart: true}, whole)
	want := `connect file_mounts[0] initialization_commands[0] setup_commands[0] worker_setup_commands[0] worker_start_ray_commands[0]`
	if got := strings.Join(b.steps, " "); got != want {
		t.Errorf("steps = %s", got)
	}
	if b.tags[raytags.RuntimeHash] != b.config.RuntimeHash.SHA256 || b.tags[raytags.ContentsHash] != b.config.ContentsHash.SHA256 {
		t.Errorf("tags = %v", b.tags)
	}
	b.expect(t, dispatch.UpdateRequest{Mode: events.UpdateInPlace}, whole)
	b.expect(t, dispatch.UpdateRequest{Mode: events.UpdateInPlace, NoRestart: true}, strings.Replace(whole, " start", "", 1))

	b.tags[raytags.RuntimeHash], b.tags[raytags.ContentsHash] = "old", "old"
	b.expect(t, dispatch.UpdateRequest{Mode: events.UpdateRecover, NoRestart: true}, startOnly)
	b.expect(t, dispatch.UpdateRequest{Mode: events.UpdateSync}, "/home/u/data")
	if b.tags[raytags.RuntimeHash] != "old" || b.tags[raytags.ContentsHash] != b.config.ContentsHash.SHA256 {
		t.Errorf("a recovery or a sync claimed a set-up: %v", b.tags)
	}
}

func TestARecoveryForANewHeadBringsTheNodeUpToDate(t *testing.T) {
	b, recovery := newBench(t), dispatch.UpdateRequest{Mode: events.UpdateRecover, NewHead: true}
	b.tags[raytags.RuntimeHash] = "of other files"
	b.expect(t, recovery, whole)
	b.expect(t, recovery, "[waiting-for-ssh] /home/u/data start [up-to-date]")
}

func TestTheTagsAreThoseOfTheHeadsRay(t *testing.T) {
	b := newBench(t)
	for _, mode := range []events.UpdateMode{events.UpdateSetup, events.UpdateSync} {
		delete(b.tags, raytags.ContentsHash)
		if err := b.update(t.Context(), dispatch.UpdateRequest{Mode: mode, RayVersion: "2.39.0"}); err != nil {
			t.Fatal(err)
		}
		if b.tags[raytags.RuntimeHash] != b.config.RuntimeHash.SHA1 || b.tags[raytags.ContentsHash] != b.config.ContentsHash.SHA1 {
			t.Errorf("after %s, tags = %v", mode, b.tags)
		}
	}
}

func TestATypesOwnCommandsReplaceTheGlobalOnes(t *testing.T) {
	newBench(t).expect(t, dispatch.UpdateRequest{Mode: events.UpdateSetup, Instance: events.Instance{Type: "own"}},
		strings.Replace(whole, "init shared setup", "owninit ownsetup", 1))
}

func TestAReusedInstanceKeepsAMatchingSetUp(t *testing.T) {
	b := newBench(t)
	v1, v2 := b.config.RuntimeHash.SHA256, b.config.RuntimeHashV2.SHA256
	for name, test := range map[string]struct {
		tags  map[string]string
		story string
	}{
		"Ray v1":               {map[string]string{raytags.RuntimeHash: v1}, startOnly},
		"Ray v2":               {map[string]string{raytags.RuntimeHash: v2, raytags.ContentsHash: b.config.ContentsHash.SHA256}, startOnly},
		"an older Ray":         {map[string]string{raytags.RuntimeHash: b.config.RuntimeHash.SHA1, raytags.ContentsHash: b.config.ContentsHash.SHA1}, startOnly},
		"other files":          {map[string]string{raytags.RuntimeHash: v1, raytags.ContentsHash: "old"}, "[waiting-for-ssh] /home/u/data start [up-to-date]"},
		"other commands":       {map[string]string{raytags.RuntimeHash: "old"}, whole},
		"other initialization": {map[string]string{raytags.RuntimeHash: v1, raytags.SetupHash: "old"}, whole},
	} {
		t.Run(name, func(t *testing.T) {
			b.tags = test.tags
			b.expect(t, fresh, test.story)
			b.expect(t, fresh, startOnly)
		})
	}
}

func TestAFailureNamesItsStepAndNotItsCommand(t *testing.T) {
	b := newBench(t)
	b.failOn("setup", func(context.Context) error { return &ExitError{Status: 3} })
	expectError(t, b.update(t.Context(), fresh), "worker_setup_commands[0]: exit status 3")
	if got := strings.Join(b.story, " "); !strings.HasSuffix(got, "setup [update-failed]") {
		t.Errorf("story = %s", got)
	}
	expectError(t, b.update(t.Context(), dispatch.UpdateRequest{Instance: events.Instance{Type: "gone"}}), `node type "gone" is not in available_node_types`)
	b.config.Mounts[0].Local += "/secret"
	expectError(t, b.update(t.Context(), fresh), `file_mounts[0]: its local path cannot be read on the head: no such file or directory`)
}

func TestACutOffUpdateDoesNotPassForDone(t *testing.T) {
	b := newBench(t)
	b.expect(t, fresh, whole)
	ctx, cancel := context.WithCancel(t.Context())
	b.failOn("setup", func(ctx context.Context) error { cancel(); return hang(ctx) })
	if err := b.update(ctx, dispatch.UpdateRequest{Mode: events.UpdateInPlace}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if status := b.tags[raytags.Status]; status != raytags.StatusSettingUp {
		t.Errorf("status = %s", status)
	}
	b.failOn("", nil)
	b.expect(t, fresh, whole)
}

func TestEveryWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.failOn("shared", hang)
		expectError(t, b.update(t.Context(), fresh), "setup_commands[0]: not finished after 15m0s")
		b.failOn("start", hang)
		expectError(t, b.update(t.Context(), dispatch.UpdateRequest{Mode: events.UpdateRecover, Instance: events.Instance{Type: "own"}}),
			"worker_start_ray_commands[0]: not finished after 1m0s")
		b.failOn("knock", hang)
		expectError(t, b.update(t.Context(), dispatch.UpdateRequest{Mode: events.UpdateRecover}), "connect: gave up after 2m0s: no answer")
		b.failOn("knock", func(context.Context) error { return errors.New("connection refused") })
		expectError(t, b.update(t.Context(), fresh), "connect: gave up after 15m0s: connection refused")
		b.failOn("knock", func(context.Context) error { return &RefusedError{Reason: "wrong key"} })
		expectError(t, b.update(t.Context(), fresh), "connect: wrong key")
	})
}

func TestWaitsForASlowBoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, up := newBench(t), time.Now().Add(10*time.Minute)
		b.failOn("knock", func(context.Context) error {
			if time.Now().Before(up) {
				return errors.New("connection refused")
			}
			return nil
		})
		b.expect(t, fresh, whole)
	})
}

func TestTagsThatHangCostNoMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.tags[raytags.RuntimeHash] = b.config.RuntimeHash.SHA256
		b.failOn("tags", hang)
		b.expect(t, fresh, "/home/u/data init shared setup start")
	})
}

func TestAPythonProviderNeedNotListTheHead(t *testing.T) {
	b := newBench(t, "type: aws", "type: external, module: a.B")
	err := New(Options{
		Config: func() *clusteryaml.Config { return b.config }, Tags: b,
		Connect: func(dispatch.UpdateRequest) (Transport, error) { return b, nil },
		HeadIP:  func(context.Context) (string, error) { return "", errors.New("no head is listed") },
	}).Update(t.Context(), dispatch.UpdateRequest{
		Instance: events.Instance{Type: "plain"}, Mode: events.UpdateSetup, HeadIP: "192.0.2.1",
	})
	if err != nil {
		t.Error(err)
	}
}
