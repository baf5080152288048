package projections

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// Group is the spend of one job, application, type, day or value of a metadata key.
// A key in brackets, such as "(idle)", is for time that belongs to none.
type Group struct {
	Key string `json:"key"`
	Spend
}

// ErrBadGrouping is wrapped when an audit is to be grouped by something that the log does not have.
var ErrBadGrouping = errors.New("--by")

// builtInGroupings are those that are not a key of the jobs' metadata.
var builtInGroupings = []string{"job", "app", "type", "day"}

// ofMetadata may precede any key of the jobs' metadata. It is needed for a key that is also a built-in grouping.
const ofMetadata = "metadata."

func groupsOf(ledger money.Ledger, by string, policy *events.Policy) ([]Group, error) {
	if err := checkGrouping(ledger, by, policy); err != nil {
		return nil, err
	}
	sums, keyOf := money.Sums[string]{}, grouping(ledger, by)
	for _, account := range ledger.Nodes {
		if by == "day" {
			ledger.ByDay(account, sums)
			continue
		}
		for user, charge := range ledger.ByUser(account) {
			sums.Add(keyOf(account.Type, user), charge)
		}
	}
	groups := []Group{}
	for key, sum := range sums {
		if spend := sum.Spend(); spend.Hours > 0 {
			groups = append(groups, Group{Key: key, Spend: spend})
		}
	}
	slices.SortFunc(groups, func(a, b Group) int {
		if by == "day" {
			return strings.Compare(a.Key, b.Key)
		}
		return cmp.Or(money.Dearest(a.Spend, b.Spend), strings.Compare(a.Key, b.Key))
	})
	return groups, nil
}

// grouping returns a function that gives the group of some node time. It is not for the grouping by day.
func grouping(ledger money.Ledger, by string) func(nodeType string, user money.User) string {
	if by == "type" {
		return func(nodeType string, _ money.User) string { return cmp.Or(nodeType, "(no type)") }
	}
	names := jobNames(ledger)
	return func(_ string, user money.User) string {
		var job events.Job
		if record := ledger.Jobs[user.Job]; record != nil {
			job = record.Job
		}
		return groupOf(user, by, cmp.Or(names[user.Job], user.Job.ID), job.Metadata)
	}
}

func checkGrouping(ledger money.Ledger, by string, policy *events.Policy) error {
	known := slices.Concat(builtInGroupings, policy.JobMetadataKeys)
	key := strings.TrimPrefix(by, ofMetadata)
	if slices.Contains(known, by) || slices.Contains(policy.JobMetadataKeys, key) {
		return nil
	}
	for _, record := range ledger.Jobs {
		if _, logged := record.Job.Metadata[key]; logged {
			return nil
		}
	}
	return fmt.Errorf("%w %q: this log does not have that key of the jobs' metadata: use %s, "+
		"or add it to job_metadata_keys for the jobs to come", ErrBadGrouping, by, strings.Join(known, ", "))
}

func groupOf(user money.User, by, job string, metadata events.Labels) string {
	switch {
	case user.Nobody != "":
		return user.Nobody
	case user.App == events.ServeItself:
		return user.App
	case user.App != "" && by == "app":
		return ownName(user.App)
	case user.App != "":
		return "(serve app " + user.App + ")"
	case by == "job":
		return ownName(job)
	case by == "app":
		return "(no app)"
	}
	key := strings.TrimPrefix(by, ofMetadata)
	return cmp.Or(ownName(metadata[key]), "(no "+key+")")
}

// jobNames gives each job its usual name, with its date where several have that.
func jobNames(ledger money.Ledger) map[money.JobRef]string {
	wholes, counts, names := ledger.Wholes(), map[string]int{}, map[money.JobRef]string{}
	for _, whole := range wholes {
		counts[whole.Name]++
	}
	for _, whole := range wholes {
		for _, ref := range whole.Parts {
			names[ref] = whole.Name
			if counts[whole.Name] > 1 {
				names[ref] += " of " + words.Clock(whole.Seen.Wall())
			}
		}
	}
	return names
}

// ownName quotes a user's name that could be mistaken for one of the rows in brackets.
func ownName(name string) string {
	if strings.HasPrefix(name, "(") {
		return `"` + name + `"`
	}
	return name
}

// Rates are what a cluster costs an hour at one moment.
type Rates struct {
	// ByGroup has the same keys as an audit by the metadata key that was asked for.
	ByType, ByGroup map[string]float64
	// Unpriced counts, by type, the nodes that are on the bill and have no price.
	Unpriced map[string]int
}

// RatesOf returns the rates of a state, with its jobs grouped by a key of their metadata.
func RatesOf(state *aggregate.State, key string) Rates {
	rates := Rates{ByType: map[string]float64{}, ByGroup: map[string]float64{}, Unpriced: map[string]int{}}
	prices := money.PricesOf(state)
	for _, node := range state.Nodes() {
		if money.BilledFrom(node).IsZero() {
			continue
		}
		charge := prices.Charge(node.Type, state.Now().Seq, 0)
		if !charge.Priced {
			rates.Unpriced[node.Type]++
			continue
		}
		rates.ByType[node.Type] += charge.Price.Float()
		for _, stake := range money.Stakes(state, node) {
			job := state.Job(stake.User.Job.ID)
			group := groupOf(stake.User, key, work.JobName(job), job.Metadata)
			rates.ByGroup[group] += stake.Part * charge.Price.Float()
		}
	}
	return rates
}
