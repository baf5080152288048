package python

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
)

// A tagWrite keeps one node's writes in order, although their callers may have given up on them.
type tagWrite struct {
	turn sync.Mutex
	// The provider's mutex guards these.
	unwritten map[string]string
	writers   int
}

// Tags returns the tags of an instance, which for the hosts of a slice are the same.
func (p *Provider) Tags(ctx context.Context, instanceID string) (map[string]string, error) {
	seen, err := p.listSince(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	id, _ := p.splitHost(instanceID)
	if tags := seen.byID[id].Tags; tags != nil {
		return maps.Clone(tags), nil
	}
	return nil, fmt.Errorf("the provider does not list %s", id)
}

// SetTags lays tags over an instance's.
func (p *Provider) SetTags(ctx context.Context, instanceID string, tags map[string]string) error {
	p.mutex.Lock()
	id, host := p.splitHost(instanceID)
	if !p.speaksForNode(id, host, tags[raytags.Status]) {
		p.mutex.Unlock()
		return nil
	}
	write := p.tagWrites[id]
	if write == nil {
		write = &tagWrite{unwritten: map[string]string{}}
		p.tagWrites[id] = write
	}
	maps.Copy(write.unwritten, tags)
	write.writers++
	p.mutex.Unlock()
	return retry.Await(ctx, func() error { return p.writeTags(id, write) })
}

// speaksForNode reports whether a host's tags should be written to its node. A slice is tagged up-to-date only once all
// of its hosts are.
func (p *Provider) speaksForNode(id string, host int, status string) bool {
	known := p.ledger.Nodes[id]
	if known == nil || known.Hosts <= 1 || status == "" || p.latest == nil || p.latest.session.traits.OwnRunner {
		return true
	}
	if known.Unfinished == nil {
		known.Unfinished = []int{}
		for each := range known.Hosts {
			if p.latest.byID[id].Tags[raytags.Status] != raytags.StatusUpToDate {
				known.Unfinished = append(known.Unfinished, each)
			}
		}
	}
	known.Unfinished = slices.DeleteFunc(known.Unfinished, func(each int) bool { return each == host })
	if status != raytags.StatusUpToDate {
		known.Unfinished = append(known.Unfinished, host)
	}
	p.ledger.dirty = true
	p.ledger.flush()
	return status != raytags.StatusUpToDate || len(known.Unfinished) == 0
}

// writeTags sends all that has gathered. What it cannot write is left to the next writer, if one is waiting.
func (p *Provider) writeTags(id string, write *tagWrite) error {
	write.turn.Lock()
	defer write.turn.Unlock()
	p.mutex.Lock()
	tags := maps.Clone(write.unwritten)
	p.mutex.Unlock()
	through, err := p.open()
	if err == nil && len(tags) > 0 {
		err = through.do(p.ctx, call{op: "set_tags", args: named{"node_id": id, "tags": tags}, limit: p.changeLimit()})
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	write.writers--
	if write.writers == 0 {
		delete(p.tagWrites, id)
	}
	if err != nil {
		return classify(err)
	}
	maps.DeleteFunc(write.unwritten, func(key, value string) bool {
		written, was := tags[key]
		return was && written == value
	})
	return nil
}
