package fakegcs

import (
	"encoding/hex"

	"google.golang.org/grpc"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// exitFeed has every exit so far. An item's number is its place, counted from 1.
type exitFeed struct {
	items []*raypb.PollReply_Item
	// subscribers has the number of the last item that each has acknowledged, or came too late for.
	subscribers map[string]int64
	// grown is closed, and replaced, with each new item.
	grown chan struct{}
}

func newExitFeed() exitFeed {
	return exitFeed{subscribers: map[string]int64{}, grown: make(chan struct{})}
}

// Exit tells subscribers that a process on the node has ended. The test restarts the idle clocks.
func (s *Server) Exit(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &s.exits
	nodeID, _ := hex.DecodeString(id)
	item := &raypb.PollReply_Item{Exit: &raypb.PollReply_Exit{NodeId: nodeID}, Number: int64(len(f.items) + 1)}
	f.items = append(f.items, item)
	close(f.grown)
	f.grown = make(chan struct{})
}

// Subscribers returns how many listen for exits, and how many of those have acknowledged them all.
func (s *Server) Subscribers() (all, caughtUp int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, received := range s.exits.subscribers {
		if received == int64(len(s.exits.items)) {
			caughtUp++
		}
	}
	return len(s.exits.subscribers), caughtUp
}

func (s *Server) subscribe(request *raypb.SubscribeRequest) {
	if len(request.SubscriberId) != raypb.NodeIDSize {
		s.t.Errorf("a subscriber's id has %d bytes, which aborts a real GCS", len(request.SubscriberId))
	}
	f, id := &s.exits, string(request.SubscriberId)
	for _, command := range request.Commands {
		if _, known := f.subscribers[id]; command.Unsubscribe != nil {
			delete(f.subscribers, id)
		} else if !known {
			f.subscribers[id] = int64(len(f.items))
		}
	}
}

func (s *Server) poll(stream grpc.ServerStream, request *raypb.PollRequest) error {
	for {
		s.mu.Lock()
		f, reply := &s.exits, &raypb.PollReply{PublisherId: s.id}
		if received, known := f.subscribers[string(request.SubscriberId)]; known {
			received = min(max(received, request.Received), int64(len(f.items)))
			f.subscribers[string(request.SubscriberId)], reply.Items = received, f.items[received:]
		}
		grown := f.grown
		s.mu.Unlock()
		if len(reply.Items) > 0 {
			return stream.SendMsg(reply)
		}
		select {
		case <-grown:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}
