package kuberay

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/events"
)

// The operator's labels on a pod.
const (
	clusterLabel = "ray.io/cluster"
	kindLabel    = "ray.io/node-type"
	groupLabel   = "ray.io/group"
)

// Options name a RayCluster.
type Options struct {
	// Namespace defaults to that of the credentials.
	Namespace, Name string
	// Kubeconfig is a file of credentials. Without it they are found as kubectl finds them.
	Kubeconfig string
	// Defaults has the settings that the RayCluster leaves open. Nil means those of Kubernetes.
	Defaults *events.Policy
	// OperatorWait is how long a launch waits for the operator's next pod. It defaults to 30 seconds.
	OperatorWait time.Duration
}

// Provider is the dispatch.Provider of one RayCluster. Only Launch and Terminate write.
type Provider struct {
	client   *kube.Client
	roster   *kube.Roster
	name     string
	wait     time.Duration
	defaults events.Policy
	ledger   *ledger
	// writing keeps this process's patches from failing one another's guards.
	writing chan struct{}
	// turns has a one-slot channel for each group. Launches in a group run one at a time, since the operator's pods do
	// not say which launch they are for.
	turns sync.Map
}

// New reads the credentials and makes no call.
func New(options Options) (*Provider, error) {
	if len(validation.IsDNS1123Subdomain(options.Name)) > 0 || len(validation.IsValidLabelValue(options.Name)) > 0 {
		return nil, fmt.Errorf("%q cannot be the name of a RayCluster", options.Name)
	}
	if options.Namespace != "" && len(validation.IsDNS1123Label(options.Namespace)) > 0 {
		return nil, fmt.Errorf("%q cannot be the name of a namespace", options.Namespace)
	}
	client, err := kube.Connect(options.Kubeconfig, options.Namespace)
	if err != nil {
		return nil, err
	}
	p := &Provider{
		client: client, name: options.Name,
		wait: cmp.Or(options.OperatorWait, 30*time.Second), writing: make(chan struct{}, 1),
	}
	p.defaults = *cmp.Or(options.Defaults, new(defaultPolicy()))
	p.roster, p.ledger = kube.NewRoster(client, p.selector()), newLedger(p.wait)
	return p, nil
}

// Close releases the provider's watch. It changes nothing in the cluster.
func (p *Provider) Close() error {
	p.roster.Close()
	return nil
}

// List returns the RayCluster's pods.
func (p *Provider) List(ctx context.Context) ([]events.Instance, error) {
	pods, err := p.roster.List(ctx)
	if err != nil {
		return nil, err
	}
	// The RayCluster is read after the pods, so that it records every launch that they were made for.
	cluster, err := p.read(ctx)
	if err != nil {
		return nil, err
	}
	return p.ledger.show(cluster, pods, p.roster), nil
}

// HistoryWarning says why a data directory would be lost with the head pod. It returns "" if it
// would not be, or if this process is not the pod's autoscaler container.
func (p *Provider) HistoryWarning(ctx context.Context, dataDir string) (string, error) {
	pod := os.Getenv("RAY_HEAD_POD_NAME")
	if pod == "" {
		return "", nil
	}
	return p.client.HistoryWarning(ctx, pod, dataDir)
}

func (p *Provider) selector() string { return clusterLabel + "=" + p.name }

func (p *Provider) read(ctx context.Context) (*rayCluster, error) {
	data, err := p.client.Get(ctx, kube.RayClusters, p.name)
	if err != nil {
		return nil, err
	}
	return decodeCluster(data)
}

// workers returns a group's pods. In a large cluster they may lag by a moment.
func (p *Provider) workers(ctx context.Context, group string) ([]kube.Pod, error) {
	if pods, mirrored := p.roster.Mirrored(); mirrored {
		return inGroup(pods, group), nil
	}
	return p.readWorkers(ctx, group)
}

// podsOf returns all pods. They may lag too, unless the operator reports a refusal: finding the refused group needs
// exact counts.
func (p *Provider) podsOf(ctx context.Context, cluster *rayCluster) ([]kube.Pod, error) {
	if pods, mirrored := p.roster.Mirrored(); mirrored && cluster.refusal() == "" {
		return pods, nil
	}
	return p.roster.Read(ctx, p.selector())
}

// readWorkers lists a group's pods afresh.
func (p *Provider) readWorkers(ctx context.Context, group string) ([]kube.Pod, error) {
	if problems := validation.IsValidLabelValue(group); len(problems) > 0 {
		return nil, &events.Problem{
			Class: events.ProblemConfig, Code: "Invalid",
			Message: fmt.Sprintf("groupName %q: %s", group, strings.Join(problems, "; ")),
		}
	}
	return p.roster.Read(ctx, fmt.Sprintf("%s,%s=worker,%s=%s", p.selector(), kindLabel, groupLabel, group))
}

// turn returns the channel that is full while a launch runs in the group.
func (p *Provider) turn(group string) chan struct{} {
	turn, _ := p.turns.LoadOrStore(group, make(chan struct{}, 1))
	return turn.(chan struct{})
}

func role(pod kube.Pod) events.Role {
	switch pod.Labels[kindLabel] {
	case "head":
		return events.RoleHead
	case "worker":
		return events.RoleWorker
	}
	return events.RoleUnmanaged
}

// inGroup returns the workers of one group.
func inGroup(pods []kube.Pod, group string) []kube.Pod {
	var members []kube.Pod
	for _, pod := range pods {
		if role(pod) == events.RoleWorker && pod.Labels[groupLabel] == group {
			members = append(members, pod)
		}
	}
	return members
}
