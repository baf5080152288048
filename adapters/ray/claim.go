package ray

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

const (
	ownNamespace = "tidelog"
	claimPrefix  = "claim/"
	// claimSilence is how long a claim must stand unchanged before it is taken over. It is above freshFor,
	// so by then its holder has stopped acting on the last view that renewed it.
	claimSilence = freshFor + 5*time.Second
)

// claim elects one daemon for a cluster. Ray's store has no compare-and-swap, but it can add a key only
// if that is absent. So claims are numbered, the highest holds, and taking over is adding the next.
// A daemon writes no key but the one that it added. None is deleted, or its number could be won twice.
type claim struct {
	own claimRecord
	// term is the highest number seen, and value what that key held when it was last read.
	term    uint64
	value   []byte
	changed time.Time
	listed  bool
	holds   bool
	// held says that this client has held the claim before. A later claim of the same log is then a successor's.
	held bool
	// contested is when a holder that seemed dead was seen to renew its claim during our take-over.
	contested time.Time
}

type claimRecord struct {
	Log      events.UUID `json:"log"`
	Run      string      `json:"run"`
	Host     string      `json:"host"`
	Beat     uint64      `json:"beat"`
	Released bool        `json:"released,omitempty"`
}

// newClaim picks a random run id, which tells this claim from others of the same log.
func newClaim(log events.UUID) claim {
	host, _ := os.Hostname()
	return claim{own: claimRecord{Log: log, Run: rand.Text(), Host: host}}
}

func claimKey(term uint64) key { return key{ownNamespace, claimPrefix + strconv.FormatUint(term, 10)} }

// renew keeps or takes the claim, or else describes its holder. Silence is measured from after the read
// that showed a change to before this call, so that a slow reply never shortens it.
func (c *claim) renew(ctx context.Context, h *head, began time.Time, now func() time.Time) (rival string, err error) {
	if !c.listed {
		c.term, err = highestTerm(ctx, h)
		if err != nil {
			return "", err
		}
		c.listed = true
	}
	if c.holds {
		if err := h.put(ctx, claimKey(c.term), c.beat()); err != nil {
			return "", err
		}
	}
	for {
		if err := c.catchUp(ctx, h, now); err != nil {
			return "", err
		}
		if c.holds {
			if !c.contested.IsZero() && began.Sub(c.contested) < claimSilence {
				return "the tidelog daemon that had the cluster until just now", nil
			}
			return "", nil
		}
		// A record that cannot be read is nobody's, and expires like any other.
		var holder claimRecord
		_ = json.Unmarshal(c.value, &holder)
		if holder.Run == c.own.Run {
			// The key was added, but the reply was lost.
			c.holds, c.held = true, true
			return c.renew(ctx, h, began, now)
		}
		restart := holder.Log == c.own.Log && holder.Run != "" && !c.held
		if c.value != nil && !holder.Released && !restart && began.Sub(c.changed) < claimSilence {
			return fmt.Sprintf("the tidelog daemon of log %s on %s", holder.Log, shortName([]byte(holder.Host))), nil
		}
		added, err := h.add(ctx, claimKey(c.term+1), c.beat())
		if err != nil {
			return "", err
		}
		if !added {
			continue
		}
		c.term, c.holds, c.held = c.term+1, true, true
		// A holder writes its beat and then looks for a successor, and we do the reverse. So if it has
		// missed our key, we see its beat, and wait until the view that it got has gone stale.
		if c.value != nil && !holder.Released && !restart {
			if last, err := h.get(ctx, claimKey(c.term-1)); err != nil || !bytes.Equal(last, c.value) {
				c.contested = now()
			}
		}
	}
}

// catchUp moves on to the highest claim, and reads it unless it is ours.
func (c *claim) catchUp(ctx context.Context, h *head, now func() time.Time) error {
	if !c.holds && c.term > 0 {
		value, err := h.get(ctx, claimKey(c.term))
		if err != nil {
			return err
		}
		if !bytes.Equal(value, c.value) {
			c.value, c.changed = value, now()
		}
	}
	for {
		value, err := h.get(ctx, claimKey(c.term+1))
		if err != nil || value == nil {
			return err
		}
		c.term, c.value, c.changed, c.holds = c.term+1, value, now(), false
	}
}

func (c *claim) release(ctx context.Context, h *head) {
	if c.holds {
		c.own.Released, c.holds = true, false
		_ = h.put(ctx, claimKey(c.term), c.beat())
	}
}

// withdraw releases the claim and starts afresh. A released key is never written again, because another
// daemon may be taking over on the strength of it.
func (c *claim) withdraw(ctx context.Context, h *head) {
	c.release(ctx, h)
	held := c.held
	*c = newClaim(c.own.Log)
	c.held = held
}

func (c *claim) beat() []byte {
	c.own.Beat++
	value, _ := json.Marshal(c.own)
	return value
}

func highestTerm(ctx context.Context, h *head) (uint64, error) {
	var reply raypb.KeysReply
	request := &raypb.KeysRequest{Namespace: []byte(ownNamespace), Prefix: []byte(claimPrefix)}
	err := h.call(ctx, raypb.KVKeys, request, &reply)
	var highest uint64
	for _, name := range reply.Keys {
		if term, err := strconv.ParseUint(strings.TrimPrefix(string(name), claimPrefix), 10, 63); err == nil {
			highest = max(highest, term)
		}
	}
	return highest, err
}
