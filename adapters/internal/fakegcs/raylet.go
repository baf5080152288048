package fakegcs

import (
	"net"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// raylet answers for one node, at a port of its own.
type raylet struct{ workers []*raypb.RayletStats_Worker }

// SetWorkers gives a node's raylet an answer of its own.
func (s *Server) SetWorkers(id string, workers ...*raypb.RayletStats_Worker) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.byID[id]
	if n.raylet == nil {
		n.raylet = &raylet{}
		n.info.Port = s.serveRaylet(n.raylet)
	}
	n.raylet.workers = nil
	for _, worker := range workers {
		n.raylet.workers = append(n.raylet.workers, proto.CloneOf(worker))
	}
}

func (s *Server) serveRaylet(r *raylet) (port int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		s.mu.Lock()
		s.calls[raypb.GetRayletStats]++
		stats, err := &raypb.RayletStats{Workers: r.workers}, s.faults[raypb.GetRayletStats]
		s.mu.Unlock()
		if err != nil {
			return err
		}
		return stream.SendMsg(stats)
	}))
	s.t.Cleanup(server.Stop)
	go func() { _ = server.Serve(listener) }()
	return int32(listener.Addr().(*net.TCPAddr).Port)
}
