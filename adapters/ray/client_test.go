package ray

import (
	"cmp"
	"encoding/hex"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

type amounts = map[string]float64

// rig is a client whose clock the test moves.
type rig struct {
	*Client
	t        testing.TB
	elapsed  atomic.Int64
	mu       sync.Mutex
	warnings []string
}

func newRig(t testing.TB, address string, options Options) *rig {
	t.Helper()
	r := &rig{t: t}
	options.Address, options.Log = address, cmp.Or(options.Log, events.UUID{1})
	if options.Getenv == nil {
		options.Getenv = environment()
	}
	options.Warn = func(message string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings = append(r.warnings, message)
	}
	var err error
	r.Client, err = New(options)
	must(t, err)
	start := time.Now()
	r.now = func() time.Time { return start.Add(time.Duration(r.elapsed.Load())) }
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

// viewAfter lets time pass, then takes a view.
func (r *rig) viewAfter(pause time.Duration) dispatch.RayView {
	r.t.Helper()
	r.elapsed.Add(int64(pause))
	view, err := r.View(r.t.Context())
	must(r.t, err)
	return view
}

// viewWhen polls, a second of the client's time apart, until a view meets the condition.
func (r *rig) viewWhen(what string, condition func(dispatch.RayView) bool) (view dispatch.RayView) {
	r.t.Helper()
	testbed.Wait(r.t, what, func() bool {
		r.elapsed.Add(int64(surveyInterval))
		var err error
		view, err = r.View(r.t.Context())
		return err == nil && condition(view)
	})
	return view
}

func startHead(t *testing.T) *fakegcs.Server {
	gcs := fakegcs.Start(t)
	gcs.SetNode(fakegcs.Node{Head: true})
	return gcs
}

func hasNodes(count int) func(dispatch.RayView) bool {
	return func(view dispatch.RayView) bool { return len(view.Nodes) == count }
}

func environment(entries ...string) func(string) string {
	return func(name string) string {
		for _, entry := range entries {
			if value, found := strings.CutPrefix(entry, name+"="); found {
				return value
			}
		}
		return ""
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func expectError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

func unhex(id string) []byte {
	raw, _ := hex.DecodeString(id)
	return raw
}

func demandOf(kind events.DemandKind, count int, resources amounts) events.Demand {
	return events.Demand{Kind: kind, Count: count, Shape: events.Shape{Resources: events.ResourcesOf(resources)}}
}

func TestBadOptionsAreNamed(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "ca")
	must(t, os.WriteFile(notPEM, []byte("hello"), 0o600))
	for want, options := range map[string]Options{
		`"ray://head:10001" is not HOST:PORT`: {Address: "ray://head:10001"},
		`"head" is not HOST:PORT`:             {Address: "head"},
		`"head:0" is not HOST:PORT`:           {Address: "head:0"},
		"RAY_TLS_SERVER_CERT is not":          {Getenv: environment("RAY_USE_TLS=1")},
		"holds no PEM certificate":            {Getenv: environment("RAY_USE_TLS=True", "RAY_TLS_SERVER_CERT=a", "RAY_TLS_SERVER_KEY=b", "RAY_TLS_CA_CERT="+notPEM)},
	} {
		_, err := New(options)
		expectError(t, err, want)
	}
}

func TestTheHeadMayStartLateAndBeReplaced(t *testing.T) {
	gcs := fakegcs.Start(t)
	gcs.Stop()
	r := newRig(t, gcs.Address, Options{})
	_, err := r.View(t.Context())
	expectError(t, err, "nothing listens at "+gcs.Address)

	gcs.Restart()
	testbed.Wait(t, "a GCS with no node to be called starting", func() bool {
		_, err := r.View(t.Context())
		if err == nil {
			t.Fatal("a head whose node has not joined gave a view")
		}
		return strings.Contains(err.Error(), "still starting")
	})
	gcs.Kill(gcs.Populate("old", 3)[0])
	first := r.viewWhen("the first head", hasNodes(2))

	gcs.Restart()
	gcs.Populate("new", 1)
	second := r.viewWhen("the second head", hasNodes(1))
	if second.ClusterID == first.ClusterID || second.Session == first.Session || second.Rival != "" || len(second.Deaths) > 0 {
		t.Errorf("the second head's view is %+v, after %+v", second, first)
	}
	if _, claimed := gcs.Get(ownNamespace, "claim/1"); !claimed {
		t.Error("the second cluster was not claimed")
	}
}

func TestTokens(t *testing.T) {
	gcs, home := startHead(t), t.TempDir()
	gcs.RequireToken("s3cret")
	file := filepath.Join(home, ".ray", "auth_token")

	for _, settings := range [][]string{
		{"RAY_AUTH_MODE=disabled", "RAY_AUTH_TOKEN=s3cret"}, {"RAY_AUTH_TOKEN=wr0ng"}, {"RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN=wr0ng"},
	} {
		_, err := newRig(t, gcs.Address, Options{Getenv: environment(settings...)}).View(t.Context())
		if expectError(t, err, "the token was refused"); strings.Contains(err.Error(), "wr0ng") {
			t.Errorf("the error shows the token: %v", err)
		}
	}
	r := newRig(t, gcs.Address, Options{Getenv: environment("RAY_AUTH_MODE=token", "HOME="+home)})
	_, err := r.View(t.Context())
	expectError(t, err, "set RAY_AUTH_TOKEN")

	must(t, os.Mkdir(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(file, []byte("s3cret\n"), 0o600))
	r.viewAfter(0)

	gcs.RequireToken("rotated")
	must(t, os.WriteFile(file, []byte("rotated"), 0o600))
	r.viewAfter(0)
	newRig(t, gcs.Address, Options{Getenv: environment("RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN_PATH="+file)}).viewAfter(0)
}

func TestATokenIsUsedOnlyForAHeadThatWantsOne(t *testing.T) {
	gcs := startHead(t)
	r := newRig(t, gcs.Address, Options{Getenv: environment("RAY_AUTH_TOKEN=s3cret")})
	r.viewAfter(0)
	expect(t, "a token for an open head", r.UsesToken(), false)

	gcs.RequireToken("s3cret")
	r.viewAfter(0)
	expect(t, "a token for a head that turned them on", r.UsesToken(), true)
}

func TestATokenIsLookedForWhereRayDoes(t *testing.T) {
	for want, settings := range map[string][]string{
		"/h/.ray/auth_token": {"HOME=/h", "RAY_ENABLE_K8S_TOKEN_AUTH=false"},
		"/mine":              {"RAY_AUTH_TOKEN_PATH=/mine", "RAY_ENABLE_K8S_TOKEN_AUTH=true"},
		"/var/run/secrets/ray.io/serviceaccount/token":        {"RAY_AUTH_MODE=token", "RAY_ENABLE_K8S_TOKEN_AUTH=true"},
		"/var/run/secrets/kubernetes.io/serviceaccount/token": {"RAY_AUTH_MODE=k8s"},
	} {
		expect(t, "the path", tokenPath(environment(settings...)), want)
	}
}
