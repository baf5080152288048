package fakegcs

import (
	"maps"
	"math"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// raylet answers for one node, at a port of its own.
type raylet struct {
	node    *node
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
		n.raylet = &raylet{node: n, bundles: map[string]bool{}}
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

func (s *Server) answerAsRaylet(r *raylet, method string, data []byte) (proto.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[method]++
	switch {
	case s.faults[method] != nil:
		return nil, s.faults[method]
	case method == raypb.GetRayletStats:
		return &raypb.RayletStats{Workers: r.workers}, nil
	case method == raypb.Resize:
		return s.resize(r.node, decode(s, data, &raypb.ResizeRequest{})), nil
	}
	// A cancellation has its bundle in the same field.
	group := string(decode(s, data, &raypb.BundleRequest{}).Bundles[0].GetId().GetGroup())
	switch {
	case method == raypb.CancelBundle:
		delete(r.bundles, group)
	case len(r.bundles) < bundleRoom:
		r.bundles[group] = true
		return &raypb.BundleReply{Prepared: true}, nil
	}
	return &raypb.BundleReply{}, nil
}

func (s *Server) resize(n *node, request *raypb.ResizeRequest) *raypb.ResizeReply {
	totals := map[string]float64{}
	maps.Copy(totals, n.Total)
	for name, wanted := range request.Totals {
		totals[name] = max(math.Floor(wanted*1e4)/1e4, n.InUse[name])
	}
	maps.DeleteFunc(totals, func(_ string, total float64) bool { return total == 0 })
	if len(request.Totals) > 0 {
		n.Total, n.IdleFor = maps.Clone(totals), 0
		s.refresh(n)
	}
	if n.Head {
		totals["node:__internal_head__"] = 1
	}
	return &raypb.ResizeReply{Totals: totals}
}

func (s *Server) serveRaylet(r *raylet) (port int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	serve := func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		var request raypb.Raw
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		s.runHook(method)
		reply, err := s.answerAsRaylet(r, method, request)
		if err != nil {
			return err
		}
		return stream.SendMsg(reply)
	}
	server := grpc.NewServer(grpc.ForceServerCodecV2(raypb.Codec{}), grpc.UnknownServiceHandler(serve))
	s.t.Cleanup(server.Stop)
	go func() { _ = server.Serve(listener) }()
	return int32(listener.Addr().(*net.TCPAddr).Port)
}
