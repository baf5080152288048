package metrics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

const (
	// Any job can name a team, so only mostTeams have a series of their own, and the rest are otherTeams.
	mostTeams  = 50
	otherTeams = "(other)"
	// teamMemory is how long a team that spends nothing keeps its series.
	teamMemory = time.Hour
	// longestTeam is in characters.
	longestTeam = 64
)

// notTeams are the series that are always there, and take no team's place.
func notTeams(key string) []string {
	return []string{"(idle)", "(unattributed)", "(no " + key + ")", otherTeams}
}

// teamKey is the key of a job's metadata that names its team.
func teamKey(policy *events.Policy) string {
	if len(policy.JobMetadataKeys) == 0 || slices.Contains(policy.JobMetadataKeys, "team") {
		return "team"
	}
	return policy.JobMetadataKeys[0]
}

func (c *census) addSpend(state *aggregate.State, teams roster) {
	key := teamKey(state.Policy())
	rates := projections.RatesOf(state, key)
	for name, rate := range rates.ByType {
		count := c.ofType(name)
		count.spend, count.priced = count.spend+rate, true
	}
	for name, nodes := range rates.Unpriced {
		c.ofType(name).unpriced += nodes
	}
	c.teams = teams.bound(rates.ByGroup, notTeams(key), c.at)
}

// A roster has the teams with a series of their own, and when each last spent. They keep their place while they spend,
// so that many new teams cannot make series come and go.
type roster map[string]time.Time

func (r roster) bound(rates map[string]float64, fixed []string, now time.Time) map[string]float64 {
	maps.DeleteFunc(r, func(_ string, spent time.Time) bool { return now.Sub(spent) > teamMemory })
	bounded := map[string]float64{}
	for _, team := range slices.AppendSeq(slices.Clone(fixed), maps.Keys(r)) {
		bounded[team] = 0
	}
	dearestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(rates[b], rates[a]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(rates), dearestFirst) {
		letters := []rune(name)
		team := string(letters[:min(len(letters), longestTeam)])
		_, listed := r[team]
		switch {
		case slices.Contains(fixed, team):
		case listed || len(r) < mostTeams:
			r[team] = now
		default:
			team = otherTeams
		}
		bounded[team] += rates[name]
	}
	return bounded
}

func (c *census) collectSpend(out gauges) {
	spend := out.named("tidelog_spend_per_hour", "What the nodes of a type with a price cost an hour.", "NodeType")
	unpriced := out.named("tidelog_unpriced_nodes", "Nodes on the bill that the spend leaves out.", "NodeType")
	for name, count := range c.types {
		if count.priced {
			spend(count.spend, name)
		}
		unpriced(float64(count.unpriced), name)
	}
	byTeam := out.named("tidelog_team_spend_per_hour", "The same spend, by the team whose jobs hold the nodes.", "team")
	for team, rate := range c.teams {
		byTeam(rate, team)
	}
}
