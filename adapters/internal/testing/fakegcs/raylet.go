package fakegcs

import (
	"net"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// raylet answers for one node, at a port of its own.
type raylet struct {
	workers []*raypb.RayletStats_Worker
	// bundles are the groups of the prepared ones. There is room for bundleRoom.
	bundles map[string]bool
}

const bundleRoom = 3

// SetWorkers gives a node's raylet an answer of its own.
func (s *Server) SetWorkers(id string, workers ...*raypb.RayletStats_Worker) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.byID[id]
	if n.raylet == nil {
		n.raylet = &raylet{bundles: map[string]bool{}}
		n.info.Port = s.serveRaylet(n.raylet)
	}
	n.raylet.workers = nil
	for _, worker := range workers {
		n.raylet.workers = append(n.raylet.workers, proto.CloneOf(worker))
	}
}

// Bundles counts those that are prepared on a raylet which has been given workers.
func (s *Server) Bundles(id string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.byID[id].raylet.bundles)
}

func (s *Server) answerAsRaylet(r *raylet, method string, request *raypb.BundleRequest) (proto.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[method]++
	var group string
	if len(request.Bundles) > 0 {
		group = string(request.Bundles[0].GetId().GetGroup())
	}
	switch {
	case s.faults[method] != nil:
		return nil, s.faults[method]
	case method == raypb.GetRayletStats:
		return &raypb.RayletStats{Workers: r.workers}, nil
	case method == raypb.CancelBundle:
		delete(r.bundles, group)
	case len(r.bundles) < bundleRoom:
		r.bundles[group] = true
		return &raypb.BundleReply{Prepared: true}, nil
	}
	return &raypb.BundleReply{}, nil
}

func (s *Server) serveRaylet(r *raylet) (port int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		// A cancellation has its bundle in the same field.
		var request raypb.BundleRequest
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		reply, err := s.answerAsRaylet(r, method, &request)
		if err != nil {
			return err
		}
		return stream.SendMsg(reply)
	}))
	s.t.Cleanup(server.Stop)
	go func() { _ = server.Serve(listener) }()
	return int32(listener.Addr().(*net.TCPAddr).Port)
}
