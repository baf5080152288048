package kuberay

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// The kinds from which the operator makes RayClusters.
const (
	rayJob     = "RayJob"
	rayService = "RayService"
	rayCronJob = "RayCronJob"
)

// randomPart is what Kubernetes and the operator add to make a name unique.
const randomPart = "[a-z0-9]{5}"

type object[Spec any] struct {
	Kind     string   `json:"kind"`
	Metadata metadata `json:"metadata"`
	Spec     Spec     `json:"spec"`
}

type jobSpec struct {
	Cluster  *clusterSpec      `json:"rayClusterSpec"`
	Selector map[string]string `json:"clusterSelector"`
}

type serviceSpec struct {
	Cluster *clusterSpec `json:"rayClusterConfig"`
}

type cronJobSpec struct {
	Job jobSpec `json:"jobTemplate"`
}

// A source is what a resource of any kind says about its RayClusters.
type source struct {
	kind     string
	metadata metadata
	jobSpec
	// at is the place of the cluster's spec.
	at    place
	slips []*Remark
	// written is the whole resource, unknown keys included.
	written map[string]any
}

func readSource(manifest []byte) (source, error) {
	var written map[string]any
	if err := decode(manifest, &written); err != nil {
		return source{}, err
	}
	switch written["kind"] {
	case "RayCluster":
		return readAs(written, func(spec *clusterSpec) jobSpec { return jobSpec{Cluster: spec} })
	case rayJob:
		return readAs(written, func(spec *jobSpec) jobSpec { return *spec }, "rayClusterSpec")
	case rayService:
		return readAs(written, func(spec *serviceSpec) jobSpec { return jobSpec{Cluster: spec.Cluster} },
			"rayClusterConfig")
	case rayCronJob:
		return readAs(written, func(spec *cronJobSpec) jobSpec { return spec.Job }, "jobTemplate", "rayClusterSpec")
	}
	return source{}, errNoRayCluster
}

func readAs[Spec any](written map[string]any, open func(*Spec) jobSpec, path ...string) (source, error) {
	// kubectl encodes a manifest anew too, which makes 7 of 7.0.
	manifest, _ := json.Marshal(written) // it came from JSON
	var read object[Spec]
	if err := decode(manifest, &read); err != nil {
		return source{}, err
	}
	return source{
		kind: read.Kind, metadata: read.Metadata, jobSpec: open(&read.Spec), written: written,
		at: place{}.key(append([]string{"spec"}, path...)...), slips: proofread[object[Spec]](manifest).slips,
	}, nil
}

// borrowed returns a remark if a job runs on an existing RayCluster, and else nil. A clusterSelector overrides a spec.
func (s *source) borrowed() *Remark {
	if len(s.Selector) == 0 {
		return nil
	}
	at := place{}.key(s.at.path[:len(s.at.path)-1]...).key("clusterSelector")
	return at.remark("this %s has no cluster of its own: its workers and settings are those of RayCluster %q",
		s.kind, s.Selector[clusterLabel])
}

func (s *source) name() string {
	return cmp.Or(s.metadata.Name, strings.TrimSuffix(s.metadata.GenerateName, "-"))
}

// clusterNames is a pattern for the names that the resource's RayClusters get.
func (s *source) clusterNames() string {
	pattern := regexp.QuoteMeta(s.metadata.Name)
	if pattern == "" {
		pattern = regexp.QuoteMeta(s.metadata.GenerateName) + randomPart
	}
	switch s.kind {
	case rayCronJob:
		pattern += `-\d+-` + randomPart
	case rayJob, rayService:
		// Older operators put a word in between.
		pattern += "(-raycluster)?-" + randomPart
	}
	return "^" + pattern + "$"
}

// Describes reports whether a policy is that of the resource, or of a RayCluster that was made from it.
func (c Config) Describes(policy *events.Policy) bool {
	named, _ := regexp.MatchString(c.clusterNames, policy.Cluster)
	// A manifest is often given its namespace only when it is applied.
	return named && (c.namespace == "" || c.namespace == policy.Scope)
}

// EditNote says how far the operator passes an edit on to a running cluster. It is "" for a RayCluster.
func (c Config) EditNote() string {
	const preview = ": this is the effect of the same edit to the RayCluster"
	switch c.Kind {
	case rayJob, rayCronJob:
		return "an edit to a " + c.Kind + " reaches only later clusters" + preview
	case rayService:
		return "the operator answers most edits to a RayService with a new cluster, and does not pass on " +
			"one to replica limits or annotations alone" + preview
	}
	return ""
}
