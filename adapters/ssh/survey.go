package ssh

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

// surveyInterval lets the updaters of a large launch share one listing.
const surveyInterval = time.Minute

// survey lists the fleet on behalf of its updaters.
type survey struct {
	client *Client
	fleet  Fleet
	// turn guards the fields below. Unlike a mutex, it can be waited for with a context.
	turn  chan struct{}
	head  string
	taken time.Time
}

func newSurvey(client *Client, fleet Fleet) *survey {
	return &survey{client: client, fleet: fleet, turn: make(chan struct{}, 1)}
}

// headIP prefers the last known address to an error: tidelog runs on the head, so the head has not moved.
func (s *survey) headIP(ctx context.Context) (string, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if s.head != "" && time.Since(s.taken) < surveyInterval {
		return s.head, nil
	}
	s.taken = time.Now()
	instances, err := s.fleet.List(ctx)
	if err == nil {
		// A listed host is the same machine however long it goes unused.
		if !s.client.config().Dialect.ListedHosts {
			s.client.pins.prune(instances, time.Now())
		}
		if head := headAddress(s.client.config(), instances); head != "" {
			s.head = head
		}
		err = errors.New("the provider lists no running instance tagged ray-node-type: head")
	}
	if s.head == "" {
		return "", err
	}
	return s.head, nil
}

func headAddress(config *clusteryaml.Config, instances []events.Instance) string {
	for _, instance := range instances {
		if instance.Role != events.RoleHead || instance.State != events.InstanceRunning {
			continue
		}
		// Debian resolves a machine's own name to 127.0.1.1, so workers do better with the name.
		if config.Dialect.ListedHosts && (instance.IP == "" || net.ParseIP(instance.IP).IsLoopback()) {
			return instance.ID
		}
		return instance.IP
	}
	return ""
}
