package kuberay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

const (
	// headGroup is the operator's name for the head's group.
	headGroup = "headgroup"
	// unboundedSpeed is the upscaling speed of every mode but Conservative.
	unboundedSpeed = 1000 * events.One
)

// Config is what tidelog derives from a RayCluster, or from the template of one in a RayJob, a RayService or a
// RayCronJob.
type Config struct {
	Kind   string
	Policy events.Policy
	Log    clusteryaml.LogSettings
	// Warnings are about likely mistakes.
	Warnings []*Remark
	// Borrowed is set for a job that runs on another resource's cluster, and says so. It then has no policy.
	Borrowed *Remark

	// namespace is "" if it names none, and the policy then has "default".
	namespace, clusterNames string
	// sharedClaims are those that the autoscalers of several heads may mount at once.
	sharedClaims map[string]place
}

// Parse reads one of KubeRay's resources in JSON, as a manifest has it or as the API server returns it.
// An error about a field is a *Remark.
func Parse(manifest []byte) (Config, error) { return Derive(manifest, defaultPolicy()) }

func defaultPolicy() events.Policy {
	provider, _ := table.Find(table.KubeRay)
	return provider.DefaultPolicy()
}

// Derive is Parse with other values for the settings that the resource leaves open.
func Derive(manifest []byte, defaults events.Policy) (Config, error) {
	read, err := readSource(manifest)
	if err != nil {
		return Config{}, err
	}
	if borrowed := read.borrowed(); borrowed != nil {
		config := Config{Kind: read.kind, Borrowed: borrowed}
		if _, set := read.metadata.Annotations[settingsAnnotation]; set {
			config.Warnings = append(config.Warnings, ownSettings.says("is ignored beside a clusterSelector"))
		}
		return config, nil
	}
	if fault := read.misplacedCluster(); fault != nil {
		return Config{}, fault
	}
	d := derivation{source: read, policy: defaults, sharedClaims: map[string]place{}}
	steps := []func() *Remark{d.identity, d.options, d.unsupported, d.groups, d.settings, d.limits, d.history}
	for _, step := range steps {
		if fault := step(); fault != nil {
			if len(d.slips) > 0 {
				// What seems to be missing is often there, under a misspelt key.
				fault.Message += " (note that " + d.slips[0].Message + ")"
			}
			return Config{}, fault
		}
	}
	return Config{
		Kind: d.kind, Policy: d.policy, Log: d.log, Warnings: append(d.warnings, d.slips...),
		namespace: d.metadata.Namespace, clusterNames: d.clusterNames(), sharedClaims: d.sharedClaims,
	}, nil
}

// A derivation builds the policy of one resource.
type derivation struct {
	source
	policy       events.Policy
	log          clusteryaml.LogSettings
	warnings     []*Remark
	sharedClaims map[string]place
	// settingsAt is the annotation that is being read, or was read last.
	settingsAt place
	// settingLines has the line of that annotation on which each key was last seen.
	settingLines map[string]int
}

func (d *derivation) warn(warning *Remark) { d.warnings = append(d.warnings, warning) }

func (d *derivation) identity() *Remark {
	switch {
	case d.name() == "":
		return place{}.key("metadata", "name").says("is missing")
	case d.Cluster == nil:
		return d.at.says("is missing: describe the %s's cluster there", d.kind)
	}
	d.policy.Cluster = d.name()
	d.policy.Provider = table.KubeRay
	d.policy.Scope = cmp.Or(d.metadata.Namespace, "default")
	d.policy.HeadType = headGroup
	d.policy.Suspended = (&rayCluster{Metadata: d.metadata, Spec: *d.Cluster}).suspended()
	// The operator leaves running pods alone when their template changes, and so does tidelog.
	d.policy.CheckOutdated = false
	return nil
}

func (d *derivation) options() *Remark {
	if !d.Cluster.Autoscaling {
		d.warn(d.at.key("enableInTreeAutoscaling").says(
			"is not true: the operator starts no autoscaler container, and picks pods to delete by itself"))
	}
	options, at := d.Cluster.AutoscalerOptions, d.at.key("autoscalerOptions")
	d.policy.IdleTimeout = time.Minute
	if seconds := options.IdleTimeoutSeconds; seconds != nil {
		if *seconds < 0 {
			return at.key("idleTimeoutSeconds").remark("%d is negative", *seconds)
		}
		d.policy.IdleTimeout = time.Duration(*seconds) * time.Second
	}
	d.policy.UpscalingSpeed = unboundedSpeed
	switch options.UpscalingMode {
	case "Conservative":
		d.policy.UpscalingSpeed = events.One
	case "", "Default", "Aggressive":
	default:
		// The API server has checked it against a CRD that may be newer than this list.
		d.warn(at.key("upscalingMode").remark("%q is none of Default, Aggressive and Conservative, "+
			"and counts as Default", options.UpscalingMode))
	}
	return nil
}

// unsupported names the features of Ray's own autoscaler that a cluster loses.
func (d *derivation) unsupported() *Remark {
	const resizing, neverEnds = "ray.io/ippr", "is ignored: tidelog removes idle workers, but never ends a cluster"
	if d.metadata.Annotations[resizing] != "" {
		d.warn(annotation(place{}, resizing).says("is ignored: tidelog adds pods, and resizes none"))
	}
	options := d.Cluster.AutoscalerOptions
	if options.NoDriverTimeout != nil {
		d.warn(d.at.key("autoscalerOptions", "noDriverTimeoutSeconds").says(neverEnds))
	}
	if options.IdleTermination != nil {
		d.warn(d.at.key("autoscalerOptions", "idleTerminationOptions").says(neverEnds))
	}
	if d.Cluster.IdleTermination != nil {
		d.warn(d.at.key("idleTerminationOptions").says(neverEnds))
	}
	return nil
}

func (d *derivation) groups() *Remark {
	head, fault := d.shape(d.at.key("headGroupSpec"), &d.Cluster.Head)
	if fault != nil {
		return fault
	}
	head.Name = headGroup
	d.policy.Types = []events.NodeType{head}
	d.policy.MaxWorkers = 0
	for i := range d.Cluster.Workers {
		group, at := &d.Cluster.Workers[i], d.at.key("workerGroupSpecs").index(i)
		at.name += fmt.Sprintf(" (%q)", group.Name)
		worker, fault := d.worker(at, group)
		if fault != nil {
			return fault
		}
		d.policy.Types = append(d.policy.Types, worker)
		d.policy.MaxWorkers = min(events.Unlimited, d.policy.MaxWorkers+worker.MaxWorkers)
	}
	if len(d.Cluster.Workers) == 0 {
		d.warn(d.at.key("workerGroupSpecs").says("is empty: there is nothing to scale"))
	}
	slices.SortFunc(d.policy.Types, func(a, b events.NodeType) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (d *derivation) checkWorker(at place, g *group) *Remark {
	switch {
	case g.Name == "":
		return at.remark("groupName is missing")
	case d.policy.Type(g.Name) != nil:
		return at.within("groupName").remark("another group has this groupName: rename one")
	case g.MinReplicas < 0:
		return at.within("minReplicas").remark("minReplicas cannot be negative")
	case g.maxReplicas() < 0:
		return at.within("maxReplicas").remark("maxReplicas cannot be negative")
	case g.MaxReplicas != nil && g.MinReplicas > *g.MaxReplicas:
		return at.within("minReplicas").remark("minReplicas %d is above maxReplicas %d", g.MinReplicas, *g.MaxReplicas)
	case g.NumOfHosts != nil && *g.NumOfHosts < 1:
		return at.within("numOfHosts").remark("numOfHosts is %d: use 1 or more", *g.NumOfHosts)
	case g.IdleTimeoutSeconds != nil && *g.IdleTimeoutSeconds < 0:
		return at.within("idleTimeoutSeconds").remark("idleTimeoutSeconds %d is negative", *g.IdleTimeoutSeconds)
	}
	return nil
}

func (d *derivation) worker(at place, g *group) (events.NodeType, *Remark) {
	if fault := d.checkWorker(at, g); fault != nil {
		return events.NodeType{}, fault
	}
	worker, fault := d.shape(at, g)
	if fault != nil {
		return events.NodeType{}, fault
	}
	worker.Name, worker.Priority = g.Name, int(g.Priority)
	worker.MinWorkers, worker.MaxWorkers = g.podLimits()
	if g.hosts() > 1 {
		worker.Hosts = g.hosts()
	}
	if g.IdleTimeoutSeconds != nil {
		worker.IdleTimeout = new(time.Duration(*g.IdleTimeoutSeconds) * time.Second)
	}
	if g.Suspend {
		d.warn(at.within("suspend").says("is suspended and gets no workers; " +
			"KubeRay 1.5 stops reconciling an autoscaled cluster that has a suspended group"))
	}
	if _, set := g.Template.Metadata.Annotations[settingsAnnotation]; set {
		d.warn(annotation(at.within("template"), settingsAnnotation).says("is ignored in a worker's template"))
	}
	return worker, nil
}

// podLimits gives minReplicas and maxReplicas in pods.
func (g *group) podLimits() (least, most int) {
	whole := events.Unlimited / g.hosts()
	return min(g.clamp(0), whole) * g.hosts(), min(g.maxReplicas(), whole) * g.hosts()
}

// shape gives what one pod of the group offers to Ray.
func (d *derivation) shape(at place, g *group) (events.NodeType, *Remark) {
	if len(g.Template.Spec.Containers) == 0 {
		containers := at.within("template", "spec", "containers")
		return events.NodeType{}, containers.remark("template.spec.containers is empty")
	}
	resources, fault := g.rayResources(at, d.warn)
	if fault != nil {
		return events.NodeType{}, fault
	}
	if g.RayStartParams["labels"] != "" {
		d.warn(at.within("rayStartParams", "labels").remark(
			"rayStartParams.labels is not read: move it to the group's labels"))
	}
	return events.NodeType{Resources: events.ResourcesOf(resources), Labels: g.Labels}, nil
}

// limits refuses settings that the operator would undo.
func (d *derivation) limits() *Remark {
	if head := d.policy.Type(headGroup); head.MinWorkers > 0 || head.MaxWorkers > 0 {
		return d.settingsAt.remark("the head group can have no workers")
	}
	minimum := 0
	for i := range d.Cluster.Workers {
		g := &d.Cluster.Workers[i]
		least, most := g.podLimits()
		worker := d.policy.Type(g.Name)
		if worker.MinWorkers < least || worker.MaxWorkers > most || worker.MinWorkers > worker.MaxWorkers {
			return d.settingsAt.remark("group %q would have %d to %d workers, but the operator keeps %d to %d: "+
				"change minReplicas and maxReplicas instead",
				g.Name, worker.MinWorkers, worker.MaxWorkers, least, most)
		}
		minimum = min(events.Unlimited, minimum+worker.MinWorkers)
	}
	if minimum > d.policy.MaxWorkers {
		return d.settingsAt.remark("max_workers %d is below the %d workers that the groups' minimums add up to",
			d.policy.MaxWorkers, minimum)
	}
	return nil
}
