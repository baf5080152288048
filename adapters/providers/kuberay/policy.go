package kuberay

import (
	"cmp"
	"errors"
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

// Config is what a RayCluster comes to.
type Config struct {
	Policy events.Policy
	Log    clusteryaml.LogSettings
	// Warnings are about likely mistakes.
	Warnings []string
	// AnyNamespace says that it names none, so that the policy has "default".
	AnyNamespace bool
}

// Parse reads a RayCluster in JSON, as a manifest has it or as the API server returns it.
// Errors and warnings name the field.
func Parse(manifest []byte) (Config, error) { return Derive(manifest, defaultPolicy()) }

func defaultPolicy() events.Policy {
	provider, _ := table.Find(table.KubeRay)
	return provider.DefaultPolicy()
}

// Derive is Parse with other values for the settings that the RayCluster leaves open.
func Derive(manifest []byte, defaults events.Policy) (Config, error) {
	cluster, err := decodeCluster(manifest)
	if err != nil {
		return Config{}, err
	}
	slips := proofread(manifest)
	d := derivation{cluster: cluster, policy: defaults, settingLines: map[string]int{}}
	for _, step := range []func() error{d.identity, d.options, d.groups, d.settings, d.limits} {
		if err := step(); err != nil && len(slips) > 0 {
			// What seems to be missing is often there, under a misspelt key.
			return Config{}, fmt.Errorf("%w (note that %s)", err, slips[0])
		} else if err != nil {
			return Config{}, err
		}
	}
	return Config{
		Policy: d.policy, Log: d.log, Warnings: append(d.warnings, slips...),
		AnyNamespace: cluster.Metadata.Namespace == "",
	}, nil
}

// A derivation is a policy in the making.
type derivation struct {
	cluster  *rayCluster
	policy   events.Policy
	log      clusteryaml.LogSettings
	warnings []string
	// settingLines has the line of the annotation on which each key was last seen.
	settingLines map[string]int
}

func (d *derivation) warn(format string, args ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}

func (d *derivation) identity() error {
	if d.cluster.Metadata.Name == "" {
		return errors.New("metadata.name is missing")
	}
	d.policy.Cluster = d.cluster.Metadata.Name
	d.policy.Provider = table.KubeRay
	d.policy.Scope = cmp.Or(d.cluster.Metadata.Namespace, "default")
	d.policy.HeadType = headGroup
	d.policy.Suspended = d.cluster.suspended()
	// The operator leaves running pods alone when their template changes, and so does tidelog.
	d.policy.CheckOutdated = false
	return nil
}

func (d *derivation) options() error {
	if !d.cluster.Spec.Autoscaling {
		d.warn("spec.enableInTreeAutoscaling is not true: " +
			"the operator starts no autoscaler container, and picks pods to delete by itself")
	}
	options := d.cluster.Spec.AutoscalerOptions
	d.policy.IdleTimeout = time.Minute
	if seconds := options.IdleTimeoutSeconds; seconds != nil {
		if *seconds < 0 {
			return fmt.Errorf("spec.autoscalerOptions.idleTimeoutSeconds: %d is negative", *seconds)
		}
		d.policy.IdleTimeout = time.Duration(*seconds) * time.Second
	}
	switch options.UpscalingMode {
	case "Conservative":
		d.policy.UpscalingSpeed = events.One
	case "", "Default", "Aggressive":
		d.policy.UpscalingSpeed = unboundedSpeed
	default:
		return fmt.Errorf("spec.autoscalerOptions.upscalingMode: %q is none of Default, Aggressive and Conservative",
			options.UpscalingMode)
	}
	return nil
}

func (d *derivation) groups() error {
	head, err := d.shape("spec.headGroupSpec", &d.cluster.Spec.Head)
	if err != nil {
		return fmt.Errorf("spec.headGroupSpec: %w", err)
	}
	head.Name = headGroup
	d.policy.Types = []events.NodeType{head}
	d.policy.MaxWorkers = 0
	for i := range d.cluster.Spec.Workers {
		group := &d.cluster.Spec.Workers[i]
		place := fmt.Sprintf("spec.workerGroupSpecs[%d] (%q)", i, group.Name)
		worker, err := d.worker(place, group)
		if err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		d.policy.Types = append(d.policy.Types, worker)
		d.policy.MaxWorkers = min(events.Unlimited, d.policy.MaxWorkers+worker.MaxWorkers)
	}
	if len(d.cluster.Spec.Workers) == 0 {
		d.warn("spec.workerGroupSpecs is empty: there is nothing to scale")
	}
	slices.SortFunc(d.policy.Types, func(a, b events.NodeType) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (d *derivation) worker(place string, g *group) (events.NodeType, error) {
	var err error
	switch {
	case g.Name == "":
		err = errors.New("groupName is missing")
	case d.policy.Type(g.Name) != nil:
		err = errors.New("another group has this groupName: rename one")
	case g.MinReplicas < 0 || g.maxReplicas() < 0:
		err = errors.New("minReplicas and maxReplicas cannot be negative")
	case g.MaxReplicas != nil && g.MinReplicas > *g.MaxReplicas:
		err = fmt.Errorf("minReplicas %d is above maxReplicas %d", g.MinReplicas, *g.MaxReplicas)
	case g.NumOfHosts != nil && *g.NumOfHosts < 1:
		err = fmt.Errorf("numOfHosts is %d: use 1 or more", *g.NumOfHosts)
	case g.IdleTimeoutSeconds != nil && *g.IdleTimeoutSeconds < 0:
		err = fmt.Errorf("idleTimeoutSeconds %d is negative", *g.IdleTimeoutSeconds)
	}
	if err != nil {
		return events.NodeType{}, err
	}
	worker, err := d.shape(place, g)
	if err != nil {
		return events.NodeType{}, err
	}
	worker.Name = g.Name
	worker.MinWorkers, worker.MaxWorkers = g.podLimits()
	if g.hosts() > 1 {
		worker.Hosts = g.hosts()
	}
	if g.IdleTimeoutSeconds != nil {
		worker.IdleTimeout = new(time.Duration(*g.IdleTimeoutSeconds) * time.Second)
	}
	if g.Suspend {
		d.warn("%s is suspended and gets no workers; "+
			"KubeRay 1.5 stops reconciling an autoscaled cluster that has a suspended group", place)
	}
	return worker, nil
}

// podLimits gives minReplicas and maxReplicas in pods.
func (g *group) podLimits() (least, most int) {
	whole := events.Unlimited / g.hosts()
	return min(g.clamp(0), whole) * g.hosts(), min(g.maxReplicas(), whole) * g.hosts()
}

// shape gives what one pod of the group offers to Ray.
func (d *derivation) shape(place string, g *group) (events.NodeType, error) {
	if len(g.Template.Spec.Containers) == 0 {
		return events.NodeType{}, errors.New("template.spec.containers is empty")
	}
	resources, err := g.rayResources(func(text string) { d.warn("%s: %s", place, text) })
	if err != nil {
		return events.NodeType{}, err
	}
	if g.RayStartParams["labels"] != "" {
		d.warn("%s: rayStartParams.labels is not read: move it to the group's labels", place)
	}
	return events.NodeType{Resources: events.ResourcesOf(resources), Labels: g.Labels}, nil
}

// limits refuses settings that the operator would undo.
func (d *derivation) limits() error {
	if head := d.policy.Type(headGroup); head.MinWorkers > 0 || head.MaxWorkers > 0 {
		return fmt.Errorf("%s: the head group can have no workers", settingsPlace)
	}
	minimum := 0
	for i := range d.cluster.Spec.Workers {
		g := &d.cluster.Spec.Workers[i]
		least, most := g.podLimits()
		worker := d.policy.Type(g.Name)
		if worker.MinWorkers < least || worker.MaxWorkers > most || worker.MinWorkers > worker.MaxWorkers {
			return fmt.Errorf("%s: group %q would have %d to %d workers, but the operator keeps %d to %d: "+
				"change minReplicas and maxReplicas instead",
				settingsPlace, g.Name, worker.MinWorkers, worker.MaxWorkers, least, most)
		}
		minimum = min(events.Unlimited, minimum+worker.MinWorkers)
	}
	if minimum > d.policy.MaxWorkers {
		return fmt.Errorf("%s: max_workers %d is below the %d workers that the groups' minimums add up to",
			settingsPlace, d.policy.MaxWorkers, minimum)
	}
	return nil
}
