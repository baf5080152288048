package ray

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"golang.org/x/sync/semaphore"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// Options configure a Client.
type Options struct {
	// Address is the GCS's host and port. It defaults to 127.0.0.1:6379.
	Address string
	// Log is the id under which the cluster is claimed.
	Log events.UUID
	// Observe makes a client that writes nothing to Ray and drains nothing. Its only rival is Ray's own autoscaler.
	Observe bool
	// MetricsAddress is the host and port at which Ray's service discovery should find our metrics, or "".
	// A host that stands for all interfaces is replaced by the head's address.
	MetricsAddress string
	// Getenv reads Ray's settings for tokens and TLS. It defaults to os.Getenv.
	Getenv func(string) string
	// Warn is told of trouble that fails no call, such as one unreadable table. It may be nil.
	Warn func(message string)
}

// Client is a connection to one address, at which heads may come and go.
type Client struct {
	options Options
	dial    []grpc.DialOption
	conn    *grpc.ClientConn
	now     func() time.Time

	viewing *semaphore.Weighted
	cluster *cluster
	reply   raypb.Raw
	closed  bool

	latest     atomic.Pointer[snapshot]
	reports    reporter
	holders    holderTables
	resizing   turns
	taskCounts taskCounts
	watchOnly  atomic.Bool
	usesToken  atomic.Bool
	// monitorRounds goes on from head to head.
	monitorRounds atomic.Uint64

	jobs        *sharedRead[*jobs]
	ownedActors *sharedRead[tally]
	references  *sharedRead[references]
}

var (
	_ dispatch.Ray        = (*Client)(nil)
	_ dispatch.Claimant   = (*Client)(nil)
	_ dispatch.Bookkeeper = (*Client)(nil)
	_ dispatch.Forewarner = (*Client)(nil)
	_ dispatch.Closer     = (*Client)(nil)
	_ dispatch.Expirer    = (*Client)(nil)
	_ dispatch.Nudger     = (*Client)(nil)
)

// New checks the options and returns a client. Ray need not be up.
func New(options Options) (*Client, error) {
	options.Address = cmp.Or(options.Address, "127.0.0.1:6379")
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	if host, port, err := net.SplitHostPort(options.Address); err != nil || host == "" || !isPort(port) {
		return nil, fmt.Errorf("the Ray address %q is not HOST:PORT; give the GCS's, such as 127.0.0.1:6379",
			options.Address)
	}
	c := &Client{options: options, now: time.Now, viewing: semaphore.NewWeighted(1)}
	c.reports.turn, c.holders.turn = semaphore.NewWeighted(1), semaphore.NewWeighted(1)
	c.taskCounts.byID = map[string]taskCount{}
	c.jobs, c.ownedActors, c.references = share(readJobs), share(readOwnedActors), share(c.readReferences)
	var err error
	c.dial, err = dialOptions(options.Getenv)
	if err != nil {
		return nil, err
	}
	c.conn, err = c.connect(options.Address)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// WatchOnly makes the client an observer, or ends that. The next view gives the claim up, or makes it anew.
func (c *Client) WatchOnly(only bool) { c.watchOnly.Store(only) }

func (c *Client) watching() bool { return c.options.Observe || c.watchOnly.Load() }

// Close releases the claim, so that another log's daemon need not wait for it to expire.
// A head that does not answer is no error: the claim then ends by itself.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if c.viewing.Acquire(ctx, 1) == nil {
		defer c.viewing.Release(1)
		if c.closed {
			return nil
		}
		if c.cluster != nil {
			c.cluster.claim.release(ctx, c.cluster.head)
			c.cluster.exits.stop()
		}
		c.closed = true
	}
	c.latest.Store(nil)
	return c.conn.Close()
}
