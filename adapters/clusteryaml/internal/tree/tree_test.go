package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func asJSON(t *testing.T, text string) string {
	t.Helper()
	documents, err := Read([]byte(text))
	if err != nil || len(documents) != 1 {
		t.Fatalf("Read(%q) gives %d documents and %v", text, len(documents), err)
	}
	return string(documents[0].Root.JSON())
}

func TestScalarsFollowYAML11(t *testing.T) {
	for text, want := range map[string]string{
		"yes": "true", "Off": "false", "y": `"y"`, "~": "null", "": "null", "'yes'": `"yes"`,
		"1e3": `"1e3"`, "1.0e3": `"1.0e3"`, "1.0e+3": "1000.0", ".5": "0.5", "-.5": `"-.5"`, "1.": "1.0", "1.5e-05": "1.5e-05",
		"089": `"089"`, "0o17": `"0o17"`, "0755": "493", "0x1F": "31", "0b11": "3", "1_000": "1000", "_1": `"_1"`, "+7": "7", "-0": "0",
		"1:30": "90", "-1:30.5": "-90.5", "1:60": `"1:60"`, "21.01.21": `"21.01.21"`, "2024-01-01": `"2024-01-01"`,
		"!!str 5": `"5"`, "!!float 5": "5.0", `!!int "5"`: "5", "-.inf": "-Infinity",
	} {
		if got := asJSON(t, "a: "+text); got != `{"a": `+want+"}" {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestJSONIsReadAsRayReadsIt(t *testing.T) {
	got := asJSON(t, "{\n\t"+`"b": [1e-05, 1.5e-05, 1.0, null, true], "a": "\ud83d\ude00\/"}`)
	if want := `{"a": "\ud83d\ude00/", "b": ["1e-05", 1.5e-05, 1.0, null, true]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFieldsKnowTheirLine(t *testing.T) {
	for _, text := range []string{"a: 1\n\nb:\n  c: 2\n", "{\"a\": 1,\n\n\"b\": {\n\"c\": 2}}"} {
		documents, err := Read([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if root := documents[0].Root; root.Field("b").Line != 3 || root.Get("b").Field("c").Line != 4 {
			t.Errorf("%q: b is on line %d and c on %d", text, root.Field("b").Line, root.Get("b").Field("c").Line)
		}
	}
}

func TestMergesAndRepeatedKeys(t *testing.T) {
	const text = "p: &p {a: 1, b: 1}\nq: &q {b: 2, c: 2}\nr: {a: 0, a: 3, <<: [*p, *q]}\n"
	documents, err := Read([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(documents[0].Root.Get("r").JSON()), `{"a": 3, "b": 1, "c": 2}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if lost := documents[0].Overridden; len(lost) != 1 || lost[0].Key != "a" || lost[0].Line != 3 {
		t.Errorf("overridden: %+v", lost)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "name: café\nscript: |\n  a\n  b\n"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))
		return text
	}
	for name, text := range map[string]string{
		"BOM":              "\ufeff" + plain,
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16LE":         utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         utf16(unicode.BigEndian, unicode.UseBOM),
		"tab after colon":  strings.Replace(plain, ": ", ":\t", 1),
		"document markers": "---\n" + plain + "---\n",
		"JSON with BOM":    "\ufeff" + `{"name": "café", "script": "a\nb\n"}`,
	} {
		if got, want := asJSON(t, text), asJSON(t, plain); got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}

// aliasLadder has rungs that each name the one before in the given way.
func aliasLadder(first, rung string, rungs int) string {
	text := "a0: &a0 " + first + "\n"
	for i := 1; i <= rungs; i++ {
		text += fmt.Sprintf("a%d: &a%d %s\n", i, i, strings.ReplaceAll(rung, "*", fmt.Sprintf("*a%d", i-1)))
	}
	return text
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	for _, c := range []struct {
		name, text string
		line       int
		want       string
	}{
		{"text after a quote", "a:\n  b: 1\n  c: 2\n  d: \"x\" y\n  e: 3\n", 4, "check the indentation and the quotes"},
		{"wrong indent", "a:\n    b: 1\n    c: 2\n  d: 3\n", 4, "indentation"},
		{"colon in a value", "a: 1\nb: echo x: y\n", 2, `quote a value that holds ": "`},
		{"open quote", "a: 1\nb: \"x\nc: 2\n", 2, "a quote is not closed"},
		{"open bracket", "a: 1\nb: [x, y\nc: 2\n", 2, "a bracket is not closed"},
		{"tab", "a:\n  b: 1\n\tc: 2\n", 3, "indented with a tab"},
		{"no-break space", "a:\n\u00a0\u00a0b: 1\n", 2, "no-break space"},
		{"no-break space after a key", "a:\u00a01\n\nb: 1\n", 1, "no-break space"},
		{"no-break space after a dash", "# a:\u00a0b\na:\n  -\u00a0b\n", 3, "no-break space"},
		{"code fence", "```yaml\na: 1\n```\n", 1, "Markdown code fence"},
		{"Windows-1252", "a: 1\n# caf\xe9\n", 2, "save the file as UTF-8"},
		{"zeroed block", "a: 1\n\x00\x00\x00", 2, "U+0000"},
		{"UTF-32", "\xff\xfe\x00\x00a\x00\x00\x00", 1, "UTF-32"},
		{"UTF-16 without a mark", "a\x00:\x00 \x001\x00", 1, "UTF-16 without a byte order mark: save it as UTF-8"},
		{"half a character of UTF-16", "\xff\xfea\x00:\x00 \x001", 0, "middle of a character"},
		{"Windows-1252 after a mark", "\ufeffa: caf\xe9\n", 1, "save the file as UTF-8"},
		{"merge conflict", "a: 1\n<<<<<<< HEAD\nb: 2\n", 2, "merge conflict"},
		{"template", "a: 1\nb: {{ name }}\n", 2, "{{template}}"},
		{"unknown tag", "a: 1\nb: !hunter2 x\n", 2, "tag"},
		{"unknown anchor", "a: 1\nb: *hunter2\n", 2, "names no anchor"},
		{"cycle", "a: &a\n  - *a\n", 2, "contains it"},
		{"merge of text", "a:\n  <<: x\n", 2, "merges a mapping"},
		{"size", strings.Repeat("#", MaxBytes+1), 0, "limit of 4.0 MiB"},
		{"values", "[" + strings.Repeat("a,", MaxValues) + "]", 0, "limit of 100000 values"},
		{"nesting", strings.Repeat("[", 101) + strings.Repeat("]", 101), 1, "limit of 100 levels"},
		{"nesting beyond the parser's own limit", strings.Repeat("[", 20_000), 1, "limit of 100 levels"},
		{"nesting in JSON", strings.Repeat(`{"a":`, 101) + "1" + strings.Repeat("}", 101), 1, "limit of 100 levels"},
		{"nesting by aliases", aliasLadder("x", "[*]", 200), 100, "limit of 100 levels"},
		{"many aliases", aliasLadder("x", "[*,*,*,*,*,*,*,*,*]", 12), 7, "limit of 100000 values"},
		{"long aliases", aliasLadder(strings.Repeat("x", 1<<20), "[*,*,*,*,*]", 2), 3, "limit of 16 MiB"},
	} {
		_, err := Read([]byte(c.text))
		fault, ok := errors.AsType[*Error](err)
		if !ok || fault.Line != c.line || !strings.Contains(fault.Message, c.want) || strings.Contains(fault.Message, "hunter2") {
			t.Errorf("%s: got %#v, want line %d and %q", c.name, err, c.line, c.want)
		}
	}
}

func TestQuoteKeyHidesAValueJoinedToIt(t *testing.T) {
	if got, want := QuoteKey("token:hunter2"), `"token:..."`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{"a: &a [1, 0x_f, 1:2.5]\nb: {<<: {c: *a}}\n---\n- !!float 1", `{"a": [1e5, "\ud83d"]}`, "\xff\xfea\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, err := Read(data)
		if _, located := errors.AsType[*Error](err); err != nil && !located {
			t.Fatalf("an error without a place: %v", err)
		}
		for _, document := range documents {
			if text := document.Root.JSON(); document.Root.CheckFinite() == nil && !json.Valid(text) {
				t.Fatalf("not JSON: %s", text)
			}
		}
	})
}
