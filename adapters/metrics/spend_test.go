package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

// price gives the type gpu a price per hour. The head has none.
func (d *daemon) price(dollars float64, metadataKeys ...string) {
	policy := *d.state.Policy()
	policy.Types = []events.NodeType{{Name: "gpu", Resources: workerResources, PricePerHour: events.AmountOf(dollars)}, {Name: "head"}}
	if len(metadataKeys) > 0 {
		policy.JobMetadataKeys = metadataKeys
	}
	d.step(time.Second, &events.ConfigChanged{Policy: policy})
}

// addWorker adopts one that a job with this metadata fills, or with none an idle one.
func (d *daemon) addWorker(metadata events.Labels) events.NodeID {
	node := d.state.NextNodeID()
	seen, job := granted(node, events.InstanceRunning), fmt.Sprintf("%08x", int(node))
	seen.Instance.Launch = events.UUID{}
	if metadata == nil {
		d.step(0, seen, joined(node), &events.Heartbeat{Node: node, Activity: events.Idle},
			&events.NodeVerdict{Node: node, Reasons: events.KeepMinWorkers})
		return node
	}
	d.step(0, seen, joined(node), &events.Heartbeat{Node: node, InUse: workerResources},
		&events.JobsChanged{Set: []events.Job{{ID: job, Metadata: metadata}}},
		&events.HoldersChanged{Node: node, Holders: []events.Holder{{Kind: events.HolderActor, Job: job, Count: 1, Resources: workerResources}}},
		&events.NodeVerdict{Node: node, Reasons: events.KeepBusy})
	return node
}

func TestSpendByTypeAndTeam(t *testing.T) {
	d := running(t)
	d.price(3)
	d.shows(`tidelog_spend_per_hour{NodeType="gpu"} 0`)
	for _, metadata := range []events.Labels{{"team": "vision"}, {"team": "vision", "user": "ada"}, {"user": "ada"}, nil} {
		d.addWorker(metadata)
	}
	d.shows(
		`tidelog_spend_per_hour{NodeType="gpu"} 12`,
		`tidelog_team_spend_per_hour{team="vision"} 6`,
		`tidelog_team_spend_per_hour{team="(no team)"} 3`,
		`tidelog_team_spend_per_hour{team="(idle)"} 3`,
		`tidelog_unpriced_nodes{NodeType="head"} 1`,
		`tidelog_unpriced_nodes{NodeType="gpu"} 0`,
	)
	if _, scrape := d.get("/metrics"); strings.Contains(scrape, `tidelog_spend_per_hour{NodeType="head"}`) {
		t.Error("a type with no price is shown as free")
	}
	d.price(3, "user")
	d.shows(`tidelog_team_spend_per_hour{team="ada"} 6`, `tidelog_team_spend_per_hour{team="vision"} 0`)
}

func TestTeamsAreBoundedAndKeepTheirSeries(t *testing.T) {
	d := running(t)
	d.price(1)
	long := strings.Repeat("x", longestTeam)
	first := d.addWorker(events.Labels{"team": "first"})
	for _, team := range []string{long + "a", long + "b", "bad\xff", "bad\xfe"} {
		d.addWorker(events.Labels{"team": team})
	}
	for i := range mostTeams - 3 {
		d.addWorker(events.Labels{"team": fmt.Sprint("team", i)})
	}
	for range 5 {
		d.addWorker(events.Labels{"team": "late"})
	}
	d.step(time.Second, &events.Terminated{Node: first})
	d.shows(`tidelog_team_spend_per_hour{team="(other)"} 5`, `tidelog_team_spend_per_hour{team="first"} 0`,
		`tidelog_team_spend_per_hour{team="`+long+`"} 2`, `tidelog_team_spend_per_hour{team="bad`+"\ufffd"+`"} 2`)
	d.step(teamMemory / 2)
	d.step(teamMemory / 2)
	d.shows(`tidelog_team_spend_per_hour{team="(other)"} 0`, `tidelog_team_spend_per_hour{team="late"} 5`)
	if _, scrape := d.get("/metrics"); strings.Count(scrape, "\ntidelog_team_spend_per_hour{") != mostTeams+len(notTeams("team")) {
		t.Error(scrape)
	}
}

func TestTheOldestWaitCountsFromTheLastMoveAndLeavesOutRequests(t *testing.T) {
	d := running(t)
	demand := func(kind events.DemandKind, count int) *events.DemandChanged {
		return &events.DemandChanged{Set: []events.Demand{{Kind: kind, Shape: events.Shape{Resources: workerResources}, Count: count}}}
	}
	d.step(time.Second, demand(events.DemandRequest, 4))
	d.step(time.Hour)
	d.elapsed += time.Second
	d.shows("tidelog_oldest_wait_seconds 0")
	d.step(0, demand(events.DemandTasks, 5))
	d.step(time.Minute, demand(events.DemandTasks, 9))
	d.elapsed += 5 * time.Second
	d.shows("tidelog_oldest_wait_seconds 65")
	d.step(0, demand(events.DemandTasks, 8))
	d.step(2 * time.Second)
	d.shows("tidelog_oldest_wait_seconds 2")
}
