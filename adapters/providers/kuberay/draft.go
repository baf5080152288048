package kuberay

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/events"
)

// editAttempts bounds how often an edit is worked out again because someone else's came first.
const editAttempts = 8

// A draft is a RayCluster under change. Of its groups, only replicas and workersToDelete are written back.
type draft struct {
	*rayCluster
	journal journal
}

// edit applies a change to the RayCluster as it is now, or not at all, and returns the result. The
// change runs again after each concurrent edit, so any pods that it reads are no older than the draft.
func (p *Provider) edit(ctx context.Context, change func(*draft) error) (*rayCluster, error) {
	select {
	case p.writing <- struct{}{}:
		defer func() { <-p.writing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var refused error
	var refusedVersion string
	for range editAttempts {
		cluster, err := p.read(ctx)
		if err != nil {
			return nil, err
		}
		// The API server answers a failed test and a bad value alike. It was the test if the RayCluster has changed.
		if refused != nil && cluster.Metadata.ResourceVersion == refusedVersion {
			return nil, refused
		}
		changed := *cluster
		changed.Spec.Workers = slices.Clone(cluster.Spec.Workers)
		d := &draft{rayCluster: &changed, journal: cluster.journal()}
		if err := change(d); err != nil {
			return nil, err
		}
		operations := d.changesTo(cluster)
		if len(operations) == 0 {
			return cluster, nil
		}
		data, err := p.client.Patch(ctx, kube.RayClusters, p.name, append(cluster.guards(), operations...))
		if err == nil {
			return decodeCluster(data)
		}
		if !apierrors.IsInvalid(err) && !apierrors.IsConflict(err) {
			return nil, err
		}
		refused, refusedVersion = err, cluster.Metadata.ResourceVersion
	}
	return nil, &events.Problem{
		Class: events.ProblemThrottled, Code: "Conflict", Message: "someone else keeps changing the RayCluster",
	}
}

var journalPath = "/metadata/annotations/" + strings.ReplaceAll(journalAnnotation, "/", "~1")

// guards make a patch fail if the spec or the journal has changed. They let the operator's frequent
// status updates pass, which a test of resourceVersion does not.
func (c *rayCluster) guards() []kube.Operation {
	journal, exists := c.Metadata.Annotations[journalAnnotation]
	if !exists {
		return []kube.Operation{{Op: "test", Path: "/metadata/resourceVersion", Value: c.Metadata.ResourceVersion}}
	}
	return []kube.Operation{
		{Op: "test", Path: "/metadata/uid", Value: c.Metadata.UID},
		{Op: "test", Path: "/metadata/generation", Value: c.Metadata.Generation},
		{Op: "test", Path: journalPath, Value: journal},
	}
}

func (d *draft) changesTo(old *rayCluster) []kube.Operation {
	var operations []kube.Operation
	set := func(path string, value any) {
		operations = append(operations, kube.Operation{Op: "add", Path: path, Value: value})
	}
	for i := range d.Spec.Workers {
		is, was := &d.Spec.Workers[i], &old.Spec.Workers[i]
		if is.Replicas != was.Replicas {
			set(fmt.Sprintf("/spec/workerGroupSpecs/%d/replicas", i), is.Replicas)
		}
		if names := is.ScaleStrategy.WorkersToDelete; !slices.Equal(names, was.ScaleStrategy.WorkersToDelete) {
			strategy := map[string]any{"workersToDelete": append([]string{}, names...)}
			set(fmt.Sprintf("/spec/workerGroupSpecs/%d/scaleStrategy", i), strategy)
		}
	}
	if len(operations) == 0 && reflect.DeepEqual(d.journal, old.journal()) {
		return nil
	}
	if len(old.Metadata.Annotations) == 0 {
		set("/metadata/annotations", map[string]string{})
	}
	// The journal's types always marshal.
	text, _ := json.Marshal(d.journal)
	set(journalPath, string(text))
	return operations
}
