package aggregate

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// SpareTaken is how soon a Ray Data job that can grow starts to use an idle node.
const SpareTaken = 2 * time.Minute

// UnusedSpare says that GPU nodes were removed as idle while a Ray Data job was asking for more. It ends with the
// request.
type UnusedSpare struct {
	// Rounds counts those removals, of which At was the latest. Removals less than [Youth] apart count as one.
	Rounds int    `cbor:"1,keyasint,omitempty"`
	At     Moment `cbor:"2,keyasint,omitzero"`
	// GPUs were in use then. Once more are, the job has grown after all.
	GPUs events.Amount `cbor:"3,keyasint,omitempty"`
}

// GPUsInUse sums them over the cluster.
func (s *State) GPUsInUse() (gpus events.Amount) {
	for _, node := range s.is.Nodes {
		gpus += node.InUse.Get(events.GPU)
	}
	return gpus
}

func (s *State) spareLeaves(node *Node) {
	echo := func(w *Waiting) bool { return w.Verdict.Echo }
	idleGPUs := node.Removal.Reason == events.RemovedIdle && node.Life.Total.Get(events.GPU) > 0
	if !idleGPUs || s.is.Now.Time-node.IdleSince < SpareTaken || !slices.ContainsFunc(s.is.Demands, echo) {
		return
	}
	spare, gpus := &s.is.Cluster.UnusedSpare, s.GPUsInUse()
	switch {
	case spare.Rounds == 0 || gpus > spare.GPUs:
		spare.Rounds = 1
	case s.is.Now.Time-spare.At.Time >= Youth:
		spare.Rounds++
	}
	spare.At, spare.GPUs = s.is.Now, gpus
}

func (s *State) forgetSpareIfUnasked() {
	ofData := func(w *Waiting) bool { return w.Demand.Form != "" }
	if s.is.Cluster.UnusedSpare.Rounds > 0 && !slices.ContainsFunc(s.is.Demands, ofData) {
		s.is.Cluster.UnusedSpare = UnusedSpare{}
	}
}
