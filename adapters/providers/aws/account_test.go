package aws_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/providers/aws"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	image    = "ami-03cf127a"
	onDemand = "{InstanceType: m5.large, ImageId: " + image + "}"
	spot     = "{InstanceType: m5.large, ImageId: " + image + ", InstanceMarketOptions: {MarketType: spot}}"
)

// account is one cluster behind a fault layer. Its name is its own, so that tests can share a moto.
type account struct {
	*ec2test.Layer
	t       *testing.T
	cluster string
	readLag time.Duration
	// patience is the idle timeout of a daemon, and so how long it keeps a useless stopped worker.
	patience time.Duration
	// auth has the entries of the config's auth section.
	auth     string
	config   atomic.Pointer[clusteryaml.Config]
	provider *aws.Provider
	// warnings are what the providers have warned of.
	warnings []string
}

func newAccount(t *testing.T, backend http.Handler) *account {
	layer := ec2test.NewLayer(t, "127.0.0.1", backend)
	ec2test.SetEnvironment(t, layer.URL)
	return newCluster(t, layer)
}

func newCluster(t *testing.T, layer *ec2test.Layer) *account {
	a := &account{Layer: layer, t: t, cluster: "c" + uuid.NewString()[:8], readLag: time.Millisecond, patience: 5 * time.Minute}
	a.configure("", onDemand)
	a.restart()
	return a
}

// configure takes more keys for the provider section, and the node_config of the type "worker".
func (a *account) configure(provider, nodeConfig string) {
	a.t.Helper()
	a.configureTypes(provider, "worker: {resources: {}, node_config: "+nodeConfig+"}")
}

func (a *account) configureTypes(provider, types string) {
	a.t.Helper()
	text := fmt.Sprintf(`
cluster_name: %s
provider: {type: aws, region: %s, %s}
head_node_type: head
available_node_types: {head: {resources: {}, node_config: %s}, %s}
`, a.cluster, ec2test.Region, provider, onDemand, types)
	if a.auth != "" {
		text += "auth: {" + a.auth + "}\n"
	}
	config, err := clusteryaml.Parse("cluster.yaml", []byte(text), clusteryaml.Options{})
	if err != nil {
		a.t.Fatal(err)
	}
	a.config.Store(config)
}

func (a *account) restart() dispatch.Provider {
	a.t.Helper()
	provider, err := aws.New(a.t.Context(), aws.Options{
		Config: a.config.Load, Endpoint: a.URL, ReadLag: a.readLag, RetryPause: time.Millisecond,
		Warn: func(message string) { a.warnings = append(a.warnings, message) },
	})
	if err != nil {
		a.t.Fatal(err)
	}
	a.provider = provider
	return provider
}

// restartBehind starts a process whose first read is stale. The reads catch up within its ReadLag.
func (a *account) restartBehind(thaw func()) {
	a.readLag = 300 * time.Millisecond
	var first sync.Once
	// The layer is busy with the read until it has answered, so the thaw comes after.
	a.Inject(func(ec2test.Call) ec2test.Fault { first.Do(func() { go thaw() }); return ec2test.Fault{} })
	a.restart()
}

func request(count int) dispatch.LaunchRequest {
	return dispatch.LaunchRequest{ID: events.UUID(uuid.New()), Type: "worker", Count: count}
}

func repeatOf(first dispatch.LaunchRequest) dispatch.LaunchRequest {
	first.Repeat = true
	return first
}

func (a *account) launch(request dispatch.LaunchRequest) []string {
	a.t.Helper()
	granted, err := a.provider.Launch(a.t.Context(), request)
	if err != nil {
		a.t.Fatalf("Launch: %v", err)
	}
	var ids []string
	for _, each := range granted {
		if each.State == events.InstanceGone || each.Launch != request.ID {
			a.t.Fatalf("Launch gave %+v", each)
		}
		ids = append(ids, each.ID)
	}
	slices.Sort(ids)
	return ids
}

// outcome is a problem that has been checked, and is no longer an error to handle.
type outcome events.Problem

func (a *account) failToLaunch(request dispatch.LaunchRequest, class events.ProblemClass) outcome {
	a.t.Helper()
	_, err := a.provider.Launch(a.t.Context(), request)
	return problem(a.t, err, class)
}

func problem(t *testing.T, err error, class events.ProblemClass) outcome {
	t.Helper()
	found, ok := errors.AsType[*events.Problem](err)
	if !ok || found.Class != class {
		t.Fatalf("got the error %#v, want one of class %s", err, class)
	}
	return outcome(*found)
}

func (a *account) terminate(ids ...string) {
	a.t.Helper()
	if err := a.provider.Terminate(a.t.Context(), ids); err != nil {
		a.t.Fatalf("Terminate: %v", err)
	}
}

func (a *account) list() map[string]events.Instance {
	a.t.Helper()
	listed, err := a.provider.List(a.t.Context())
	if err != nil {
		a.t.Fatalf("List: %v", err)
	}
	byID := map[string]events.Instance{}
	for _, each := range listed {
		byID[each.ID] = each
	}
	return byID
}

// park leaves stopped instances for later launches.
func (a *account) park(count int) []string {
	a.t.Helper()
	ids := a.launch(request(count))
	a.terminate(ids...)
	a.expect("stopped", ids...)
	return ids
}

// plant launches an instance behind tidelog's back, with the cluster's tag and these keys and values.
func (a *account) plant(tags ...string) string {
	form := url.Values{"ImageId": {image}, "MinCount": {"1"}, "MaxCount": {"1"}, "TagSpecification.1.ResourceType": {"instance"}}
	for i, text := range append([]string{"ray-cluster-name", a.cluster}, tags...) {
		form.Set(fmt.Sprintf("TagSpecification.1.Tag.%d.%s", i/2+1, []string{"Key", "Value"}[i%2]), text)
	}
	var made struct {
		ID string `xml:"instancesSet>item>instanceId"`
	}
	a.Do("RunInstances", form, &made)
	return made.ID
}

func (a *account) instance(id string) ec2test.Instance {
	all := a.Instances()
	return all[slices.IndexFunc(all, func(each ec2test.Instance) bool { return each.ID == id })]
}

// inState asks the backend itself.
func (a *account) inState(state string) (ids []string) {
	for _, each := range a.Instances() {
		if each.State == state && each.Tag("ray-cluster-name") == a.cluster {
			ids = append(ids, each.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (a *account) expect(state string, ids ...string) {
	a.t.Helper()
	if got, want := a.inState(state), slices.Sorted(slices.Values(ids)); !slices.Equal(got, want) {
		a.t.Fatalf("%s are %v, want %v", state, got, want)
	}
}
