package switchover

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

// clusterSpecs has the place of the cluster's spec in each of KubeRay's kinds.
var clusterSpecs = map[string][]string{
	"RayCluster": {"spec"},
	"RayJob":     {"spec", "rayClusterSpec"},
	"RayService": {"spec", "rayClusterConfig"},
	"RayCronJob": {"spec", "jobTemplate", "rayClusterSpec"},
}

// A resource is one of KubeRay's objects that describes a cluster.
type resource struct {
	kind string
	at   yamledit.Path
	// image is the one with which the file ran tidelog, or "".
	image string
	// journaled says that the journal knew the image which that replaced.
	journaled bool
}

func (r resource) spec() yamledit.Path     { return r.at.To(clusterSpecs[r.kind]...) }
func (r resource) options() yamledit.Path  { return r.spec().To("autoscalerOptions") }
func (r resource) template() yamledit.Path { return r.spec().To("headGroupSpec", "template") }
func (r resource) pod() yamledit.Path      { return r.template().To("spec") }
func (r resource) observer() yamledit.Path { return r.pod().To("containers", observerName) }

const (
	observerName = "tidelog-observer"
	entryProgram = "tidelog-entry"
	flagsName    = "TIDELOG_FLAGS"
)

// A manifest is a file of Kubernetes objects, of which some are KubeRay's.
type manifest struct {
	*rewrite
	resources []resource
}

func newManifest(r *rewrite, data []byte) (format, error) {
	if r.options.Wheel != "" {
		return nil, fmt.Errorf("%s is a KubeRay manifest, and --wheel is for files of `ray up`: use --image", r.name)
	}
	objects, err := clusteryaml.ReadObjects(r.name, data)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if mistake := object.KindMistake(); mistake != "" {
			r.note("The document at line %d stays as it is, as it %s", object.Line("kind"), mistake)
		}
	}
	m := &manifest{rewrite: r}
	m.collect(nil, "")
	if len(m.resources) == 0 {
		r.Fail(fmt.Errorf("%s describes no cluster: a job with a clusterSelector runs on a RayCluster, "+
			"so give `tidelog init` the manifest of that", r.name))
	}
	return m, r.Err()
}

// collect finds the resources among the items of a list. A typed List, such as RayJobList, gives them their kind.
func (m *manifest) collect(list yamledit.Path, kindOfItems string) {
	for _, at := range m.Children(list) {
		found := resource{kind: cmp.Or(m.Text(at.To("kind")), kindOfItems), at: at}
		switch {
		case m.IsList(at):
			m.collect(at, "")
		case m.IsList(at.To("items")):
			m.collect(at.To("items"), strings.TrimSuffix(found.kind, "List"))
		case clusterSpecs[found.kind] == nil:
		case len(m.Children(found.spec().Parent().To("clusterSelector"))) > 0:
			m.note("%s runs on a cluster that it does not describe, so it stays as it is.", m.describe(found))
		case !m.IsList(found.pod().To("containers")):
			within := strings.Join(found.pod()[len(at):], ".")
			m.Refuse(found.pod(), "%s has no %s.containers", m.describe(found), within)
		default:
			m.resources = append(m.resources, found)
		}
	}
}

func (m *manifest) metadata(r resource, key string) string { return m.Text(r.at.To("metadata", key)) }

func (m *manifest) describe(r resource) string {
	return fmt.Sprintf("%s %q", r.kind, cmp.Or(m.metadata(r, "name"), m.metadata(r, "generateName")))
}

func (m *manifest) journalKeys() (keys []yamledit.Path) {
	for _, r := range m.resources {
		keys = append(keys, r.at.To("metadata", "annotations", journalKey))
	}
	return keys
}

func (m *manifest) modeOf(r resource) Mode {
	switch {
	case m.namesTidelog(r), m.mountsLog(r):
		return Scale
	case m.Has(r.observer()):
		return Observe
	}
	return Off
}

func (m *manifest) namesTidelog(r resource) bool {
	image := r.options().To("image")
	return m.Changed(image) || strings.Contains(path.Base(m.Text(image)), "tidelog") || m.runsEntry(r)
}

var raysImage = regexp.MustCompile(`(^|/)ray(-ml|-llm)?([:@]|$)`)

// mountsLog recognises tidelog under any name, in a file that has lost its journal. Ray's own image is never tidelog.
func (m *manifest) mountsLog(r resource) bool {
	image := m.Text(r.options().To("image"))
	isRays := image == "" || raysImage.MatchString(image) || image == m.Text(m.rayContainer(r).To("image"))
	return !r.journaled && !isRays && m.volumeAt(r, logDir) != nil
}

func (m *manifest) runsEntry(r resource) bool {
	return strings.Contains(m.Text(r.options().To("command", "0")), "tidelog")
}

// mode is that of the resource with which tidelog has most to do.
func (m *manifest) mode() Mode {
	for _, mode := range []Mode{Scale, Observe} {
		if slices.ContainsFunc(m.resources, func(r resource) bool { return m.modeOf(r) == mode }) {
			return mode
		}
	}
	return Off
}

// recall asks for a new start where --archive replaces the shared claim, which would keep a head from starting.
func (m *manifest) recall() (anew bool) {
	m.recallArchive(m.setting(m.resources[0], clusteryaml.ArchiveKey))
	for i, r := range m.resources {
		m.resources[i].image = m.Text(r.observer().To("image"))
		m.resources[i].journaled = m.Changed(r.options().To("image"))
		if m.mountsLog(r) && !m.namesTidelog(r) && m.given.Image == "" {
			m.note("The autoscaler of %s mounts %s, so its image is taken to be tidelog's. --image names another.",
				m.describe(r), logDir)
		}
		if m.modeOf(r) == Scale {
			m.resources[i].image = m.Text(r.options().To("image"))
		}
		replaced := m.given.Archive != "" && m.given.Archive != historyDir
		anew = anew || replaced && m.claimAt(r, historyDir) == sharedClaim && m.Changed(m.volumeAt(r, historyDir))
	}
	return anew
}

func (m *manifest) turnOn() {
	for _, r := range m.resources {
		if m.options.Mode == Observe {
			m.addObserver(r)
		} else {
			m.replaceAutoscaler(r)
		}
	}
}

const localImage = "tidelog:"

var (
	notInTag     = regexp.MustCompile(`[^\w.-]`)
	defaultImage = regexp.MustCompile(`^` + localImage + `v?\d`)
)

// image keeps the one that a resource had, unless that is only the default of some version.
func (m *manifest) image(r resource) string {
	own := localImage + notInTag.ReplaceAllString(m.options.Self.Version, "-")
	if m.options.Image == "" && defaultImage.MatchString(r.image) {
		return own
	}
	return cmp.Or(m.given.Image, r.image, m.options.Image, own)
}

func (m *manifest) replaceAutoscaler(r resource) {
	options, switched := r.options(), m.modeOf(r) == Scale
	if !m.autoscales(r) {
		m.note("%s did not scale. It now does, between each group's minReplicas and maxReplicas.", m.describe(r))
		m.Put(r.spec().To("enableInTreeAutoscaling"), yamledit.Plain("true"))
		if restrictions := m.restrictions(r); len(restrictions) > 0 {
			m.Provide(options.To("securityContext"), restrictions)
		}
	}
	image := m.image(r)
	m.Put(options.To("image"), image)
	m.Claim(options.To("image"))
	m.fitPullPolicy(options.To("imagePullPolicy"), image)
	if !switched {
		m.fitCommand(r)
	}
	m.keepLog(r, switched)
}

func (m *manifest) autoscales(r resource) bool {
	written := strings.ToLower(m.Text(r.spec().To("enableInTreeAutoscaling")))
	return slices.Contains([]string{"true", "yes", "on", "y"}, written)
}

func (m *manifest) fitPullPolicy(policy yamledit.Path, image string) {
	isLocal := strings.HasPrefix(image, localImage)
	switch {
	case m.Text(policy) == "Always" && isLocal:
		m.Put(policy, "IfNotPresent")
	case m.Text(policy) == "Never" && !isLocal:
		m.note("imagePullPolicy is Never, so %s must be loaded on each node that may run a head.", image)
	}
}

// fitCommand replaces a command that was written for Ray's image. Without one, the operator's own works.
func (m *manifest) fitCommand(r resource) {
	command, args := r.options().To("command"), r.options().To("args")
	if len(m.Children(command))+len(m.Children(args)) > 0 {
		m.note("The autoscaler of %s had a command or args of its own, which tidelog's replace.", m.describe(r))
		m.Put(command, []any{entryProgram})
	}
	if len(m.Children(args)) > 0 {
		m.Put(args, []any{})
	}
	if flags := m.addressFlag(r); flags != "" && !m.Has(r.options().To("env", flagsName)) {
		m.Add(r.options().To("env"), yamledit.Pairs("name", flagsName, "value", flags))
	}
}

// addressFlag is "" if Ray's head has its default port.
func (m *manifest) addressFlag(r resource) string {
	port := m.Text(r.spec().To("headGroupSpec", "rayStartParams", "port"))
	if port == "" || port == "6379" {
		return ""
	}
	return "--ray-address=127.0.0.1:" + port
}

func (m *manifest) turnOff() {
	for _, r := range m.resources {
		m.adviseOnUndo(r)
	}
	m.Undo()
	// What is left was written by hand, or under another name.
	for _, r := range m.resources {
		m.Remove(r.observer())
		if m.modeOf(r) != Scale {
			continue
		}
		m.note("%s was not switched by `tidelog init` under this name, so only its autoscaler's image and command "+
			"are removed. Ray ignores the volumes and settings that stay. "+
			"If it had an image of its own, put that back.", m.describe(r))
		if m.runsEntry(r) {
			m.Remove(r.options().To("command"))
			m.Remove(r.options().To("args"))
		}
		m.Remove(r.options().To("image"))
	}
}
