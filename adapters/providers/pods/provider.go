// Package pods runs workers as plain pods, made from the templates of a cluster file whose provider.type is kubernetes.
// Ray's tags are labels, and Ray is set up and started over exec.
//
// It has not met a real kubelet: see package kube.
package pods

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

const parallelDeletes = 8

// Options configure a provider.
type Options struct {
	// Config returns the current good config.
	Config func() *clusteryaml.Config
	// Kubeconfig is a file of credentials. Without it they are found as kubectl finds them.
	Kubeconfig string
}

// Provider is the dispatch.Provider of one cluster's pods.
type Provider struct {
	config  func() *clusteryaml.Config
	cluster string
	client  *kube.Client
	roster  *kube.Roster
}

// New reads the credentials and makes no call.
func New(options Options) (*Provider, error) {
	config := options.Config()
	if err := checkLabel("cluster_name", config.Policy.Cluster); err != nil {
		return nil, err
	}
	client, err := kube.Connect(options.Kubeconfig, config.Provider.Namespace)
	if err != nil {
		return nil, err
	}
	p := &Provider{config: options.Config, cluster: config.Policy.Cluster, client: client}
	p.roster = kube.NewRoster(client, p.selector())
	return p, nil
}

func checkLabel(what, value string) error {
	if len(validation.IsValidLabelValue(value)) == 0 {
		return nil
	}
	return &events.Problem{
		Class: events.ProblemConfig, Code: "Invalid",
		Message: fmt.Sprintf("%s %q cannot be a pod's label: use at most 63 letters, digits, '-', '_' and '.'",
			what, value),
	}
}

// Close releases the provider's watch. It changes nothing in the cluster.
func (p *Provider) Close() error {
	p.roster.Close()
	return nil
}

func (p *Provider) selector() string { return raytags.Cluster + "=" + p.cluster }

// List returns the pods that are labelled with the cluster's name.
func (p *Provider) List(ctx context.Context) ([]events.Instance, error) {
	pods, err := p.roster.List(ctx)
	listed := instances(pods)
	for i, pod := range pods {
		listed[i] = p.roster.Announce(pod, listed[i])
	}
	return listed, err
}

func instances(pods []kube.Pod) []events.Instance {
	result := make([]events.Instance, len(pods))
	for i, pod := range pods {
		result[i] = pod.Describe(raytags.Instance(pod.Name, pod.Labels))
		if pod.Deleting {
			result[i].State = events.InstanceGone
		}
	}
	return result
}

// Terminate deletes those of the pods that are this cluster's workers.
func (p *Provider) Terminate(ctx context.Context, instanceIDs []string) error {
	var calls errgroup.Group
	calls.SetLimit(parallelDeletes)
	for _, id := range instanceIDs {
		if len(validation.IsDNS1123Subdomain(id)) > 0 {
			continue
		}
		calls.Go(func() error {
			pod, err := p.client.Pod(ctx, id)
			switch {
			case apierrors.IsNotFound(err):
				return nil
			case err != nil:
				return err
			case pod.Labels[raytags.Cluster] != p.cluster || pod.Labels[raytags.Kind] != raytags.KindWorker:
				return nil
			}
			p.roster.Dismiss(ctx, pod)
			if pod.Deleting {
				return nil
			}
			return p.client.Delete(ctx, pod)
		})
	}
	return calls.Wait()
}

// Tags returns a pod's labels.
func (p *Provider) Tags(ctx context.Context, instanceID string) (map[string]string, error) {
	pod, err := p.client.Pod(ctx, instanceID)
	return maps.Clone(pod.Labels), err
}

// SetTags lays labels over those of a pod.
func (p *Provider) SetTags(ctx context.Context, instanceID string, tags map[string]string) error {
	return p.client.Label(ctx, instanceID, tags)
}

// HistoryWarning says why a data directory would be lost with the head pod. It returns "" if it
// would not be, or if this process runs in no pod of the namespace.
func (p *Provider) HistoryWarning(ctx context.Context, dataDir string) (string, error) {
	name, inPod := ownPod()
	if !inPod {
		return "", nil
	}
	warning, err := p.client.HistoryWarning(ctx, name, dataDir)
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	return warning, err
}

// headIP is the address of the pod labelled as the head, or else of the pod that this process runs in.
func (p *Provider) headIP(ctx context.Context) (string, error) {
	heads, err := p.client.ListPods(ctx, p.selector()+","+raytags.Kind+"="+raytags.KindHead)
	if err != nil {
		return "", err
	}
	if at := slices.IndexFunc(heads, func(pod kube.Pod) bool { return pod.Alive() && pod.IP != "" }); at >= 0 {
		return heads[at].IP, nil
	}
	if name, inPod := ownPod(); inPod {
		if own, err := p.client.Pod(ctx, name); !apierrors.IsNotFound(err) {
			return own.IP, err
		}
	}
	return "", fmt.Errorf("found no head pod: label it %s and %s=%s", p.selector(), raytags.Kind, raytags.KindHead)
}

// ownPod guesses the name of the pod that this process runs in. It is the host name unless the pod sets another.
func ownPod() (string, bool) {
	name, err := os.Hostname()
	return strings.ToLower(name), err == nil && os.Getenv("KUBERNETES_SERVICE_HOST") != ""
}
