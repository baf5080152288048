package fakegcs

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// Tables are served as they are, up to a request's limit.
type Tables struct {
	Jobs   []*raypb.Job
	Actors []*raypb.Actor
	Groups []*raypb.Group
	// Tasks run, and Queued wait for a node. Past tasks answer a call that names no state.
	Tasks, Queued, Past []*raypb.Task
	// Store and Workers are the answer of every raylet that has none of its own.
	Workers []*raypb.RayletStats_Worker
	Store   *raypb.RayletStats_Store
}

type kvKey struct{ namespace, key string }

// SetTables replaces the tables.
func (s *Server) SetTables(tables Tables) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables = tables
}

// Put writes to the key-value store.
func (s *Server) Put(namespace, key, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kv[kvKey{namespace, key}] = []byte(value)
}

// Get reads from the key-value store.
func (s *Server) Get(namespace, key string) (value string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, found := s.kv[kvKey{namespace, key}]
	return string(data), found
}

// SetReport stores a report, as another autoscaler would.
func (s *Server) SetReport(report *raypb.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report = report
}

// Reported returns the stored report and config, and the lines published to drivers.
func (s *Server) Reported() (*raypb.Report, *raypb.Config, []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.report, s.config, slices.Clone(s.published)
}

// Ended returns the ids, in hex, of the actors and groups that it has been asked to end. They stay in the tables.
func (s *Server) Ended() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ended)
}

// answer returns nil for an unknown method.
func (s *Server) answer(method string, data []byte) proto.Message {
	switch method {
	case raypb.GetClusterID:
		return &raypb.ClusterIDReply{ClusterId: s.id}
	case raypb.Drain:
		return s.drain(decode(s, data, &raypb.DrainRequest{}))
	case raypb.GetDraining:
		return s.draining()
	case raypb.KillActor:
		s.ended = append(s.ended, hex.EncodeToString(decode(s, data, &raypb.KillRequest{}).ActorId))
	case raypb.RemoveGroup:
		s.ended = append(s.ended, hex.EncodeToString(decode(s, data, &raypb.RemoveGroupRequest{}).Id))
	case raypb.SetFloor:
		state := decode(s, s.demand, &raypb.State{})
		state.Floors = []*raypb.Floor{decode(s, data, &raypb.FloorRequest{}).Floor}
		s.demand = s.encode(state)
	case raypb.GetNodes:
		return s.nodeInfo(decode(s, data, &raypb.NodesRequest{}))
	case raypb.GetJobs:
		return &raypb.JobsReply{Jobs: s.tables.Jobs}
	case raypb.GetActors:
		return s.actors(decode(s, data, &raypb.ActorsRequest{}))
	case raypb.Subscribe:
		s.subscribe(decode(s, data, &raypb.SubscribeRequest{}))
	case raypb.GetGroups:
		return &raypb.GroupsReply{Groups: first(s.tables.Groups, decode(s, data, &raypb.GroupsRequest{}).Limit)}
	case raypb.GetTasks:
		return s.tasks(decode(s, data, &raypb.TasksRequest{}))
	case raypb.GetRayletStats:
		return &raypb.RayletStats{Store: s.tables.Store, Workers: s.tables.Workers}
	case raypb.ReportState:
		if report := decode(s, data, &raypb.ReportRequest{}).Report; report.GetVersion() >= s.report.GetVersion() {
			s.report = report
		}
	case raypb.ReportConfig:
		s.config = decode(s, data, &raypb.ConfigRequest{}).Config
	case raypb.Publish:
		for _, item := range decode(s, data, &raypb.PublishRequest{}).Items {
			s.published = append(s.published, item.GetLines().GetLines()...)
		}
	default:
		return s.answerKV(method, data)
	}
	return &raypb.Empty{}
}

func (s *Server) answerKV(method string, data []byte) proto.Message {
	switch method {
	case raypb.KVGet:
		request := decode(s, data, &raypb.GetRequest{})
		if value, found := s.kv[kvKey{string(request.Namespace), string(request.Key)}]; found {
			return &raypb.GetReply{Value: value}
		}
		return &raypb.GetReply{Outcome: &raypb.Outcome{Code: raypb.CodeNotFound}}
	case raypb.KVGetMany:
		request, reply := decode(s, data, &raypb.GetManyRequest{}), &raypb.GetManyReply{}
		for _, key := range request.Keys {
			if value, found := s.kv[kvKey{string(request.Namespace), string(key)}]; found {
				reply.Found = append(reply.Found, &raypb.Pair{Key: key, Value: value})
			}
		}
		return reply
	case raypb.KVPut:
		request := decode(s, data, &raypb.PutRequest{})
		key := kvKey{string(request.Namespace), string(request.Key)}
		_, found := s.kv[key]
		if request.Overwrite || !found {
			s.kv[key] = request.Value
		}
		return &raypb.PutReply{Added: !found}
	case raypb.KVDelete:
		request := decode(s, data, &raypb.GetRequest{})
		delete(s.kv, kvKey{string(request.Namespace), string(request.Key)})
		return &raypb.Empty{}
	case raypb.KVKeys:
		request, reply := decode(s, data, &raypb.KeysRequest{}), &raypb.KeysReply{}
		for each := range s.kv {
			if each.namespace == string(request.Namespace) && strings.HasPrefix(each.key, string(request.Prefix)) {
				reply.Keys = append(reply.Keys, []byte(each.key))
			}
		}
		return reply
	}
	return nil
}

func (s *Server) actors(request *raypb.ActorsRequest) *raypb.ActorsReply {
	rows := slices.DeleteFunc(slices.Clone(s.tables.Actors), func(actor *raypb.Actor) bool {
		return request.Filter != nil && request.Filter.State != nil && actor.State != *request.Filter.State
	})
	return &raypb.ActorsReply{Actors: first(rows, request.Limit)}
}

func (s *Server) tasks(request *raypb.TasksRequest) *raypb.TasksReply {
	rows, filter := s.tables.Tasks, request.Filter
	if len(filter.States) == 0 {
		rows = s.tables.Past
	} else if filter.States[0].State != "RUNNING" {
		rows = s.tables.Queued
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(task *raypb.Task) bool {
		ofAnother := !bytes.HasSuffix(task.Id, filter.ActorId)
		return ofAnother || slices.ContainsFunc(filter.Jobs, func(is *raypb.TasksRequest_JobIs) bool {
			return slices.Equal(is.JobId, task.JobId) == is.Negated
		}) || slices.ContainsFunc(filter.Names, func(is *raypb.TasksRequest_NameIs) bool {
			return slices.Equal(is.Name, task.GetInfo().GetName()) == is.Negated
		})
	})
	return &raypb.TasksReply{Tasks: first(rows, request.Limit)}
}

func (s *Server) nodeInfo(request *raypb.NodesRequest) *raypb.NodesReply {
	reply := &raypb.NodesReply{}
	for _, choice := range request.Choices {
		if n := s.byID[hex.EncodeToString(choice.Id)]; n != nil {
			reply.Nodes = append(reply.Nodes, n.info)
		}
	}
	if len(request.Choices) == 0 {
		for _, n := range s.nodes {
			reply.Nodes = append(reply.Nodes, n.info)
		}
	}
	return reply
}

func decode[M proto.Message](s *Server, data []byte, message M) M {
	if err := proto.Unmarshal(data, message); err != nil {
		s.t.Error(err)
	}
	return message
}

func first[T any](rows []T, limit int64) []T {
	if limit > 0 && int64(len(rows)) > limit {
		return rows[:limit]
	}
	return rows
}
