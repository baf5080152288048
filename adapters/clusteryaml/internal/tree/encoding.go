package tree

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Decode turns a file as an editor saved it into UTF-8 with plain line feeds.
func Decode(data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, errorAt(0, "the file is larger than the limit of %d MiB", MaxBytes>>20)
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")) {
		return nil, errorAt(0, "the file is in UTF-32: save it as UTF-8")
	}
	if order, wide := utf16Order(data); wide {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return nil, errorAt(0, "the file is in UTF-16 and ends in the middle of a character: save it again as UTF-8")
		}
		data = decoded
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return data, checkCharacters(data)
}

// utf16Order recognises UTF-16 by its mark, or by the zero byte beside an ASCII first character.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return unicode.BigEndian, false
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
		case c < ' ' && c != '\t':
			return errorAt(line, "this line holds the control character %U: the file is damaged, or is not text", c)
		case c == '\u00a0' && needsSpace(data[lineStart:at]):
			return errorAt(line, "this line holds a no-break space (U+00A0) where YAML needs a plain one: type it again")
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
