package tree

import (
	"bytes"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLarge refuses a file of more than [MaxBytes].
var ErrTooLarge error = errorAt(0, "the file is larger than the limit of %s", humanize.IBytes(MaxBytes))

// Decode turns a file as an editor saved it into UTF-8 with plain line feeds.
func Decode(data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, ErrTooLarge
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.HasSuffix(data, []byte(string(utf8.RuneError))) {
		return nil, errorAt(0, "the file ends in the middle of a character: save it again as UTF-8")
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	// Files that were joined keep their byte order marks.
	data = bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n"))
	return data, checkCharacters(data)
}

func checkCharacters(data []byte) error {
	line, lineStart := 1, 0
	for at := 0; at < len(data); {
		c, size := utf8.DecodeRune(data[at:])
		switch {
		case c == '\n':
			line, lineStart = line+1, at+1
		case c == utf8.RuneError && size == 1:
			return errorAt(line, "this line is not UTF-8 (Windows-1252, perhaps): save the file as UTF-8")
		case c == 0:
			return errorAt(line, "this line holds a zero byte (U+0000): the file is damaged, "+
				"or is in UTF-32 or in UTF-16 without a byte order mark: save it as UTF-8")
		case c < ' ' && c != '\t':
			return errorAt(line, "this line holds the control character %U: the file is damaged, or is not text", c)
		case c == '\u00a0' && needsSpace(data[lineStart:at]):
			return errorAt(line,
				"this line holds a no-break space (U+00A0) where YAML needs a plain one: type it again")
		}
		at += size
	}
	return nil
}

// needsSpace reports whether the start of a line is indentation, a dash or a key. Text that is pasted
// from a web page has no-break spaces there, which YAML would silently take for part of a value.
func needsSpace(start []byte) bool {
	const longestStart = 200
	if len(start) > longestStart {
		return false
	}
	word := bytes.TrimLeft(start, " -")
	return len(word) == 0 || bytes.HasSuffix(word, []byte(":")) && !bytes.ContainsAny(word, " #")
}
