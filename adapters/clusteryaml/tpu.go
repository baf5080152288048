package clusteryaml

import (
	"regexp"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/tpu"
	"github.com/tidelog/tidelog/events"
)

const (
	googleCloud = "gcp"
	// A node is named ray-CLUSTER-worker-XXXXXXXX-compute, in at most 63 characters.
	longestGoogleCluster = 35
	longestGoogleLabel   = 63
)

var (
	notInGoogleName  = regexp.MustCompile(`[^-a-z0-9]`)
	notInGoogleLabel = regexp.MustCompile(`[^-_\p{Ll}\p{Lo}\p{N}]`)
)

// readGoogleMachine tells a TPU from a VM as Ray does, and completes a TPU's type from its accelerator.
func (l *loader) readGoogleMachine(declared declaredType, nodeType *events.NodeType, recipe *NodeRecipe) {
	// A subclass of Ray's provider has the type external, and is known by the keys that a TPU needs.
	subclass := l.dialect.Python && l.provider.has("project_id") && declared.nodeConfig.Get("runtimeVersion") != nil
	if l.config.Policy.Provider != googleCloud && !subclass {
		return
	}
	s := section{
		loader: l, node: declared.nodeConfig,
		prefix: declared.entry.prefix + "node_config.", start: declared.entry.line("node_config"),
	}
	switch {
	case s.has("machineType") && (s.has("acceleratorType") || s.has("acceleratorConfig")):
		s.warn("machineType", "makes this type a VM, in spite of its accelerator: remove it for a TPU, "+
			"or use guestAccelerators for a GPU")
		return
	case s.has("machineType"):
		return
	case !s.has("acceleratorType") && !s.has("acceleratorConfig"):
		s.warn("machineType", "is missing, so no node can be launched: set it for a VM, as in n2-standard-4, "+
			"or set acceleratorType for a TPU, as in v4-8")
		return
	}
	nodeType.Slice = true
	slice, known := readAccelerator(s)
	if known {
		nodeType.InstanceType = slice.Type()
		if slice.Hosts() > 1 {
			nodeType.Hosts = slice.Hosts()
		}
		if _, written := recipe.Resources[tpu.Resource]; !written {
			nodeType.Resources = nodeType.Resources.With(tpu.Resource, events.Amount(slice.ChipsPerHost())*events.One)
		}
	}
	warnOfTPU(declared, s, recipe, slice, known)
	if nodeType.InstanceType != "" {
		// The recipe gets it too, so that a file gives the same start commands before and after `ray up`.
		head := tpu.HeadResource(nodeType.InstanceType)
		nodeType.Resources, recipe.Resources[head] = nodeType.Resources.With(head, events.One), 1
	}
}

func warnOfTPU(declared declaredType, nodeConfig section, recipe *NodeRecipe, slice tpu.Slice, known bool) {
	if !nodeConfig.has("runtimeVersion") {
		nodeConfig.warn("runtimeVersion", "is missing, and GCP needs it: set it, as in tpu-ubuntu2204-base")
	}
	if _, written := recipe.Resources[events.CPU]; !written {
		declared.entry.warn("resources", "has no CPU, so work that needs one launches no slice: write one host's")
	}
	if known && recipe.Resources[tpu.Resource] > float64(slice.ChipsPerHost()) {
		declared.entry.warn("resources", "describes one host, which has only %d TPU", slice.ChipsPerHost())
	}
}

func readAccelerator(s section) (slice tpu.Slice, known bool) {
	const oneHost = "is no TPU that tidelog knows, so if Ray knows it, it is planned as one host until the first runs"
	if !s.has("acceleratorType") {
		config := s.section("acceleratorConfig")
		slice, known = tpu.OfTopology(config.text("type"), config.text("topology"))
		if !known {
			s.warn("acceleratorConfig", "%s: write a type such as V4 and a topology such as 2x2x2", oneHost)
		}
		return slice, known
	}
	if s.has("acceleratorConfig") {
		s.warn("acceleratorConfig", "is set beside acceleratorType, which Ray refuses: keep one of the two")
	}
	slice, known = tpu.OfType(s.text("acceleratorType"))
	if !known {
		s.warn("acceleratorType", "%.64q %s: write one such as v4-16 or v5litepod-8",
			s.text("acceleratorType"), oneHost)
	}
	return slice, known
}

// checkGoogleNames warns of the names with which GCP would refuse every launch. Ray does not check them.
func (l *loader) checkGoogleNames() {
	policy := &l.config.Policy
	if policy.Provider != googleCloud {
		return
	}
	if valid := validName(policy.Cluster, notInGoogleName, longestGoogleCluster); valid != policy.Cluster {
		l.top.warn("cluster_name", "%q is part of each node's name, and GCP takes only %d lower-case letters, "+
			"digits and hyphens there: write %q", policy.Cluster, longestGoogleCluster, valid)
	}
	for _, declared := range l.types {
		if valid := validName(declared.name, notInGoogleLabel, longestGoogleLabel); valid != declared.name {
			l.warnAt(declared.entry.start, "node type %q: its name becomes a label, and GCP takes only %d lower-case "+
				"letters, digits, hyphens and underscores there: name it %q", declared.name, longestGoogleLabel, valid)
		}
	}
}

// validName returns the nearest name that has none of some characters, and is not too long.
func validName(name string, refused *regexp.Regexp, longest int) string {
	letters := []rune(refused.ReplaceAllString(strings.ToLower(name), "-"))
	return string(letters[:min(len(letters), longest)])
}
