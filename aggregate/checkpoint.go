package aggregate

import (
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/tidelog/tidelog/events"
)

// MaxCheckpointSize is the most that readers accept. It is about thirty times the checkpoint of 10,000 nodes.
const MaxCheckpointSize = 256 << 20

var checkpointDecoding = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: MaxNodes}

// Restorable reports whether a checkpoint is within the limits of its readers.
func Restorable(checkpoint []byte) bool {
	mode, err := checkpointDecoding.DecMode()
	return err == nil && len(checkpoint) <= MaxCheckpointSize && mode.Wellformed(checkpoint) == nil
}

// Checkpoint encodes the state. Equal states give equal bytes.
func (s *State) Checkpoint() ([]byte, error) {
	mode, err := cbor.EncOptions{Sort: cbor.SortCoreDeterministic, NilContainers: cbor.NilContainerAsEmpty}.EncMode()
	if err != nil {
		return nil, err
	}
	return mode.Marshal(&s.is)
}

// Restore decodes what Checkpoint encoded.
func Restore(checkpoint []byte) (*State, error) {
	mode, err := checkpointDecoding.DecMode()
	if err != nil {
		return nil, err
	}
	s := &State{}
	if err := mode.Unmarshal(checkpoint, &s.is); err != nil {
		return nil, fmt.Errorf("%w: a checkpoint cannot be read: %w", events.ErrDamaged, err)
	}
	if slices.Contains(s.is.Nodes, nil) || slices.Contains(s.is.Ended, nil) || slices.Contains(s.is.Launches, nil) ||
		slices.Contains(s.is.Types, nil) || slices.Contains(s.is.Demands, nil) || slices.Contains(s.is.Stopped, nil) {
		return nil, fmt.Errorf("%w: a checkpoint has empty entries", events.ErrDamaged)
	}
	s.reindex()
	return s, nil
}
