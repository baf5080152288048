package ray

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	// surveyInterval is how often a view also renews the claim, looks for rivals and reads the key-value store.
	surveyInterval = time.Second
	// freshFor is how long a view may be acted on, here as in the loop.
	freshFor = 15 * time.Second
)

// cluster is what views remember of one head. It is dropped whole when the head is replaced.
type cluster struct {
	head    *head
	session string
	nodes   nodeCache
	floor   floor
	drains  deadlines
	claim   claim
	monitor monitor
	machine machine
	idlers  *idlers
	exits   *exitFeed
	// watching says that the last view was an observer's.
	watching bool
	surveyed time.Time
	warned   time.Time
	rival    string
	// stored is the latest report of any autoscaler.
	stored *raypb.Report

	rayVersion                  events.RayVersion
	versionRead, localityWarned bool
}

// snapshot is what the other calls need of the latest view. It is never changed.
type snapshot struct {
	dispatch.RayView
	head *head
	// stored is the report that the head had when it was last asked.
	stored   *raypb.Report
	at       time.Time
	idlers   *idlers
	exits    *exitFeed
	watching bool
	// places has each node's index by its id. Only drains need it.
	places func() map[string]int
}

// View reads nodes and demand from one reply. Once a second it also renews the claim, looks for rivals
// and reads the older form of request_resources.
func (c *Client) View(ctx context.Context) (dispatch.RayView, error) {
	view, err := c.look(ctx)
	if err != nil {
		return dispatch.RayView{}, err
	}
	return view.RayView, nil
}

// current gives the loop's latest view, or a new one if that is too old to act on.
func (c *Client) current(ctx context.Context) (*snapshot, error) {
	view := c.latest.Load()
	if view != nil && c.now().Sub(view.at) < freshFor && view.watching == c.watching() {
		return view, nil
	}
	return c.look(ctx)
}

// inCharge is like current, but fails while tidelog only watches or has a rival.
func (c *Client) inCharge(ctx context.Context) (*snapshot, error) {
	view, err := c.current(ctx)
	switch {
	case err != nil:
		return nil, err
	case view.watching:
		return nil, errWatching
	case view.Rival != "":
		return nil, errors.New("the cluster belongs to " + view.Rival)
	}
	return view, nil
}

func (c *Client) look(ctx context.Context) (*snapshot, error) {
	if err := c.viewing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.viewing.Release(1)
	if c.closed {
		return nil, errors.New("the Ray client is closed")
	}
	known := c.cluster != nil
	view, err := c.read(ctx)
	if known && (errors.Is(err, errReplaced) || errors.Is(err, errToken) || c.anotherAnswers(ctx, err)) {
		err = c.meetAgain(ctx, errors.Is(err, errReplaced))
		if err == nil {
			view, err = c.read(ctx)
		}
	}
	if err == nil {
		c.usesToken.Store(view.head.token != "")
	} else if c.cluster != nil {
		c.cluster.head.failures.outage()
	}
	c.latest.Store(view)
	return view, err
}

// anotherAnswers reports whether a view failed because another cluster is at the address. It asks, because the error
// for a wrong cluster id differs between versions of Ray.
func (c *Client) anotherAnswers(ctx context.Context, failure error) bool {
	if failure == nil || ctx.Err() != nil {
		return false
	}
	probe := *c.cluster.head
	probe.id = ""
	return probe.identify(ctx) == nil && probe.id != c.cluster.head.id
}

// meetAgain keeps what is known of the cluster if only its token has changed.
func (c *Client) meetAgain(ctx context.Context, replaced bool) error {
	h, err := c.meet(ctx)
	if err != nil {
		return err
	}
	if replaced || h.id != c.cluster.head.id {
		c.cluster.exits.stop()
		c.cluster = c.newCluster(h)
	}
	h.failures, c.cluster.head = c.cluster.head.failures, h
	return nil
}

func (c *Client) newCluster(h *head) *cluster {
	idlers := &idlers{now: c.now, byID: map[string]*idler{}}
	return &cluster{
		head: h, nodes: newNodeCache(), claim: newClaim(c.options.Log),
		monitor: monitor{observes: c.options.Observe, rounds: &c.monitorRounds},
		idlers:  idlers, exits: newExitFeed(idlers.exited),
	}
}

func (c *Client) read(ctx context.Context) (*snapshot, error) {
	if c.cluster == nil {
		h, err := c.meet(ctx)
		if err != nil {
			return nil, err
		}
		c.cluster = c.newCluster(h)
	}
	k, now, watching := c.cluster, c.now(), c.watching()
	if watching != k.watching {
		k.claim.withdraw(ctx, k.head)
		k.watching, k.rival, k.surveyed = watching, "", time.Time{}
	}
	due := k.surveyed.IsZero() || now.Sub(k.surveyed) >= surveyInterval
	// An observer too looks for Ray's own autoscaler, to notice its death.
	surveying := due && (!watching || c.options.Observe)

	// The status holds the very same state, and the stored report besides.
	method, decode := raypb.GetState, k.nodes.decodeState
	if surveying {
		method, decode = raypb.GetStatus, k.nodes.decodeStatus
	}
	if err := k.head.call(ctx, method, &raypb.Empty{}, &c.reply); err != nil {
		return nil, err
	}
	answered := c.now()
	state, err := decode(c.reply)
	if err != nil {
		return nil, fmt.Errorf("the reply of %s cannot be read: %w", k.head.address, err)
	}
	if k.session != "" && k.session != state.session {
		return nil, errReplaced
	}
	k.session = state.session
	// The GCS answers seconds before the head's own node joins. A worker started on the same machine
	// meanwhile takes the socket names that the head has picked, and the head then fails.
	if len(k.nodes.records) == 0 {
		return nil, fmt.Errorf("the head at %s is still starting", k.head.address)
	}

	if err := c.readVersion(ctx); err != nil {
		return nil, err
	}
	c.warnOfLocality(state.boundGroup)

	k.idlers.observe(state.nodes, now, answered)
	if err := k.nodes.describe(ctx, k.head, state.nodes, due); err != nil && now.Sub(k.warned) > time.Minute {
		k.warned = now
		c.options.Warn("start times and causes of death are unknown for now: " + err.Error())
	}
	if err := k.drains.fill(ctx, k.head, state.nodes, due); err != nil && now.Sub(k.warned) > time.Minute {
		k.warned = now
		c.options.Warn("the deadlines of drains are unknown for now: " + err.Error())
	}
	var keys map[key][]byte
	if due {
		keys, err = k.head.getMany(ctx, olderFloorKey, metricsKey, statusKey)
		if err != nil {
			return nil, err
		}
	}
	if err := k.floor.update(ctx, k.head, state.floor, keys, !watching); err != nil {
		return nil, err
	}
	if surveying {
		if err := c.survey(ctx, state.report, keys, now); err != nil {
			return nil, err
		}
	}
	if due {
		k.surveyed = now
	}
	view := dispatch.RayView{
		ClusterID: k.head.id, Session: k.session, Rival: k.rival, Nodes: state.nodes, Deaths: k.nodes.deaths,
		Port: portOf(k.head.address), HeadAddresses: k.machine.ifHeads(k.head, state.nodes, now),
		Demands: append(state.demands, k.floor.demands()...),
		Version: k.rayVersion, Failing: k.head.failures.persistent(),
	}
	return &snapshot{
		RayView: view, head: k.head, stored: k.stored, at: k.surveyed,
		idlers: k.idlers, exits: k.exits, watching: watching,
		places: sync.OnceValue(func() map[string]int { return placesOf(state.nodes) }),
	}, nil
}

func (c *Client) survey(ctx context.Context, stored *raypb.Report, keys map[key][]byte, now time.Time) (err error) {
	k := c.cluster
	k.stored = stored
	var daemon string
	if !c.options.Observe {
		daemon, err = k.claim.renew(ctx, k.head, now, c.now)
	}
	if err != nil {
		return err
	}
	monitor, err := k.monitor.watch(ctx, k.head, stored, keys, c.now(), monitorSilence(c.options.Getenv))
	if err != nil {
		return err
	}
	k.rival = cmp.Or(daemon, monitor)
	return nil
}
