package clusteryaml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

const (
	typesKey     = "available_node_types"
	maxNodeTypes = 1000
	// maxRecipeBytes bounds what the node types come to, each with its copy of the shared commands.
	maxRecipeBytes = 32 << 20
)

// A declaredType is where the parts of a node type are written. Legacy and local files scatter them.
type declaredType struct {
	name string
	// entry holds resources, labels and overrides, and limits holds min_workers and max_workers.
	entry, limits section
	nodeConfig    *tree.Node
}

func (l *loader) readNodeTypes() {
	policy := &l.config.Policy
	switch {
	case l.dialect.ListedHosts:
		l.declareLocalType()
	case l.top.has(typesKey):
		l.declareTypes(l.top.section(typesKey))
		l.config.origin.declaresTypes = true
	case l.top.has("head_node") || l.top.has("worker_nodes"):
		l.declareLegacyTypes()
		l.config.origin.declaresTypes = true
	default:
		l.declareTypes(l.defaultTypes())
	}
	l.findHeadType()
	if l.err != nil {
		return
	}
	slices.SortFunc(l.types, func(a, b declaredType) int { return strings.Compare(a.name, b.name) })
	size := 0
	for _, declared := range l.types {
		l.readNodeType(declared)
		size += l.config.Types[len(l.config.Types)-1].size()
		if size > maxRecipeBytes {
			l.failAt(declared.entry.start,
				"with their shared commands, the node types come to more than the limit of %s",
				humanize.IBytes(maxRecipeBytes))
		}
		if l.err != nil {
			return
		}
	}
	if l.dialect.ListedHosts {
		policy.Types[0].Pool = slices.Clone(l.config.Provider.WorkerIPs)
	}
	l.checkTotalMinimum()
	l.checkGoogleNames()
}

func (r *NodeRecipe) size() int {
	const overhead = 16
	size, texts := len(r.NodeConfig), slices.Concat(r.InitializationCommands, r.SetupCommands, r.StartCommands)
	if r.Docker != nil {
		texts = append(append(texts, r.Docker.RunOptions...), r.Docker.Image, r.Docker.ContainerName)
	}
	for _, text := range texts {
		size += len(text) + overhead
	}
	return size
}

// defaultTypes returns the provider's own types. Their lines are in no file, so they are cleared.
func (l *loader) defaultTypes() section {
	types := section{loader: l}
	documents, err := tree.Read([]byte(l.dialect.NodeTypes))
	l.fail(err)
	for _, document := range documents {
		types.node = document.Root
		for i, field := range types.node.Fields {
			types.node.Fields[i].Line = 0
			for j := range field.Value.Fields {
				field.Value.Fields[j].Line = 0
			}
		}
	}
	return types
}

func (l *loader) declareTypes(types section) {
	if len(types.node.Entries()) > maxNodeTypes {
		l.top.refuse(typesKey, "has more than the limit of %d types", maxNodeTypes)
	}
	if l.top.has("min_workers") {
		l.top.warn("min_workers", "has no effect at the top level beside node types: set it on a type")
	}
	base := l.top.section("worker_nodes").node
	if len(base.Entries())*len(types.node.Entries()) > tree.MaxValues {
		l.top.refuse("worker_nodes",
			"comes to more than the limit of %d values, with a copy in every node type", tree.MaxValues)
	} else if len(base.Entries()) > 0 {
		l.top.warn("worker_nodes", "is obsolete: its keys are taken as defaults for the node_config of every type")
	}
	types.each(func(one section, name string) {
		l.checkName(one.line(name), "the name of a node type", name)
		if slices.Contains(typeKeys, name) {
			l.failAt(one.line(name), "%s is indented as if it were a node type: "+
				"indent it below the type that it belongs to", name)
		}
		entry := one.section(name)
		entry.prefix = fmt.Sprintf("node type %q: ", name)
		if entry.node == nil {
			l.failAt(entry.start, "node type %q is empty: give it resources or a node_config, indented below it", name)
		}
		entry.allowLater(typeKeys)
		nodeConfig := tree.Overlay(base, entry.section("node_config").node)
		l.types = append(l.types, declaredType{name: name, entry: entry, limits: entry, nodeConfig: nodeConfig})
	})
}

// declareLegacyTypes makes two types of head_node and worker_nodes, under the names that Ray gives them.
func (l *loader) declareLegacyTypes() {
	const headType, workerType = "ray-legacy-head-node-type", "ray-legacy-worker-node-type"
	fallbacks := l.defaultTypes().node.Entries()
	for i, each := range []struct {
		name, key string
		limits    section
	}{{headType, "head_node", section{loader: l}}, {workerType, "worker_nodes", l.top}} {
		entry := l.top.section(each.key)
		nodeConfig := entry.node.Without("resources")
		if len(entry.node.Entries()) == 0 && len(fallbacks) == 2 {
			entry.node = fallbacks[i].Value
			nodeConfig = entry.node.Get("node_config")
		}
		// The section's other keys are the provider's, even those that a node type also has.
		entry.node = &tree.Node{Kind: tree.Map, Fields: slices.DeleteFunc(slices.Clone(entry.node.Entries()),
			func(field tree.Field) bool { return field.Key != "resources" })}
		l.types = append(l.types, declaredType{
			name: each.name, entry: entry, limits: each.limits, nodeConfig: nodeConfig,
		})
	}
	l.config.Policy.HeadType = headType
	l.warnAt(max(l.top.line("head_node"), l.top.line("worker_nodes")),
		"head_node and worker_nodes are obsolete: tidelog reads them, but today's `ray up` needs available_node_types")
}

func (l *loader) declareLocalType() {
	for _, key := range []string{"head_node", "worker_nodes", typesKey} {
		if len(l.top.section(key).node.Without(table.LocalType).Fields) > 0 {
			l.top.refuse(key, "cannot be used with the local provider, whose hosts are all of one type: remove it")
		}
	}
	l.config.Policy.HeadType = table.LocalType
	if types := l.top.section(typesKey); types.has(table.LocalType) {
		l.declareTypes(types)
		return
	}
	l.types = []declaredType{
		{name: table.LocalType, entry: section{loader: l}, limits: l.top, nodeConfig: &tree.Node{Kind: tree.Map}},
	}
}

func (l *loader) typeNames() []string {
	names := make([]string, len(l.types))
	for i, declared := range l.types {
		names[i] = declared.name
	}
	return names
}

// typeAdvice helps with a name that is not that of a node type.
func (l *loader) typeAdvice(name string) string {
	names := l.typeNames()
	switch guess := Suggest(name, names); {
	case guess != "":
		return fmt.Sprintf("did you mean %q?", guess)
	case len(names) == 0 || len(names) > mostListed:
		return "use a key of " + typesKey
	}
	return "use one of " + strings.Join(names, ", ")
}

func (l *loader) findHeadType() {
	const key = "head_node_type"
	policy := &l.config.Policy
	if policy.HeadType != "" {
		return
	}
	written := l.top.text(key)
	switch name := cmp.Or(written, l.dialect.HeadType); {
	case slices.Contains(l.typeNames(), name):
		policy.HeadType = name
	case written != "":
		l.top.refuse(key, "%s is not a node type: %s", tree.QuoteKey(written), l.typeAdvice(written))
	case l.dialect.Standalone:
	case len(l.types) == 0:
		l.top.refuse(typesKey, "is missing or empty: provider %q needs a type for the head and one for the workers",
			policy.Provider)
	default:
		l.failAt(l.top.line(typesKey), "%s is missing: %s", key, l.typeAdvice(""))
	}
}

func (l *loader) readNodeType(declared declaredType) {
	s := declared.entry
	l.fail(declared.nodeConfig.CheckFinite())
	recipe := l.recipeOf(declared.name, s)
	recipe.NodeConfig, recipe.Resources = declared.nodeConfig.JSON(), readResources(s.section("resources"))

	nodeType := events.NodeType{Name: declared.name, Labels: readLabels(s.section("labels"))}
	nodeType.Resources = l.fillResources(declared, recipe.Resources)
	l.readTypeLimits(declared, &nodeType)
	s.setOnType(&nodeType, "idle_timeout_s")
	s.setOnType(&nodeType, "priority")
	l.readPlacement(declared, &nodeType)
	l.readGoogleMachine(declared, &nodeType, &recipe)

	l.config.Policy.Types = append(l.config.Policy.Types, nodeType)
	l.config.Types = append(l.config.Types, recipe)
}

func readLabels(s section) (labels events.Labels) {
	s.each(func(entry section, key string) {
		if labels == nil {
			labels = events.Labels{}
		}
		s.checkName(entry.line(key), s.prefix+"KEY", key)
		labels[key] = entry.text(key)
		s.warnOfCurlyQuotes(entry.line(key), s.prefix+keyText(key), labels[key])
	})
	return labels
}

// readPlacement copies into the policy the only two parts of node_config that may be logged.
func (l *loader) readPlacement(declared declaredType, nodeType *events.NodeType) {
	node := declared.nodeConfig
	nodeType.InstanceType = cmp.Or(node.Get("InstanceType").Scalar(), node.Get("machineType").Scalar(),
		node.Get("acceleratorType").Scalar(), node.Get("azure_arm_parameters", "vmSize").Scalar())
	if nodeType.InstanceType != "" {
		what := declared.entry.prefix + "the instance type"
		l.checkName(declared.entry.line("node_config"), what, nodeType.InstanceType)
	}
	// Network interfaces name their own subnets, and EC2 refuses another beside them.
	if !l.dialect.EC2 || node.Get("NetworkInterfaces") != nil {
		return
	}
	s := section{loader: l, node: node, prefix: declared.entry.prefix, start: declared.entry.start}
	subnets := s.texts("SubnetIds")
	if subnet := s.text("SubnetId"); len(subnets) == 0 && subnet != "" {
		subnets = []string{subnet}
	}
	seen := map[string]bool{}
	for _, subnet := range subnets {
		l.checkName(s.line("SubnetIds"), s.prefix+"a subnet", subnet)
		if !seen[subnet] {
			nodeType.Subnets, seen[subnet] = append(nodeType.Subnets, subnet), true
		}
	}
}
