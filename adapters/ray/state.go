package ray

import (
	"cmp"
	"errors"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// state is one reply, decoded. It shares no memory with the reply's buffer.
type state struct {
	session string
	nodes   []dispatch.RayNode
	demands []events.Demand
	// floor is nil until request_resources has been called in its newer form, and empty once that is cleared.
	floor []events.Demand
	// report is the latest that any autoscaler sent, if the reply has one.
	report *raypb.Report
	// boundGroup is the id of some waiting group that is bound to a locality domain.
	boundGroup string
}

// decodeState reads a raypb.StateReply.
func (c *nodeCache) decodeState(reply []byte) (state, error) { return c.decode(reply, 1) }

// decodeStatus reads a raypb.StatusReply.
func (c *nodeCache) decodeStatus(reply []byte) (state, error) { return c.decode(reply, 2) }

func (c *nodeCache) decode(reply []byte, stateField uint64) (state, error) {
	c.round++
	result := state{nodes: make([]dispatch.RayNode, 0, c.living+c.living/64+1)}
	found := false
	f := fields{rest: reply}
	for f.next() {
		var err error
		switch f.tag {
		case stateField<<3 | delimited:
			found, err = true, c.decodeInto(&result, f.bytes)
		case 1<<3 | delimited:
			result.report = &raypb.Report{}
			err = lenient.Unmarshal(f.bytes, result.report)
		}
		if err != nil {
			return state{}, err
		}
	}
	if f.err != nil || !found {
		// A reply without a state must not pass for an empty cluster.
		return state{}, cmp.Or(f.err, errors.New("it holds no state"))
	}
	c.living = len(result.nodes)
	c.sweep()
	return result, nil
}

func (c *nodeCache) decodeInto(result *state, data []byte) error {
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case 3<<3 | delimited:
			if err := c.decodeNode(&result.nodes, f.bytes); err != nil {
				return err
			}
		case 4<<3 | delimited:
			result.demands = appendWaiting(result.demands, events.DemandTasks, f.bytes)
		case 5<<3 | delimited:
			result.addGang(f.bytes)
		case 6<<3 | delimited:
			result.floor = appendFloor(result.floor, f.bytes)
		case 7<<3 | delimited:
			result.session = text(f.bytes)
		}
	}
	return f.err
}
