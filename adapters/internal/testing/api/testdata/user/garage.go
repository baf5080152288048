// Package user uses tidelog from another module, in the ways that the manual shows.
package user

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// garage is a provider of one's own, with room for a few desktops.
type garage struct {
	mu       sync.Mutex
	room     int
	machines []events.Instance
	tags     map[string]map[string]string
}

var _ dispatch.Provider = (*garage)(nil)

func (g *garage) List(context.Context) ([]events.Instance, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.machines), nil
}

func (g *garage) Launch(_ context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if request.Type != "desktop" {
		return nil, &events.Problem{Class: events.ProblemConfig, Message: "the garage has only desktops"}
	}
	var granted []events.Instance
	for _, machine := range g.machines {
		if machine.Launch == request.ID {
			granted = append(granted, machine)
		}
	}
	for ; len(granted) < request.Count && g.room > 0; g.room-- {
		machine := events.Instance{
			ID: fmt.Sprint("desktop-", len(g.machines)), Type: request.Type, Launch: request.ID,
			Role: events.RoleWorker, State: events.InstanceRunning,
		}
		g.machines, granted = append(g.machines, machine), append(granted, machine)
	}
	if len(granted) == 0 {
		return nil, &events.Problem{Class: events.ProblemCapacity, Message: "the garage is full"}
	}
	return granted, nil
}

func (g *garage) Terminate(_ context.Context, ids []string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, machine := range g.machines {
		if slices.Contains(ids, machine.ID) && machine.State != events.InstanceGone {
			g.machines[i].State = events.InstanceGone
			g.room++
		}
	}
	return nil
}

func (g *garage) Tags(_ context.Context, id string) (map[string]string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.tags[id]), nil
}

func (g *garage) SetTags(_ context.Context, id string, tags map[string]string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tags[id] == nil {
		g.tags[id] = map[string]string{}
	}
	maps.Copy(g.tags[id], tags)
	return nil
}

func newGarage(room int) *garage { return &garage{room: room, tags: map[string]map[string]string{}} }

// The classes from which a provider picks.
var _ = []events.ProblemClass{
	events.ProblemUnknown, events.ProblemThrottled, events.ProblemCapacity,
	events.ProblemQuota, events.ProblemDenied, events.ProblemConfig,
}
