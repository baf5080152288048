package logstore

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// Resume folds the log to its end for a new epoch, and refuses one that belongs to another cluster.
func (s *Store) Resume(ctx context.Context, policy events.Policy) (journal commands.JournalOptions, err error) {
	journal.Log, journal.Epoch = events.UUID(uuid.New()), events.UUID(uuid.New())
	if s.head() == 0 {
		return journal, nil
	}
	journal.From, err = replay.Scan(ctx, s, replay.ScanOptions{From: s.head(), To: s.head()})
	if err != nil {
		return journal, err
	}
	journal.Log = journal.From.Chain.Last.Log
	state := journal.From.State
	if !state.Cluster().Configured.IsZero() && identity(state.Policy()) != identity(&policy) {
		return journal, fmt.Errorf("the log in %s belongs to %s, not to %s; give this cluster its own --data-dir",
			s.dir, identity(state.Policy()), identity(&policy))
	}
	return journal, nil
}

func identity(p *events.Policy) string {
	return fmt.Sprintf("cluster %q (provider %q, region or namespace %q)", p.Cluster, p.Provider, p.Scope)
}
