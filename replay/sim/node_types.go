package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// A difference is how a type's nodes differ from its config. An amount of 0, or a label of "", is one that they lack.
type difference struct {
	Resources map[string]float64 `json:"resources"`
	Labels    events.Labels      `json:"labels"`
}

// from returns what the nodes of a type show.
func (d difference) from(t *events.NodeType) (events.Resources, events.Labels) {
	resources, labels := t.Resources, maps.Clone(t.Labels)
	for name, value := range d.Resources {
		resources = resources.With(name, events.AmountOf(value))
	}
	if labels == nil && len(d.Labels) > 0 {
		labels = events.Labels{}
	}
	for key, value := range d.Labels {
		labels[key] = value
		if value == "" {
			delete(labels, key)
		}
	}
	return resources, labels
}

// typeKeys says where each key of a node type is stored. Any other key is a setting, such as max_workers.
func typeKeys(nodeType *events.NodeType, kind *machineKind, shows *difference) map[string]any {
	return map[string]any{
		"resources": &nodeType.Resources, "labels": &nodeType.Labels, "shows": shows,
		"boot": (*span)(&kind.boot), "setup": (*span)(&kind.setup), "running": &kind.running,
		"hosts": &nodeType.Hosts, "slice": &nodeType.Slice, "subnets": &nodeType.Subnets,
		"stock": &kind.stock, "ignores_whole": &kind.ignoresWhole, "is_quota": &kind.isQuota,
		"largest_call": &kind.largestCall, "stopped": &kind.stopped, "protected": &kind.protected,
		"cloud_price": &kind.price, "spot": &kind.spot,
	}
}

func (s *Scenario) parseType(name string, data []byte) error {
	var keys map[string]json.RawMessage
	if err := decode(data, &keys); err != nil {
		return err
	}
	s.policy.Types = append(s.policy.Types, events.NodeType{Name: name, MaxWorkers: mostNodes})
	kind, nodeType := machineKind{boot: 30 * time.Second, setup: 20 * time.Second}, s.policy.Type(name)
	var shows difference
	own := typeKeys(nodeType, &kind, &shows)
	settings := map[string]scalar{}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if own[key] == nil {
			settings["node_types."+name+"."+key] = scalar(textOf(keys[key]))
		} else if err := decode(keys[key], own[key]); err != nil {
			return placed(fmt.Errorf("%s: %w", key, err), key)
		}
	}
	kind.resources, kind.labels = shows.from(nodeType)
	if err := kind.check(max(1, nodeType.Hosts)); err != nil {
		return err
	}
	if nodeType.Slice && kind.price != nil {
		return placed(errors.New("cloud_price: no price is looked up for a slice: write price_per_hour"), "cloud_price")
	}
	s.kinds[name] = kind
	if err := apply(&s.policy, settings); err != nil {
		return fmt.Errorf("%w; a type also takes %s", err, strings.Join(slices.Sorted(maps.Keys(own)), ", "))
	}
	return nil
}

func (k machineKind) check(hosts int) error {
	switch {
	case len(k.resources) == 0 || k.running < 0 || k.running > mostNodes || hosts > mostNodes:
		return fmt.Errorf("give it resources, and no more than %d nodes", mostNodes)
	case k.running%hosts != 0:
		return placed(fmt.Errorf("running: %d nodes are not whole replicas of %d hosts", k.running, hosts), "running")
	case k.stock != nil && *k.stock < k.running:
		return placed(fmt.Errorf("stock: write %d or more, as the running nodes count too", k.running), "stock")
	case k.stock == nil && k.ignoresWhole:
		return placed(errors.New("ignores_whole says how a stock runs out, so it needs a stock"), "ignores_whole")
	case k.stock == nil && k.isQuota:
		return placed(errors.New("is_quota says how a stock runs out, so it needs a stock"), "is_quota")
	case k.stopped < 0 || k.stopped > mostNodes:
		return placed(fmt.Errorf("stopped: write 0 to %d", mostNodes), "stopped")
	case k.protected < 0 || k.protected > k.stopped:
		return placed(fmt.Errorf("protected counts among the stopped ones, so write 0 to %d", k.stopped), "protected")
	case k.price != nil && *k.price < 0:
		return placed(errors.New("cloud_price cannot be negative"), "cloud_price")
	case k.price == nil && k.spot:
		return placed(errors.New("spot names the market of a cloud_price, so it needs one"), "spot")
	case k.largestCall < 0:
		return placed(errors.New("largest_call cannot be negative"), "largest_call")
	}
	return nil
}
