package user

import (
	"fmt"
	"testing"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
)

func TestAnExportIsRead(t *testing.T) {
	file, err := archive.OpenFile(t.Context(), "incident.tlog")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	askWhy(t, file)
	scan(t, file)
}

func TestAnArchiveIsRead(t *testing.T) {
	folder, err := archive.Open(t.Context(), archive.Options{Location: "archive", Cluster: "garage"})
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	askWhy(t, folder)
	scan(t, folder)
}

func askWhy(t *testing.T, source events.Source) {
	history := projections.New(projections.Options{Source: source})
	node, err := history.Why(t.Context(), "i-714c", projections.AtSeq(441))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(node.Node, node.Reason, node.Holders[0].Kind, node.Holders[0].Class)
	if want := "i-714c9e41 busy actor Cache\n"; got != want {
		t.Errorf("why gave %q, want %q", got, want)
	}
}

func scan(t *testing.T, source events.Source) {
	first, last, err := source.Bounds(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var reached events.Seq
	visit := func(state *aggregate.State, commit events.Commit) error {
		state.Fold(commit)
		reached = commit.Seq
		return nil
	}
	if _, err := replay.Scan(t.Context(), source, replay.ScanOptions{From: first, To: last, Visit: visit}); err != nil {
		t.Fatal(err)
	}
	if reached != last {
		t.Errorf("the scan ended at @%d, want @%d", reached, last)
	}
}
