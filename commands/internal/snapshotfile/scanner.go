package snapshotfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxSize is about twenty times a snapshot of 10,000 nodes.
	maxSize = 64 << 20
	// maxToken bounds what the decoder holds at a time: one value, and the white space before it.
	maxToken = 1 << 20
)

var errNotUTF8 = errors.New("this line is not UTF-8 (Windows-1252, perhaps); save the file as UTF-8")

// A scanner gives the tokens of a JSON text, each with its line.
type scanner struct {
	source  *source
	decoder *json.Decoder
	token   json.Token
	line    int
	// path has the keys of the records that enclose the token.
	path []string
}

func newScanner(from io.Reader) *scanner {
	source := &source{text: transform.NewReader(from, unicode.BOMOverride(transform.Nop))}
	return &scanner{source: source, decoder: json.NewDecoder(source), line: 1}
}

// next moves on to the next token, which the file must have.
func (s *scanner) next() (err error) {
	s.token, err = s.decoder.Token()
	s.line += s.source.advanceTo(s.decoder.InputOffset())
	if err != nil {
		return s.explain(err)
	}
	// The decoder puts this character in the place of bytes that are not UTF-8.
	if text, ok := s.token.(string); ok && strings.ContainsRune(text, utf8.RuneError) {
		return errNotUTF8
	}
	return nil
}

// end makes sure that no token is left.
func (s *scanner) end() error {
	err := s.next()
	if errors.Is(err, errCutShort) && s.source.ahead.Len() == 0 {
		return nil
	}
	if s.source.failure != nil {
		return s.source.failure
	}
	return errors.New("more follows the snapshot; the file must hold one JSON object")
}

var errCutShort = errors.New("the file is empty or cut short; it must hold one JSON object")

// hints say what usually lies behind a token that begins with a character that JSON does not allow there.
var hints = map[rune]string{
	'`': "remove the Markdown code fence", '\'': "use double quotes",
	'/': "remove the comment", '#': "remove the comment",
	'N': "give a value in the place of NaN or None", 'I': "give a finite number",
	'}': "look for a stray comma before it", ']': "look for a stray comma before it",
}

// explain moves the line on to the token that the decoder refused, and names the likely cause.
func (s *scanner) explain(err error) error {
	s.line += s.source.skipSpace()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	if _, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: the number is too large; correct it", s.place())
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); !ok {
		return err
	}
	switch c, _ := utf8.DecodeRune(s.source.ahead.Bytes()); {
	case c == 0:
		return errors.New("this line holds a zero byte, as in UTF-32 or in UTF-16 without a byte order mark; " +
			"save the file as UTF-8")
	case c == utf8.RuneError:
		return errNotUTF8
	case c >= utf8.RuneSelf:
		return fmt.Errorf("not valid JSON: found %#U; use straight quotes and plain spaces", c)
	case hints[c] != "":
		return fmt.Errorf("not valid JSON (%w); %s", err, hints[c])
	}
	return fmt.Errorf("not valid JSON: %w", err)
}

// A source feeds the decoder within the limits, and counts the lines that the decoder has passed.
type source struct {
	text io.Reader
	// ahead is what the decoder has been given and has not yet passed. It begins at offset.
	ahead  bytes.Buffer
	offset int64
	// failure is why the text was not read to its end.
	failure error
}

func (s *source) Read(buffer []byte) (int, error) {
	switch {
	case s.failure != nil:
		return 0, s.failure
	case s.ahead.Len() > maxToken:
		s.failure = fmt.Errorf("a value or a run of spaces is longer than %s; shorten it", humanize.IBytes(maxToken))
		return 0, s.failure
	}
	// The decoder scans white space anew after every read, so short reads would take quadratic time.
	count, err := io.ReadFull(s.text, buffer)
	s.ahead.Write(buffer[:count])
	switch {
	case s.offset+int64(s.ahead.Len()) > maxSize:
		s.failure = fmt.Errorf("larger than %s, the limit for a snapshot", humanize.IBytes(maxSize))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return count, io.EOF
	default:
		s.failure = err
	}
	return count, s.failure
}

// advanceTo returns the number of line ends on the way to an offset.
func (s *source) advanceTo(offset int64) (lines int) {
	passed := s.ahead.Next(int(max(offset-s.offset, 0)))
	s.offset += int64(len(passed))
	return bytes.Count(passed, []byte("\n"))
}

func (s *source) skipSpace() (lines int) {
	space := s.ahead.Len() - len(bytes.TrimLeft(s.ahead.Bytes(), " \t\r\n"))
	return s.advanceTo(s.offset + int64(space))
}
