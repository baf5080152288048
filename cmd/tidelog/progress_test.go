package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay/sim"
)

func TestReadsWithOneEndAreShownAsOne(t *testing.T) {
	log := &sim.Log{}
	for range 9 {
		log.Records = append(log.Records, events.Record{0})
	}
	var shown []string
	source := &watched{
		Source: log, finish: func() { shown = append(shown, "-") },
		report: func(done, total uint64) { shown = append(shown, fmt.Sprint(done, "/", total)) },
	}
	read := func(from, to, stop events.Seq) {
		for range source.Read(t.Context(), from, to) {
			if from++; from > stop {
				break
			}
		}
	}
	read(1, 5, 2)
	read(7, 7, 7)
	read(3, 5, 5)
	read(8, 9, 9)
	if got, want := strings.Join(shown, " "), "0/4 1/4 - 2/4 3/4 4/4 - 0/1 1/1 -"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
