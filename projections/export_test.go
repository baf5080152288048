package projections

import "github.com/tidelog/tidelog/events"

// InVolumesOf lets a short log have several volumes.
func (h *History) InVolumesOf(length events.Seq) *History {
	h.volumeLength = length
	return h
}
