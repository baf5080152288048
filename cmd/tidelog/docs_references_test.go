package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manualPages names the README and the pages under docs, from the top of the repository.
func manualPages(t *testing.T) []string {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join("..", "..", "docs"))
	if err != nil {
		t.Fatal(err)
	}
	pages := []string{"README.md"}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".md" {
			pages = append(pages, filepath.Join("docs", entry.Name()))
		}
	}
	return pages
}

// anchors gives the names by which a link reaches each heading of a page.
func anchors(text string) []string {
	var names []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(text, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	for _, page := range append(manualPages(t), "CHANGELOG.md") {
		for _, link := range regexp.MustCompile(`\]\(([^:)]+)\)`).FindAllStringSubmatch(readDoc(t, page), -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(filepath.Join("..", "..", target)); err != nil {
				t.Errorf("%s links to %s: %v", page, link[1], err)
			} else if anchor != "" && !slices.Contains(anchors(readDoc(t, target)), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", page, link[1])
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	readme := readDoc(t, "README.md")
	for _, page := range manualPages(t)[1:] {
		if !strings.Contains(readme, "("+page+")") {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}

func TestEveryFlagThatTheManualGivesACommandExists(t *testing.T) {
	call := regexp.MustCompile("(?m)(?:^|[`']|\\$ |-- )tidelog ([a-z]+)([^`'#\n]*)")
	flag := regexp.MustCompile(` --([a-z-]+)`)
	checked := 0
	for _, page := range manualPages(t) {
		for _, match := range call.FindAllStringSubmatch(readDoc(t, page), -1) {
			command, _, err := newRoot().Find(match[1:2])
			for _, name := range flag.FindAllStringSubmatch(match[2], -1) {
				checked++
				if err != nil || name[1] != "help" && command.Flag(name[1]) == nil {
					t.Errorf("%s: there is no `tidelog %s --%s`", page, match[1], name[1])
				}
			}
		}
	}
	if checked == 0 {
		t.Error("the manual shows no flag")
	}
}
