package python

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/files"
	"github.com/tidelog/tidelog/events"
)

// remembered is how long the ledger keeps a launch whose nodes are gone, or a node that is no longer listed.
const remembered = 24 * time.Hour

// The ledger is what a provider cannot be relied on to know: which launch made which node. It is on disk before each
// call that makes nodes, so that a later process can tell what came of the call.
type ledger struct {
	Launches []*launch `json:"launches"`
	// Nodes are all that listings have shown or launches have granted. Any other is new.
	Nodes map[string]*entry `json:"nodes"`
	// Lag is how long new nodes have lately taken to be listed, from the start of their launch. Zero is unknown.
	Lag time.Duration `json:"lag_ns,omitempty"`
	// Hosts are those that slices have shown, by their type's launch hash.
	Hosts map[string]int `json:"hosts,omitempty"`
	// OneAtATime says that the provider makes one node, however many it is asked for.
	OneAtATime bool `json:"one_at_a_time,omitempty"`

	path string
	// dirty says that the file lacks something that a later process needs.
	dirty bool
}

// An entry is what is known of a node.
type entry struct {
	Launch events.UUID `json:"launch,omitzero"`
	// Type is set for a worker.
	Type string `json:"type,omitempty"`
	// Listed says that it has been in a listing. Missing is since when it has not been.
	Listed  bool      `json:"listed,omitempty"`
	Missing time.Time `json:"missing,omitzero"`
	// Address is the last that it, or its first host, was listed with.
	Address string `json:"address,omitempty"`
	// Ran says that it has been listed as running.
	Ran bool `json:"ran,omitempty"`
	// Forgotten says that it went missing just when the provider was built anew, so it may well be running.
	Forgotten bool `json:"forgotten,omitempty"`
	// Ended is when it was terminated.
	Ended time.Time `json:"ended,omitzero"`
	// Hosts is how many it was last listed with. Unfinished, unless it is nil, are those that are not set up.
	Hosts      int   `json:"hosts,omitempty"`
	Unfinished []int `json:"unfinished,omitzero"`

	// mostHosts is the most that it has been listed with, and ending counts the calls that are terminating it.
	mostHosts, ending int
	// warned says that the daemon's output has told of its unreadable tags.
	warned bool
}

// A launch counts nodes, of which a slice is one.
type launch struct {
	ID    events.UUID `json:"id"`
	Type  string      `json:"type"`
	Count int         `json:"count"`
	// Hosts is how many each node was expected to have.
	Hosts int `json:"hosts,omitempty"`
	// Nodes are those that it has got. Promised are ids that the provider returned and listings have yet to show.
	Nodes    []string `json:"nodes,omitempty"`
	Promised []string `json:"promised,omitempty"`
	// Asked is how many have been ordered and may still come, in Calls calls.
	Asked int `json:"asked,omitempty"`
	Calls int `json:"calls,omitempty"`
	// Spent is how many of those calls made no node, and are no longer waited for.
	Spent int `json:"spent,omitempty"`
	// First is when the first call began. Began and Ended are those of the latest.
	First   time.Time `json:"first,omitzero"`
	Began   time.Time `json:"began"`
	Ended   time.Time `json:"ended,omitzero"`
	Calling bool      `json:"calling,omitempty"`
	// Problem is the latest call's error. CutOff says that it got no answer.
	Problem *events.Problem `json:"problem,omitempty"`
	CutOff  bool            `json:"cut_off,omitempty"`
	Settled bool            `json:"settled,omitempty"`

	// answered is closed when the call under way ends.
	answered chan struct{}
	// returned is how many ids the latest call gave, and shortBy how many fewer that is than it asked for.
	returned, shortBy int
	// reuseFailed keeps it from trying one stopped node after another.
	reuseFailed bool
}

func (l *launch) hasRoom() bool { return len(l.Nodes) < l.Count }

// readLedger takes a damaged file for an empty one, since tags still tell most of what it held.
func readLedger(path string, warn func(string)) *ledger {
	book := &ledger{}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, book)
	}
	if slices.Contains(book.Launches, nil) || slices.Contains(slices.Collect(maps.Values(book.Nodes)), nil) {
		err = errors.New("it has an empty entry")
	}
	if err != nil {
		book = &ledger{}
		if !errors.Is(err, os.ErrNotExist) {
			warn(fmt.Sprintf("%s cannot be read, so running nodes are adopted by their tags: %v", path, err))
		}
	}
	nodes, hosts := map[string]*entry{}, map[string]int{}
	maps.Copy(nodes, book.Nodes)
	maps.Copy(hosts, book.Hosts)
	book.path, book.Nodes, book.Hosts = path, nodes, hosts
	now := time.Now()
	for _, each := range book.Launches {
		if each.Calling {
			each.Calling, each.CutOff = false, true
		}
		// The wall clock may have been set since, and nobody has looked for its nodes meanwhile.
		if !each.Settled {
			each.Began, each.Ended = now.Add(-max(0, now.Sub(each.Began))), now
		}
	}
	return book
}

func (b *ledger) save() error {
	data, err := json.Marshal(b)
	if err == nil {
		err = files.Write(b.path, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("writing the ledger of launches: %w", err)
	}
	b.dirty = false
	return nil
}

// flush saves any changes, and ignores a failure: the next flush tries again.
func (b *ledger) flush() {
	if b.dirty {
		_ = b.save()
	}
}

func (b *ledger) launch(id events.UUID) *launch {
	at := slices.IndexFunc(b.Launches, func(each *launch) bool { return each.ID == id })
	if at < 0 {
		return nil
	}
	return b.Launches[at]
}

func (b *ledger) forgetOld(now time.Time) {
	maps.DeleteFunc(b.Nodes, func(_ string, e *entry) bool {
		return !e.Missing.IsZero() && now.Sub(e.Missing) > remembered
	})
	b.Launches = slices.DeleteFunc(b.Launches, func(l *launch) bool {
		kept := func(id string) bool { return b.Nodes[id] != nil && b.Nodes[id].Launch == l.ID }
		over := l.Settled && now.Sub(l.Began) > time.Hour || now.Sub(l.Began) > remembered
		return over && !l.Calling && now.Sub(l.Ended) > time.Hour && !slices.ContainsFunc(l.Nodes, kept)
	})
}
