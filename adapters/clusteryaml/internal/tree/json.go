package tree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
)

// A jsonReader reads text that is known to be valid JSON.
type jsonReader struct {
	decoder      *json.Decoder
	text         []byte
	offset, line int
	overridden   []Field
}

// isJSON reports whether the text is JSON objects or arrays, one after another as jq writes them.
func isJSON(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if err != nil || (value[0] != '{' && value[0] != '[') {
			return errors.Is(err, io.EOF)
		}
	}
}

func readJSON(text []byte) (documents []Document, _ error) {
	reader := jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	reader.decoder.UseNumber()
	for reader.decoder.More() {
		reader.overridden = nil
		root, err := reader.value(1)
		if err != nil {
			return nil, err
		}
		documents = append(documents, Document{Root: root, Overridden: reader.overridden})
	}
	return documents, nil
}

func (r *jsonReader) value(depth int) (*Node, error) {
	token, err := r.decoder.Token()
	end := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	if err != nil {
		return nil, errorAt(r.line, "not valid JSON")
	}
	if depth > maxDepth {
		return nil, errTooDeep(r.line)
	}
	switch token := token.(type) {
	case json.Delim:
		return r.collection(token, depth)
	case string:
		return &Node{Kind: String, Line: r.line, Text: token}, nil
	case nil:
		return resolve("null", r.line), nil
	}
	// Ray reads its JSON as YAML, which makes text of 1e-05. Its hashes depend on that.
	return resolve(fmt.Sprint(token), r.line), nil
}

func (r *jsonReader) collection(opening json.Delim, depth int) (*Node, error) {
	node := &Node{Kind: List, Line: r.line}
	for r.decoder.More() {
		item, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		node.Items = append(node.Items, item)
	}
	if _, err := r.decoder.Token(); err != nil {
		return nil, errorAt(r.line, "not valid JSON")
	}
	if opening == '[' {
		return node, nil
	}
	var fields []Field
	for pair := range slices.Chunk(node.Items, 2) {
		fields = append(fields, Field{Key: pair[0].Text, Line: pair[0].Line, Value: pair[1]})
	}
	fields, overridden := lastOfEach(fields)
	r.overridden = append(r.overridden, overridden...)
	return &Node{Kind: Map, Line: node.Line, Fields: fields}, nil
}

// JSON returns the bytes that Python's json.dumps writes with sorted keys. Ray hashes that form.
// It is valid JSON unless the node holds a value that [Node.CheckFinite] refuses.
func (n *Node) JSON() []byte { return n.appendJSON(nil) }

func (n *Node) appendJSON(out []byte) []byte {
	switch n.Kind {
	case String:
		return appendString(out, n.Text)
	case List:
		out = append(out, '[')
		for i, item := range n.Items {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = item.appendJSON(out)
		}
		return append(out, ']')
	case Map:
		out = append(out, '{')
		byKey := func(a, b Field) int { return strings.Compare(a.Key, b.Key) }
		for i, field := range slices.SortedFunc(slices.Values(n.Fields), byKey) {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = field.Value.appendJSON(append(appendString(out, field.Key), ": "...))
		}
		return append(out, '}')
	}
	return append(out, n.Literal...)
}

func appendString(out []byte, text string) []byte {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	for _, c := range text {
		if at := strings.IndexRune(escaped, c); at >= 0 {
			out = append(out, '\\', letters[at])
		} else if c >= ' ' && c <= '~' {
			out = append(out, byte(c))
		} else {
			for _, unit := range utf16.AppendRune(nil, c) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return append(out, '"')
}

// CheckFinite refuses the infinities and NaN, which JSON cannot carry.
func (n *Node) CheckFinite() error {
	if n.Kind == Float && (n.Literal == "NaN" || strings.HasSuffix(n.Literal, "Infinity")) {
		return errorAt(n.Line, "this number is not finite, so it cannot be passed on: quote it if it is text")
	}
	for _, item := range n.Items {
		if err := item.CheckFinite(); err != nil {
			return err
		}
	}
	for _, field := range n.Fields {
		if err := field.Value.CheckFinite(); err != nil {
			return err
		}
	}
	return nil
}
