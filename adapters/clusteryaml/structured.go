package clusteryaml

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/events"
)

// setStructured passes a list or a mapping on to the policy's setting of the same name.
func (s section) setStructured(key string) {
	node := s.node.Get(key)
	if node.Kind == tree.Null && node.Text == "" {
		s.refuse(key, "has no value: give it one or remove it")
		return
	}
	text := node.Text
	if !events.IsUnset(text) {
		text = string(s.asWritten(node, key).JSON())
	}
	err := s.config.Policy.Set(key, text)
	if err != nil {
		s.failAt(s.lineOf(err, key), "%s%v", s.prefix, err)
	}
}

// lineOf finds the place of an error about the settings. Its path begins below the given keys.
func (s section) lineOf(err error, keys ...string) int {
	if placed, ok := errors.AsType[*events.SettingError](err); ok {
		keys = slices.Concat(keys, placed.Path)
	}
	return max(follow(s.node, keys), s.start)
}

// asWritten turns scalars into text, so that 19:00 stays a time where YAML 1.1 makes it the number 1140.
func (l *loader) asWritten(node *tree.Node, key string) *tree.Node {
	copied := &tree.Node{Kind: node.Kind}
	for _, item := range node.Items {
		copied.Items = append(copied.Items, l.asWritten(item, key))
	}
	for _, field := range node.Fields {
		copied.Fields = append(copied.Fields, tree.Field{Key: field.Key, Value: l.asWritten(field.Value, field.Key)})
	}
	switch {
	case node.Kind == tree.List || node.Kind == tree.Map:
		return copied
	case key == "from" || key == "to":
		return tree.Text(l.timeOfDay(node))
	case node.Kind == tree.Int && strings.Contains(node.Text, "_"):
		return tree.Text(node.Literal)
	}
	return tree.Text(node.Text)
}

// timeOfDay undoes what `ray up` does to an unquoted time from 1:00 on, which reaches the head as a number of minutes.
func (l *loader) timeOfDay(node *tree.Node) string {
	minutes, err := strconv.Atoi(node.Text)
	if err != nil || node.Kind != tree.Int || minutes < 60 || !l.checkedByRay() {
		return node.Text
	}
	return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60)
}

// followScheduledLimit lets the types that take their max_workers from the cluster's follow it when a schedule raises
// it. At other times the cluster's lower limit holds them down.
func (l *loader) followScheduledLimit() {
	policy, highest := &l.config.Policy, l.highestLimit()
	for i := range policy.Types {
		t := &policy.Types[i]
		inherits := !l.types[i].limits.has("max_workers") && t.MaxWorkers == policy.MaxWorkers
		if inherits && t.Name != policy.HeadType && !l.dialect.ListedHosts {
			t.MaxWorkers = highest
		}
	}
}

// highestLimit is the most that the cluster's max_workers is at any time of the week.
func (l *loader) highestLimit() int {
	policy := &l.config.Policy
	highest := policy.MaxWorkers
	for i := range policy.Schedules {
		highest = max(highest, policy.During([]int{i}).MaxWorkers)
	}
	return highest
}

func (l *loader) reviewSettings(s section) {
	around := events.Surroundings{LooksUp: l.dialect.EC2}
	if l.dialect.ListedHosts && l.config.Provider.CoordinatorAddress == "" {
		around.Limits = l.checkAgainstHosts
	}
	doubts, fault := l.config.Policy.Review(around)
	if fault != nil {
		l.failAt(s.lineOf(fault), "%s%v", s.prefix, fault)
	}
	for _, doubt := range doubts {
		l.warnAt(s.lineOf(doubt), "%s%v", s.prefix, doubt)
	}
}

func (l *loader) checkAgainstHosts(scheduled *events.Policy) error {
	hosts := len(l.config.Provider.WorkerIPs)
	if limit := max(scheduled.MaxWorkers, scheduled.Types[0].MaxWorkers); limit > hosts {
		return fmt.Errorf("max_workers %d is above the %d host(s) in provider.worker_ips: lower it", limit, hosts)
	}
	return nil
}
