package ray

import (
	"bytes"
	"encoding/hex"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var groupResource = regexp.MustCompile(`_group_([0-9]+_)?[0-9a-f]{36}$`)

// plainNodes is the obvious reading of a reply, through the generated code.
func plainNodes(reply *raypb.StateReply) []dispatch.RayNode {
	nodes := []dispatch.RayNode{}
	for _, wire := range reply.GetState().GetNodes() {
		if len(wire.Id) != raypb.NodeIDSize || wire.Status == raypb.Node_DEAD {
			continue
		}
		node := dispatch.RayNode{Life: events.Life{RayID: hex.EncodeToString(wire.Id), InstanceID: wire.InstanceId, Type: wire.Type, IP: wire.Ip}}
		_, node.Head = wire.Total[headResource]
		maps.DeleteFunc(wire.Total, func(name string, _ float64) bool {
			return groupResource.MatchString(name) || strings.HasPrefix(name, "node:") && !strings.HasPrefix(name, implicitResource)
		})
		node.Total = events.ResourcesOf(wire.Total)
		node.InUse = node.Total.Minus(events.ResourcesOf(wire.Available))
		if delete(wire.Labels, nodeIDLabel); len(wire.Labels) > 0 {
			node.Labels = wire.Labels
		}
		switch wire.Status {
		case raypb.Node_IDLE:
			node.Activity, node.IdleFor = events.Idle, time.Duration(min(max(wire.IdleMs, 0), maxIdleMS))*time.Millisecond
		case raypb.Node_DRAINING:
			node.Activity = events.Draining
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func sampleReply(t testing.TB, freeCPUs float64, zone string) []byte {
	id := func(b byte) []byte { return bytes.Repeat([]byte{b}, raypb.NodeIDSize) }
	data, err := proto.Marshal(&raypb.StateReply{State: &raypb.State{
		Session: "session",
		Nodes: []*raypb.Node{
			{Id: id(1), Status: raypb.Node_IDLE, IdleMs: 7, Ip: "127.0.0.1", Total: amounts{headResource: 1, "memory": 1 << 34}, Available: amounts{"memory": 1 << 34}},
			{
				Id: id(2), Status: raypb.Node_RUNNING, InstanceId: "i-2", Type: "cpu", Labels: map[string]string{"zone": zone, nodeIDLabel: "02"},
				Total: amounts{"CPU": 4, "GPU": math.NaN(), "CPU_group_0_" + strings.Repeat("f", 36): 1}, Available: amounts{"CPU": freeCPUs},
			},
			{Id: id(3), Status: raypb.Node_DEAD},
		},
		Waiting: []*raypb.CountedShape{{Shape: &raypb.Shape{Resources: amounts{"CPU": 1}}, Count: 3}},
	}})
	must(t, err)
	return data
}

// FuzzDecode reads one reply after another, so that the second meets what the first left in the cache.
func FuzzDecode(f *testing.F) {
	f.Add(sampleReply(f, 1, "a"), sampleReply(f, 2, "a"))
	f.Add(sampleReply(f, 1, "a"), sampleReply(f, 1, "b"))
	f.Add(sampleReply(f, 1, "a")[:50], sampleReply(f, 0, ""))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		cache := newNodeCache()
		for _, data := range [][]byte{first, second} {
			got, err := cache.decodeState(data)
			var reply raypb.StateReply
			if proto.Unmarshal(data, &reply) != nil || reply.State == nil {
				continue
			}
			must(t, err)
			ids := map[string]bool{}
			for _, node := range reply.State.Nodes {
				ids[string(node.Id)] = true
			}
			if len(ids) == len(reply.State.Nodes) {
				expect(t, "nodes", got.nodes, plainNodes(&reply))
			}
			expect(t, "session", got.session, reply.State.Session)
		}
	})
}

func TestABrokenReplyIsNoEmptyCluster(t *testing.T) {
	whole := sampleReply(t, 1, "a")
	for size := range len(whole) {
		cache := newNodeCache()
		if got, err := cache.decodeState(whole[:size]); err == nil {
			t.Fatalf("the first %d bytes gave %+v", size, got)
		}
	}
}

func TestTheOrderOfMapsIsNoChange(t *testing.T) {
	cache := newNodeCache()
	first, err := cache.decodeState(sampleReply(t, 1, "a"))
	must(t, err)
	// Go, like Ray, writes maps in a different order each time.
	for range 20 {
		again, err := cache.decodeState(sampleReply(t, 1, "a"))
		must(t, err)
		if &again.nodes[1].Total[0] != &first.nodes[1].Total[0] || &again.nodes[1].InUse[0] != &first.nodes[1].InUse[0] {
			t.Fatal("an unchanged node was decoded again")
		}
	}
}

func TestNodesThatRayForgetsAreForgotten(t *testing.T) {
	cache := newNodeCache()
	_, err := cache.decodeState(sampleReply(t, 1, "a"))
	must(t, err)
	handedOut := map[string]events.Death{strings.Repeat("03", raypb.NodeIDSize): events.DeathExpected}
	cache.deaths = handedOut
	_, err = cache.decodeState([]byte{1<<3 | 2, 0})
	must(t, err)
	expect(t, "records, pending records, deaths and deaths handed out", []int{len(cache.records), len(cache.undescribed), len(cache.deaths), len(handedOut)}, []int{0, 0, 0, 1})
}

// BenchmarkDecode reads 10,000 nodes of which 2% have changed.
func BenchmarkDecode(b *testing.B) {
	gcs := fakegcs.Start(b)
	gcs.Populate("cpu", 10_000)
	r := newRig(b, gcs.Address, Options{Observe: true})
	var replies [2][]byte
	for i := range replies {
		gcs.Churn(200)
		r.viewAfter(0)
		replies[i] = slices.Clone(r.reply)
	}
	b.Run("ours", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			_, err := r.cluster.nodes.decodeState(replies[i%2])
			must(b, err)
		}
	})
	b.Run("generated", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			must(b, proto.Unmarshal(replies[i%2], &raypb.StateReply{}))
		}
	})
}
