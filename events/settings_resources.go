package events

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

func (p *Policy) setMaxResources(v value) error {
	if v.node == nil {
		p.MaxResources = nil
		return nil
	}
	amounts, err := p.readAmounts(v, "{GPU: 64}")
	if err != nil {
		return err
	}
	p.MaxResources = nil
	for name, amount := range amounts {
		if math.IsInf(amount, 1) {
			continue
		}
		if p.MaxResources == nil {
			p.MaxResources = map[string]Amount{}
		}
		p.MaxResources[name] = AmountOf(amount)
	}
	return nil
}

// setMaxResource changes one entry, and keeps the others.
func (p *Policy) setMaxResource(name, text string) error {
	if IsUnset(text) {
		text = ".inf"
	}
	pair := []*yaml.Node{{Kind: yaml.ScalarNode, Value: name}, {Kind: yaml.ScalarNode, Value: text}}
	others := maps.Clone(p.MaxResources)
	err := p.setMaxResources(value{node: &yaml.Node{Kind: yaml.MappingNode, Content: pair}})
	if err != nil {
		return fmt.Errorf("%s: %w", resourcesKey, err)
	}
	delete(others, name)
	if len(others) > 0 {
		maps.Copy(others, p.MaxResources)
		p.MaxResources = others
	}
	return nil
}

func (p *Policy) setHeadroom(v value) error {
	const mostShapes = 32
	entries, err := v.entries(mostShapes)
	if err != nil {
		return err
	}
	var all []Headroom
	for _, entry := range entries {
		headroom, err := p.readHeadroom(entry)
		sameShape := func(earlier Headroom) bool { return slices.Equal(earlier.Resources, headroom.Resources) }
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(all, sameShape):
			return entry.errorf("an earlier entry has the shape %s too: add up their counts", headroom.Resources)
		case headroom.Count > 0:
			all = append(all, headroom)
		}
	}
	p.Headroom = all
	return nil
}

func (p *Policy) readHeadroom(entry value) (Headroom, error) {
	const example, mostCopies = "{resources: {GPU: 1}, count: 2}", 10_000
	record, err := entry.record(example, "resources", "count")
	if err != nil {
		return Headroom{}, err
	}
	shape, count := record["resources"], record["count"]
	if shape.node == nil {
		return Headroom{}, entry.errorf("resources is missing: write %s", example)
	}
	amounts, err := p.readAmounts(shape, "{GPU: 1}")
	if err != nil {
		return Headroom{}, err
	}
	headroom := Headroom{Resources: ResourcesOf(amounts), Count: 1}
	if count.node != nil {
		err = whole(&headroom.Count, 0)(count.flow())
	}
	switch {
	case err != nil:
		return Headroom{}, count.errorf("%w", err)
	case headroom.Count > mostCopies:
		return Headroom{}, count.errorf("it is above the limit of %d", mostCopies)
	case len(headroom.Resources) == 0:
		return Headroom{}, shape.errorf("it asks for nothing: give the needs of one task, such as {GPU: 1}")
	}
	return headroom, nil
}

func (p *Policy) readAmounts(v value, example string) (map[string]float64, error) {
	const longestName = 255
	fields, err := v.fields(example)
	amounts := map[string]float64{}
	for _, each := range fields {
		name := each.key
		if strings.TrimSpace(name) == "" || len(name) > longestName || strings.ContainsFunc(name, unicode.IsControl) {
			return nil, each.errorf("%.40q cannot be the name of a resource", name)
		}
		if meant := p.resourceMeant(name); meant != name {
			return nil, each.errorf("no node type has a resource %q: did you mean %q?", name, meant)
		}
		amounts[name], err = readAmount(name, each.flow())
		if err != nil {
			return nil, each.errorf("%s: %w", word(name), unitError(name, each.flow(), err))
		}
	}
	return amounts, err
}

// resourceMeant gives Ray's name for "gpu", "CPUs" or "nvidia.com/gpu", unless a node type has such a resource.
func (p *Policy) resourceMeant(name string) string {
	if slices.ContainsFunc(p.Types, func(t NodeType) bool { return t.Resources.Get(name) > 0 }) {
		return name
	}
	bare := strings.TrimRight(strings.TrimPrefix(name[strings.LastIndexByte(name, '/')+1:], "num_"), "sS")
	for _, known := range []string{CPU, GPU, "TPU", Memory, ObjectStoreMemory} {
		if strings.EqualFold(bare, known) {
			return known
		}
	}
	return name
}

func countsBytes(resource string) bool { return resource == Memory || resource == ObjectStoreMemory }

func readAmount(resource, text string) (float64, error) {
	amount, err := unboundedNumber(text, 0)
	// "1,5G" could be one and a half or fifteen.
	if err != nil && countsBytes(resource) && !strings.Contains(text, ",") {
		bytes, err := humanize.ParseBytes(text)
		if err != nil {
			return 0, fmt.Errorf("%.40q is not a size: write bytes, or a form such as 64GiB", text)
		}
		return float64(bytes), nil
	}
	if amount > 0 && AmountOf(amount) == 0 {
		return 0, fmt.Errorf("%.40s is below 0.0001, the smallest amount that Ray counts", text)
	}
	return amount, err
}
