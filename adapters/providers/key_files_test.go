package providers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

var noUpdaters = strings.Replace(onEC2, "type: aws", "type: aws, disable_node_updaters: true", 1)

// afterChange reports whether a worker that ran under one policy is outdated under the next, and what the timeline says.
func afterChange(before, after events.Policy) (outdated bool, told string) {
	state := aggregate.New()
	state.Begin(events.Header{PolicyVersion: commands.PolicyVersion, Seq: 1, Time: 1})
	state.Apply(&events.ConfigChanged{Policy: before})
	state.Apply(&events.Launch{ID: events.UUID{1}, Type: "cpu", Count: 1, First: 1})
	change := &events.ConfigChanged{Policy: after}
	told, _ = projections.Narrate(state, change)
	state.Apply(change)
	return !state.Node(1).Outdated.IsZero(), told
}

func TestAKeyFileThatCannotBeReadOutdatesNoWorker(t *testing.T) {
	h := newHead(t)
	run := func(old, edited string) events.Policy {
		return h.run(strings.Replace(noUpdaters, old, edited, 1), t.TempDir())
	}
	key := filepath.Join(h.home, "key.pem")
	withKey, mistyped, firstRelease := run("", ""), run("key.pem", "kye.pem"), run("", "")
	for i, t := range firstRelease.Types {
		firstRelease.Types[i] = events.NodeType{Name: t.Name, LaunchHash: t.LaunchHash}
	}
	check(t, os.WriteFile(key, []byte("another"), 0o600))
	anotherKey := run("", "")
	check(t, os.Remove(key))
	without, newImage := run("", ""), run("ami-1", "ami-2")
	for name, each := range map[string]struct {
		before, after events.Policy
		outdated      bool
	}{
		"the key goes":              {withKey, without, false},
		"the key comes back":        {without, withKey, false},
		"its path is mistyped":      {withKey, mistyped, false},
		"it is gone at the upgrade": {firstRelease, without, false},
		"it goes with a new image":  {withKey, newImage, true},
		"a new image with no key":   {without, newImage, true},
		"another key":               {withKey, anotherKey, true},
	} {
		outdated, told := afterChange(each.before, each.after)
		if outdated != each.outdated || strings.Contains(told, "cpu node_config") != each.outdated {
			t.Errorf("%s: outdated is %t, after %q", name, outdated, told)
		}
	}
	policy, _, err := h.preview(noUpdaters, without, "")
	if got, want := decisive(policy, without), decisive(without, without); err != nil || got != want {
		t.Errorf("away from the head: %v\n got %s\nwant %s", err, got, want)
	}
}

func TestAnEditOfTheProviderSectionIsNamed(t *testing.T) {
	h := newHead(t)
	for edit, want := range map[string]string{
		"cache_stopped_nodes: false":    "config changed: cache_stopped_nodes true to false",
		"availability_zone: us-west-2a": "config changed: the provider section or another part of the recipe",
	} {
		edited := strings.Replace(onEC2, "type: aws", "type: aws, "+edit, 1)
		if _, told := afterChange(h.run(onEC2, h.dataDir), h.run(edited, h.dataDir)); told != want {
			t.Errorf("%s gives %q", edit, told)
		}
	}
}
