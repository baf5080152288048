package ray

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

// A leftover is an actor or a group of an ended job.
type leftover struct {
	holder events.Holder
	actor  *raypb.Actor
	group  *raypb.Group
	// maker identifies its creator, as in row.
	maker string
	// calls is the number of an actor's calls in Ray's task table.
	calls int
	// spared says why it must stay, as a predicate for its name, or is "".
	spared string
}

// census is one reading of Ray's tables, with no row left out.
type census struct {
	jobs   *jobs
	actors []*raypb.Actor
	groups []*raypb.Group
	whose  *attribution
}

// EndLeftovers ends the actors and groups of an ended job that nobody has used within unused.
func (c *Client) EndLeftovers(
	ctx context.Context, job string, unused time.Duration,
) (ended []events.Holder, inUse string, err error) {
	view, err := c.inCharge(ctx)
	if err != nil {
		return nil, "", err
	}
	tables, err := c.takeCensus(ctx, view, job)
	if err != nil {
		return nil, "", err
	}
	leftovers := tables.leftoversOf(job)
	if len(leftovers) == 0 {
		return nil, "", nil
	}
	if err := c.spareUsed(ctx, view, tables, leftovers, unused); err != nil {
		return nil, "", err
	}
	spareRelatives(leftovers)
	counts := alike{}
	for _, each := range leftovers {
		if each.spared != "" {
			continue
		}
		err = each.end(ctx, view.head)
		if err != nil {
			break
		}
		counts.add(each.holder, each.holder.Count)
	}
	return slices.SortedFunc(maps.Values(counts), compareHolders), describeSpared(leftovers), err
}

func (c *Client) takeCensus(ctx context.Context, view *snapshot, job string) (*census, error) {
	h := view.head
	actors, err := readLivingActors(ctx, h)
	if err != nil {
		return nil, err
	}
	if err := placeStarting(ctx, h, actors); err != nil {
		return nil, err
	}
	var groups raypb.GroupsReply
	if err := h.call(ctx, raypb.GetGroups, &raypb.GroupsRequest{}, &groups); err != nil {
		return nil, err
	}
	tasks, _, err := c.readTasks(ctx, view)
	if err != nil {
		return nil, err
	}
	// The jobs come last, so that they include those of all rows.
	jobs, err := c.jobs.read(ctx, h)
	if err != nil {
		return nil, err
	}
	tables := &census{jobs: jobs, actors: actors}
	var rows []*row
	for _, actor := range actors {
		rows = append(rows, new(actorRow(actor)))
	}
	for _, group := range groups.Groups {
		if group.State != raypb.GroupRemoved && len(group.Bundles) > 0 {
			tables.groups, rows = append(tables.groups, group), append(rows, new(wholeGroupRow(group)))
		}
	}
	for i := range tasks {
		rows = append(rows, &tasks[i])
	}
	submissions, err := readSubmissionOf(ctx, h, jobs.byID[job], rows)
	tables.whose = attribute(slices.Values(rows), jobs, submissions)
	return tables, err
}

// placeStarting fills in the process of each actor whose constructor is running. Only the GCS's memory has that, not
// its storage.
func placeStarting(ctx context.Context, h *head, actors []*raypb.Actor) error {
	var reply raypb.ActorsReply
	err := h.call(ctx, raypb.GetActors, &raypb.ActorsRequest{Filter: inState(raypb.ActorPending)}, &reply)
	processes := map[string]*raypb.Actor_Address{}
	for _, actor := range reply.Actors {
		processes[string(actor.Id)] = actor.Process
	}
	for _, actor := range actors {
		actor.Process = cmp.Or(processes[string(actor.Id)], actor.Process)
	}
	return err
}

// wholeGroupRow has all of a group's bundles, wherever they are.
func wholeGroupRow(group *raypb.Group) (whole row) {
	var parts []events.Resources
	for _, part := range groupRows(group) {
		part.Count += whole.Count
		whole, parts = part, append(parts, part.Resources)
	}
	whole.Resources = sum(parts)
	return whole
}

func (t *census) leftoversOf(job string) (found []*leftover) {
	add := func(r row, each *leftover) {
		each.holder, each.maker = t.whose.holder(&r), r.maker
		if each.holder.Job == job && each.holder.Leftover() && !r.supervises {
			found = append(found, each)
		}
	}
	for _, actor := range t.actors {
		each := &leftover{actor: actor}
		if isRaysOwn(actor) {
			each.spared = "is Ray's own"
		}
		add(actorRow(actor), each)
	}
	for _, group := range t.groups {
		add(wholeGroupRow(group), &leftover{group: group})
	}
	// The table's order is arbitrary, and the description must not be.
	slices.SortFunc(found, func(a, b *leftover) int { return compareHolders(a.holder, b.holder) })
	return found
}

// isRaysOwn recognises the actors that Ray's libraries share between jobs, such as Data's _StatsActor, by where their
// class is defined. A queue is the one such class that users make for themselves.
func isRaysOwn(actor *raypb.Actor) bool {
	module := actor.GetCode().GetPython().GetModule()
	return (bytes.HasPrefix(module, []byte("ray.")) && string(module) != "ray.util.queue") ||
		bytes.HasPrefix(actor.Namespace, []byte("_ray_internal"))
}

// spareRelatives spares the creator, the group and the children of whatever is spared. An actor dies with its creator
// and with its group, and one that is in use may call what it has made.
func spareRelatives(leftovers []*leftover) {
	byID, relatives := map[string]*leftover{}, map[*leftover][]*leftover{}
	for _, each := range leftovers {
		if each.actor != nil {
			byID[string(each.actor.Id)], byID[string(each.actor.GetProcess().GetWorkerId())] = each, each
		} else {
			byID[each.holder.ID] = each
		}
	}
	delete(byID, "")
	var spared []*leftover
	for _, each := range leftovers {
		for _, other := range []*leftover{byID[each.maker], byID[groupIn(each.actor.GetNeeds())]} {
			if other != nil {
				relatives[each], relatives[other] = append(relatives[each], other), append(relatives[other], each)
			}
		}
		if each.spared != "" {
			spared = append(spared, each)
		}
	}
	for i := 0; i < len(spared); i++ {
		for _, other := range relatives[spared[i]] {
			if other.spared == "" {
				other.spared, spared = "goes with "+spared[i].name(), append(spared, other)
			}
		}
	}
}

func (l *leftover) end(ctx context.Context, h *head) (err error) {
	// An id of any other length would abort the GCS.
	switch {
	case len(l.actor.GetId()) == raypb.ActorIDSize:
		request := &raypb.KillRequest{ActorId: l.actor.Id, Force: true, ForGood: true}
		err = h.call(ctx, raypb.KillActor, request, &raypb.Acknowledgement{})
	case len(l.group.GetId()) == raypb.GroupIDSize:
		err = h.call(ctx, raypb.RemoveGroup, &raypb.RemoveGroupRequest{Id: l.group.Id}, &raypb.Acknowledgement{})
	default:
		err = fmt.Errorf("the id of %s has an unknown form", l.name())
	}
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

func (l *leftover) name() string {
	switch {
	case l.group != nil:
		return "placement group " + l.holder.Name
	case l.holder.Name != "":
		return "actor " + l.holder.Name
	default:
		return "actor " + l.holder.Class + " " + hex.EncodeToString(l.actor.Id)
	}
}

func describeSpared(leftovers []*leftover) (text string) {
	const mostNamed = 3
	spared := slices.DeleteFunc(slices.Clone(leftovers), func(each *leftover) bool { return each.spared == "" })
	for i, each := range spared {
		if i > 0 {
			text += "; "
		}
		if i == mostNamed {
			return text + fmt.Sprintf("and %d more", len(spared)-i)
		}
		text += each.name() + " " + each.spared
	}
	return text
}
