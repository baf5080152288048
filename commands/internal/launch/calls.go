package launch

import (
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/planner"
	"github.com/tidelog/tidelog/events"
)

// call asks for the first count hosts of some cohorts, and for more without a purpose if they run out.
func (l *launcher) call(t *health.Type, cohorts []planner.Cohort, count int) {
	cohorts = slices.Clone(cohorts)
	largest := max(1, l.Fleet.Policy.MaxLaunchBatch/t.Size()) * t.Size()
	for count > 0 {
		command := &events.Launch{
			ID:   events.CommandID(l.Fleet.State.Epoch(), l.Fleet.Now.Seq, l.Position+len(l.Commands)),
			Type: t.Name, First: l.next, Count: min(count, largest), Subnet: l.subnet(t),
		}
		if len(cohorts) > 0 {
			command.Hosts, command.Replaces = cohorts[0].Hosts, cohorts[0].Replaces
		}
		if alike, whole := l.alike(t, cohorts); alike > 0 {
			command.Count = min(command.Count, alike)
			command.Whole = whole && command.Count > 1
		}
		command.Purposes, cohorts = l.purposes(cohorts, command.Count)
		l.Commands = append(l.Commands, command)
		l.next, count = l.next+events.NodeID(command.Count), count-command.Count
	}
}

// alike returns how many of the next hosts may share a call, or 0 if all may, and whether they are needed whole.
// A probe, a unit's successors, and a group that needs several nodes get calls of their own.
func (l *launcher) alike(t *health.Type, cohorts []planner.Cohort) (hosts int, whole bool) {
	forAnother := func(c planner.Cohort) bool { return !slices.Equal(c.Replaces, cohorts[0].Replaces) }
	if end := slices.IndexFunc(cohorts, forAnother); end > 0 {
		return hostsIn(cohorts[:end]), false
	}
	if t.Size() > 1 || l.Room.Short(l.Fleet.TypeIndex(t.Name)) > 0 {
		return 0, false
	}
	for at := 0; at < len(cohorts); {
		group, end := l.groupOf(cohorts[at]), at+1
		for group != nil && end < len(cohorts) && l.groupOf(cohorts[end]) == group && !cohorts[end].Probe {
			end++
		}
		size := hostsIn(cohorts[at:end])
		whole = group != nil && size > 1 && l.asksWhole(t, group)
		switch apart := whole || cohorts[at].Probe; {
		case apart && at == 0:
			return size, whole
		case apart:
			return hosts, false
		}
		at, hosts = end, hosts+size
	}
	return 0, false
}

// largestPurposes bounds the bytes of one launch's purposes, each of which repeats the keys of its demands.
const largestPurposes = 16 << 20

// purposes describes the next count nodes, and returns the cohorts that are left.
// Nodes beyond largestPurposes are put down to the last purpose that fits.
func (l *launcher) purposes(cohorts []planner.Cohort, count int) ([]events.Purpose, []planner.Cohort) {
	const shareSize = 32
	var purposes []events.Purpose
	for size := 0; count > 0 && len(cohorts) > 0; {
		purpose := events.Purpose{Nodes: min(count, cohorts[0].Nodes)}
		for _, load := range cohorts[0].Loads {
			share := l.Queue.Works[load.Work].Share(load.Count)
			purpose.Shares = append(purpose.Shares, share)
			size += shareSize + len(share.Demand)
		}
		if size > largestPurposes && len(purposes) > 0 {
			purposes[len(purposes)-1].Nodes += purpose.Nodes
		} else {
			purposes = append(purposes, purpose)
		}
		count -= purpose.Nodes
		cohorts[0].Nodes -= purpose.Nodes
		if cohorts[0].Nodes == 0 {
			cohorts = cohorts[1:]
		}
	}
	return purposes, cohorts
}

// subnet returns the first that has not refused in this round. Those in which nodes have failed come last, and
// take turns.
func (l *launcher) subnet(t *health.Type) string {
	now, best := l.Fleet.Now, aggregate.SubnetTrouble{}
	inRound := t.Known.InRound(now)
	for _, subnet := range t.Subnets {
		switch trouble := t.Known.Trouble(subnet); {
		case inRound && trouble.Refused:
		case !trouble.Shunned(now):
			return subnet
		case best.Subnet == "" || trouble.Wasted.Seq < best.Wasted.Seq:
			best = trouble
		}
	}
	if best.Subnet == "" && len(t.Subnets) > 0 {
		// Those that had yet to be tried have left the config.
		return t.Subnets[0]
	}
	return best.Subnet
}

// narrowed returns how many hosts a type may ask for while its calls are being halved. It makes one call at a time,
// as each answer tells the size of the next.
func (l *launcher) narrowed(t *health.Type, cohorts []planner.Cohort) int {
	ofType := func(launch *aggregate.Launch) bool { return launch.Command.Type == t.Name }
	if slices.ContainsFunc(l.Fleet.State.Launches(), ofType) {
		return 0
	}
	narrowing := t.Known.Narrowing
	switch alike, whole := l.alike(t, cohorts); {
	case whole && !narrowing.PerCall:
		// A part of the group would only use up the quota.
		return alike
	case alike > 0:
		return min(alike, narrowing.Most)
	}
	return max(narrowing.Most, t.Size())
}
