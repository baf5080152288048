package gcptest

import (
	"regexp"
	"slices"
	"strings"
)

var filterWord = regexp.MustCompile(`[()]|[^()\s]+`)

// filter evaluates as much of Compute Engine's filter language as Ray and tidelog use.
type filter struct {
	words  []string
	item   object
	broken bool
}

// listPage answers a listing of Compute Engine.
func listPage(call Call, items []object) any {
	words := filterWord.FindAllString(call.Query.Get("filter"), -1)
	var kept []object
	for _, item := range items {
		f := filter{words: words, item: item}
		if len(words) == 0 || f.expression() {
			kept = append(kept, item)
		}
		if f.broken || len(f.words) > 0 {
			return invalid("Invalid list filter expression.")
		}
	}
	return page(call, "items", kept, 500)
}

func (f *filter) next() string {
	if len(f.words) == 0 {
		f.broken = true
		return ""
	}
	word := f.words[0]
	f.words = f.words[1:]
	return word
}

func (f *filter) expression() bool {
	result := f.term()
	for len(f.words) > 0 && slices.Contains([]string{"AND", "OR"}, f.words[0]) {
		operator, other := f.next(), f.term()
		if operator == "AND" {
			result = result && other
		} else {
			result = result || other
		}
	}
	return result
}

func (f *filter) term() bool {
	word := f.next()
	switch {
	case word == "NOT":
		return !f.term()
	case word == "(":
		result := f.expression()
		f.expect(")")
		return result
	case strings.HasSuffix(word, ":*"):
		return f.value(strings.TrimSuffix(word, ":*")) != ""
	}
	f.expect("=")
	return f.value(word) == strings.Trim(f.next(), `"`)
}

func (f *filter) expect(word string) {
	if f.next() != word {
		f.broken = true
	}
}

func (f *filter) value(path string) string {
	key, isLabel := strings.CutPrefix(path, "labels.")
	if isLabel {
		labels, _ := f.item["labels"].(map[string]string)
		return labels[key]
	}
	return text(f.item[path])
}
