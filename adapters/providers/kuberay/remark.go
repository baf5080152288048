package kuberay

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Remark is an error or a warning about one place in a manifest.
type Remark struct {
	Message string
	// Path has the keys and list indexes that lead there. Line, unless it is 0, counts within the text at that place.
	Path []string
	Line int
}

func (r *Remark) Error() string { return r.Message }

// A place is a path into a manifest, with its name in messages. The zero place is the top.
type place struct {
	name string
	path []string
}

// key descends by some keys, and adds them to the name.
func (p place) key(keys ...string) place {
	return place{strings.TrimPrefix(p.name+"."+strings.Join(keys, "."), "."), slices.Concat(p.path, keys)}
}

func (p place) index(i int) place {
	return place{fmt.Sprintf("%s[%d]", p.name, i), append(slices.Clip(p.path), strconv.Itoa(i))}
}

// within descends and keeps the name, for a message that names the rest itself.
func (p place) within(keys ...string) place { return place{p.name, slices.Concat(p.path, keys)} }

// remark puts the place's name in front of a message.
func (p place) remark(format string, args ...any) *Remark {
	return &Remark{Message: strings.TrimPrefix(p.name+": ", ": ") + fmt.Sprintf(format, args...), Path: p.path}
}

// says makes the place's name the subject of a message.
func (p place) says(format string, args ...any) *Remark {
	return &Remark{Message: p.name + " " + fmt.Sprintf(format, args...), Path: p.path}
}
