package ray

import (
	"context"
	"errors"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// maxSearched is the largest cluster in which every raylet is asked for its workers' references. In a larger one, a
// node that owns any object stays.
const maxSearched = 100

var errTooManyReferences = errors.New("the cluster's references cannot all be read")

// references has, by an object's id, the node whose processes hold it, or "" if those of several nodes do. Ray tells
// nobody who has borrowed an object, so this takes a call to every node. A reference that was pickled by hand, and that
// no process has unpickled, is not seen.
type references map[string]string

func (c *Client) readReferences(ctx context.Context, h *head) (references, error) {
	view := c.latest.Load()
	if view == nil || view.head != h || len(view.Nodes) > maxSearched {
		return nil, errTooManyReferences
	}
	rayIDs := make([]string, len(view.Nodes))
	for i := range view.Nodes {
		rayIDs[i] = view.Nodes[i].RayID
	}
	held, request := references{}, &raypb.RayletStatsRequest{WithReferences: true}
	for i, answer := range c.askRaylets(ctx, h, rayIDs, request, rayletTimeout) {
		workers, err := answer.whole()
		if err != nil {
			return nil, err
		}
		for _, worker := range workers {
			if int64(len(worker.References)) < worker.ReferenceCount {
				return nil, errTooManyReferences
			}
			held.add(rayIDs[i], worker.References)
		}
	}
	return held, nil
}

func (r references) add(rayID string, held []*raypb.RayletStats_Reference) {
	for _, each := range held {
		if node, known := r[string(each.ObjectId)]; known && node != rayID {
			r[string(each.ObjectId)] = ""
		} else {
			r[string(each.ObjectId)] = rayID
		}
	}
}

// countBeyond counts the objects that a node other than this one holds.
func (r references) countBeyond(rayID string, objects []*raypb.RayletStats_Reference) (count int) {
	for _, each := range objects {
		if node, known := r[string(each.ObjectId)]; known && node != rayID {
			count++
		}
	}
	return count
}
