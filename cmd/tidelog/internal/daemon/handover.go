package daemon

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/providers"
	"github.com/tidelog/tidelog/adapters/ray"
	"github.com/tidelog/tidelog/commands/dispatch"
)

// A handover stops a detached daemon that has been taken out of head_start_ray_commands, as nothing else would:
// `ray stop` does not know it. The edit alone is not enough, because after `ray up --no-restart` the cluster would
// have no autoscaler. The daemon goes once Ray stops or restarts, or Ray's own autoscaler is at work.
type handover struct {
	cluster providers.Cluster
	// address is Ray's.
	address string
	// marker is a file that keeps listed for the daemon that follows a crash.
	marker string
	stop   func()
	logger zerolog.Logger

	mutex sync.Mutex
	// listed says that the cluster file starts this daemon, or once did. done says that it has been told to stop.
	listed, done bool
}

var errHandedOver = errors.New("the cluster file no longer starts tidelog")

func newHandover(d *Daemon, afterCrash bool) *handover {
	h := &handover{
		cluster: d.cluster, address: d.options.RayAddress, marker: filepath.Join(d.DataDir(), "in-start-commands"),
		stop: d.stop, logger: d.options.Logger,
	}
	if !afterCrash {
		_ = os.Remove(h.marker)
	}
	_, err := os.Stat(h.marker)
	h.listed = err == nil
	h.dropped(d.cluster.Settings().StartsDaemon)
	return h
}

// dropped takes note of a version of the file, and reports whether that has ceased to start the daemon.
func (h *handover) dropped(startsDaemon bool) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if startsDaemon && !h.listed {
		h.listed = true
		// Without the marker, the worst case is an idle daemon that has to be stopped by hand.
		_ = os.WriteFile(h.marker, nil, 0o600)
	}
	return h.listed && !startsDaemon
}

// stopIfDropped reports whether the daemon is stopping. It reads the file itself, as `ray up` can restart Ray
// within the seconds that an edit takes to come into force.
func (h *handover) stopIfDropped(occasion string) bool {
	startsDaemon, err := h.cluster.StartsDaemonNow()
	dropped := err == nil && h.dropped(startsDaemon)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if dropped && !h.done {
		h.done = true
		h.logger.Info().Msg("stopping, as head_start_ray_commands no longer start this daemon and " + occasion)
		h.stop()
	}
	return h.done
}

// stopIfRayIsGone takes only a refused connection for that. A head that is slow to answer still needs its autoscaler.
func (h *handover) stopIfRayIsGone(ctx context.Context) {
	dialer := net.Dialer{Timeout: time.Second}
	connection, err := dialer.DialContext(ctx, "tcp", h.address)
	if err == nil {
		_ = connection.Close()
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		h.stopIfDropped("Ray has stopped")
	}
}

// watch looks for Ray's end more often than a large cluster is viewed. Ray's autoscaler tries the metrics port only
// once, a few seconds after `ray stop`, and this daemon must have let go of it by then.
func (h *handover) watch(ctx context.Context) {
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if h.dropped(h.cluster.Settings().StartsDaemon) {
				h.stopIfRayIsGone(ctx)
			}
		}
	}
}

// check is given each view of Ray, and returns an error if the loop must not act on it.
// A new head shows no rival until its autoscaler has started, and all workers seem lost to it.
func (h *handover) check(ctx context.Context, before, now sighting, viewErr error) error {
	switch {
	case viewErr != nil:
		h.stopIfRayIsGone(ctx)
		return viewErr
	case before.head != "" && now.head != before.head && h.stopIfDropped("Ray has restarted"):
		return errHandedOver
	case now.monitorRounds > before.monitorRounds && h.stopIfDropped("Ray's own autoscaler is running"):
		return errHandedOver
	}
	return nil
}

// A sighting is what a handover needs of a view.
type sighting struct {
	head          string
	monitorRounds uint64
}

// handoverClient is a Ray client whose views pass a handover's check.
type handoverClient struct {
	*ray.Client
	handover *handover

	mutex sync.Mutex
	last  sighting
}

func (c *handoverClient) View(ctx context.Context) (dispatch.RayView, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	view, err := c.Client.View(ctx)
	now := sighting{view.ClusterID, c.MonitorRounds()}
	err = c.handover.check(ctx, c.last, now, err)
	if err != nil {
		return dispatch.RayView{}, err
	}
	c.last = now
	return view, nil
}

// guard returns the loop's way to Ray. Its first view is compared with the head that the log last saw.
func (h *handover) guard(client *ray.Client, options dispatch.Options) dispatch.Ray {
	guarded := &handoverClient{Client: client, handover: h}
	state := options.Journal.From.State
	if state != nil {
		guarded.last.head = state.Cluster().RayID
	}
	return guarded
}
