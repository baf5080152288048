package raytags

import "github.com/tidelog/tidelog/events"

// Hash is the value of a hash tag in both of Ray's forms. Ray's autoscaler knows only its own, and replaces or sets
// up again every worker that has the other, busy or not.
type Hash struct{ SHA256, SHA1 string }

// For returns the form that the head's Ray computes. That is not always the form of the head's own tags, which
// come from the Ray that ran `ray up`.
func (h Hash) For(version events.RayVersion) string {
	if version.Before("2.54") {
		return h.SHA1
	}
	return h.SHA256
}

// Is reports whether a tag has this hash, in either form.
func (h Hash) Is(tag string) bool { return tag == h.SHA256 || tag == h.SHA1 }
