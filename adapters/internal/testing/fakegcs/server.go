// Package fakegcs is a stand-in for Ray's GCS, served over real gRPC on loopback, for tests of faults
// and of scale. It schedules nothing: the test sets the nodes, the demand and the tables.
package fakegcs

import (
	"crypto/rand"
	"encoding/hex"
	"net"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// Server is one head. It also answers as the raylet of each of its nodes.
type Server struct {
	// Address is the host and port that it listens on.
	Address string

	t    testing.TB
	port int32

	mu    sync.Mutex
	grpc  *grpc.Server
	token string
	// wrongCluster answers a call that names another cluster.
	wrongCluster error
	calls        map[string]int
	faults       map[string]error
	hooks        map[string]func()
	cluster
}

// cluster is what a head forgets when it is replaced.
type cluster struct {
	id        []byte
	nodes     []*node
	byID      map[string]*node
	dead      []*node
	churned   int
	reads     int64
	demand    []byte
	kv        map[kvKey][]byte
	tables    Tables
	report    *raypb.Report
	config    *raypb.Config
	drains    []*raypb.DrainRequest
	published []string
	ended     []string
	exits     exitFeed
}

// Start serves a cluster with no nodes, not even a head, until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{
		Address: "127.0.0.1:0", t: t,
		wrongCluster: status.Error(codes.Unauthenticated, "WrongClusterID: this is another cluster"),
		calls:        map[string]int{}, faults: map[string]error{}, hooks: map[string]func(){},
	}
	s.Restart()
	t.Cleanup(s.Stop)
	return s
}

// Stop closes the port and every connection.
func (s *Server) Stop() {
	s.mu.Lock()
	server := s.grpc
	s.mu.Unlock()
	if server != nil {
		server.Stop()
	}
}

// Restart serves a new, empty cluster at the same address.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	listener, err := net.Listen("tcp", s.Address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.port == 0 {
		s.Address, s.port = listener.Addr().String(), int32(listener.Addr().(*net.TCPAddr).Port)
	}
	s.cluster = cluster{id: randomID(), byID: map[string]*node{}, kv: map[kvKey][]byte{}}
	server := grpc.NewServer(
		grpc.UnknownServiceHandler(s.serve), grpc.ForceServerCodecV2(raypb.Codec{}), grpc.MaxRecvMsgSize(512<<20),
	)
	s.grpc, s.exits = server, newExitFeed()
	go func() { _ = server.Serve(listener) }()
}

// RequireToken makes every call need the token.
func (s *Server) RequireToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = token
}

// RefuseLikeAnOlderRay answers a call that names another cluster as Ray 2.37 does.
func (s *Server) RefuseLikeAnOlderRay() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wrongCluster = status.Error(codes.Aborted, "AuthError")
}

// Fail makes one of raypb's methods return the error. Nil mends it.
func (s *Server) Fail(method string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[method] = err
}

// Before holds the next call of a method up until the hook has run. Other calls are served meanwhile.
func (s *Server) Before(method string, hook func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks[method] = hook
}

// Calls returns how often each method has been called since the last time that it was asked.
func (s *Server) Calls() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := s.calls
	s.calls = map[string]int{}
	return calls
}

func (s *Server) serve(_ any, stream grpc.ServerStream) error {
	var request raypb.Raw
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	method, _ := grpc.MethodFromServerStream(stream)
	s.runHook(method)
	if method == raypb.Poll {
		return s.poll(stream, decode(s, request, &raypb.PollRequest{}))
	}
	headers, _ := metadata.FromIncomingContext(stream.Context())
	reply, err := s.admitAndAnswer(method, headers, request)
	if err != nil {
		return err
	}
	return stream.SendMsg(&reply)
}

func (s *Server) runHook(method string) {
	s.mu.Lock()
	hook := s.hooks[method]
	delete(s.hooks, method)
	s.mu.Unlock()
	if hook != nil {
		hook()
	}
}

func (s *Server) admitAndAnswer(method string, headers metadata.MD, request []byte) (raypb.Raw, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A subscriber calls in the background, at times that no test controls.
	if method != raypb.Subscribe {
		s.calls[method]++
	}
	if s.token != "" && !slices.Contains(headers.Get("authorization"), "Bearer "+s.token) {
		return nil, status.Error(codes.Unauthenticated, "InvalidAuthToken: the token is missing or wrong")
	}
	if id := headers.Get("ray_cluster_id"); len(id) > 0 && id[0] != hex.EncodeToString(s.id) {
		return nil, s.wrongCluster
	}
	if err := s.faults[method]; err != nil {
		return nil, err
	}
	switch method {
	case raypb.GetState:
		if len(request) > 0 {
			s.t.Error("a state version was sent, which can abort a real GCS")
		}
		return s.appendState(nil, 1), nil
	case raypb.GetStatus:
		return s.appendState(s.encode(&raypb.StatusReply{Report: s.report}), 2), nil
	}
	reply := s.answer(method, request)
	if reply == nil {
		return nil, status.Error(codes.Unimplemented, method)
	}
	return s.encode(reply), nil
}

func (s *Server) encode(message proto.Message) []byte {
	data, err := proto.Marshal(message)
	if err != nil {
		s.t.Error(err)
	}
	return data
}

func randomID() []byte {
	id := make([]byte, raypb.NodeIDSize)
	rand.Read(id)
	return id
}
