package events

import "time"

// ExpiryWarning announces that what an ended job has left behind will be ended, or withdraws that warning. In this
// event, Expire and Expired, an empty Job stands for request_resources.
type ExpiryWarning struct {
	Job string `cbor:"1,keyasint,omitempty" json:"job,omitempty"`
	// In is the time until then, and Withdrawn says that there is nothing to expire any more.
	In        time.Duration `cbor:"2,keyasint,omitempty" json:"in_ns,omitempty"`
	Withdrawn bool          `cbor:"3,keyasint,omitempty" json:"withdrawn,omitempty"`
}

// Expire ends the actors and placement groups that an ended job has left behind, or drops request_resources.
type Expire struct {
	Job string `cbor:"1,keyasint,omitempty" json:"job,omitempty"`
}

// Expired is the outcome of an Expire.
type Expired struct {
	Job   string   `cbor:"1,keyasint,omitempty" json:"job,omitempty"`
	Ended []Holder `cbor:"2,keyasint,omitempty" json:"ended,omitempty"`
	// InUse says what was spared because someone uses it after all.
	InUse string `cbor:"3,keyasint,omitempty" json:"in_use,omitempty"`
	Error string `cbor:"4,keyasint,omitempty" json:"error,omitempty"`
}

// Leftover reports whether the holder is an actor or a group that has outlived its job.
func (h Holder) Leftover() bool {
	return h.JobEnded && h.Job != "" && !h.Owned && (h.Kind == HolderActor || h.Kind == HolderPlacementGroup)
}
