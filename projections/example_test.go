package projections_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/projections"
)

// Read an exported incident, and ask why a worker was there at one moment of it.
func Example() {
	ctx := context.Background()
	file, err := archive.OpenFile(ctx, "../cmd/tidelog/testdata/golden/format-1.tlog")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	history := projections.New(projections.Options{Source: file})

	node, err := history.Why(ctx, "i-714c", projections.AtSeq(441))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(node.Node, node.Reason, node.Holders[0].Kind, node.Holders[0].Class)
	// Output: i-714c9e41 busy actor Cache
}
