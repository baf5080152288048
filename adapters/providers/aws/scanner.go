package aws

import (
	"bytes"
	"encoding/xml"
)

// A scanner walks XML that has only plain tags: no attributes, prefixes, comments or character data.
// At anything else, or an element that does not end, it fails and finds nothing more.
type scanner struct {
	rest   []byte
	failed bool
	// empty says that the element just entered has the form <name/>.
	empty bool
}

// scanRoot enters the root element, whose tag alone may have attributes.
func scanRoot(document []byte) *scanner {
	s := &scanner{rest: document}
	tag := s.tag()
	if bytes.HasPrefix(tag, []byte("?xml ")) && bytes.HasSuffix(tag, []byte("?")) {
		tag = s.tag()
	}
	whole := bytes.Count(tag, []byte(`"`))%2 == 0 && bytes.IndexByte(tag, '\'') < 0
	if s.failed || !whole || tag[0] == '!' || tag[0] == '?' || tag[0] == '/' || tag[len(tag)-1] == '/' {
		s.fail()
	}
	return s
}

func (s *scanner) fail() { s.rest, s.failed = nil, true }

// tag returns what is between the next '<' and '>'. It is empty only after a failure.
func (s *scanner) tag() []byte {
	rest := s.rest
	if len(rest) == 0 || rest[0] != '<' {
		rest = rest[max(0, bytes.IndexByte(rest, '<')):]
	}
	end := bytes.IndexByte(rest, '>')
	if end < 2 || rest[0] != '<' {
		s.fail()
		return nil
	}
	s.rest = rest[end+1:]
	return rest[1:end]
}

// child enters the next child of the current element, and returns its name. At the element's end it returns nil.
// The caller reads each child to its end, with child, text or skip.
func (s *scanner) child() []byte {
	if s.empty {
		s.empty = false
		return nil
	}
	tag := s.tag()
	if s.failed || tag[0] == '/' {
		return nil
	}
	// A quoted '>' follows an '=', so a tag without one is whole.
	if tag[0] == '!' || tag[0] == '?' || bytes.IndexByte(tag, '=') >= 0 {
		s.fail()
		return nil
	}
	s.empty = tag[len(tag)-1] == '/'
	if s.empty {
		return tag[:len(tag)-1]
	}
	return tag
}

// children yields the names of the current element's children, and skips each that the caller has not read.
func (s *scanner) children(yield func(name []byte) bool) {
	for name := s.child(); name != nil; name = s.child() {
		if bytes.IndexByte(name, ':') >= 0 {
			s.fail()
		}
		unread, empty := len(s.rest), s.empty
		if !yield(bytes.TrimSpace(name)) {
			return
		}
		if len(s.rest) == unread && s.empty == empty {
			s.skip()
		}
	}
}

// skip passes over the rest of the current element, and returns that.
func (s *scanner) skip() []byte {
	start := s.rest
	for depth := 1; depth > 0; {
		if s.child() != nil {
			depth++
		} else {
			depth--
		}
	}
	return start[:len(start)-len(s.rest)]
}

// text reads an element that has no children.
func (s *scanner) text() string {
	var raw []byte
	if !s.empty {
		raw = s.rest[:max(0, bytes.IndexByte(s.rest, '<'))]
	}
	if s.child() != nil {
		s.fail()
	}
	if bytes.IndexByte(raw, '&') < 0 && bytes.IndexByte(raw, '\r') < 0 {
		return string(raw)
	}
	var text string
	if xml.Unmarshal([]byte("<t>"+string(raw)+"</t>"), &text) != nil {
		s.fail()
	}
	return text
}
