package raypb

import (
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// laterRay has the moved services of releases after 2.54, and made-up numbers.
const laterRay = `name: "later.proto" package: "ray.rpc" syntax: "proto3"
enum_type {name: "Channel" value {name: "RAY_LOG_CHANNEL" number: 0} value {name: "GCS_WORKER_DELTA_CHANNEL" number: 3}}
message_type {name: "Nothing"}
message_type {name: "Lines" field {name: "lines" number: 1 type: TYPE_STRING label: LABEL_REPEATED}}
message_type {name: "Item"
  field {name: "channel_type" number: 2 type_name: "Channel" type: TYPE_ENUM}
  field {name: "log_batch_message" number: 3 type_name: "Lines" type: TYPE_MESSAGE}
  field {name: "error_info_message" number: 12 type_name: "Lines" type: TYPE_MESSAGE}}
message_type {name: "Publish" field {name: "pub_messages" number: 1 type_name: "Item" type: TYPE_MESSAGE label: LABEL_REPEATED}}
service {name: "InternalPubSubGcsService" method {name: "GcsPublish" input_type: "Publish" output_type: "Nothing"}}
service {name: "ObservabilityPubSubService" method {name: "GcsPublish" input_type: "Publish" output_type: "Nothing"}}

message_type {name: "Worker"
  field {name: "port" number: 1 type: TYPE_INT64}
  field {name: "num_pending_tasks" number: 2 type: TYPE_INT32}
  field {name: "num_executed_tasks" number: 3 type: TYPE_INT32}
  field {name: "worker_id" number: 4 type: TYPE_BYTES}
  field {name: "objects_total" number: 5 type: TYPE_INT64}
  field {name: "num_running_tasks" number: 7 type: TYPE_INT64}
  field {name: "pid" number: 18 type: TYPE_INT64}
  field {name: "num_owned_objects" number: 21 type: TYPE_INT64}
  field {name: "num_owned_actors" number: 20 type: TYPE_INT64}}
message_type {name: "Stats" field {name: "core_workers_stats" number: 1 type_name: "Worker" type: TYPE_MESSAGE label: LABEL_REPEATED}}
message_type {name: "Id" field {name: "placement_group_id" number: 1 type: TYPE_BYTES}}
message_type {name: "Amount" field {name: "key" number: 1 type: TYPE_STRING} field {name: "value" number: 2 type: TYPE_DOUBLE}}
message_type {name: "Bundle"
  field {name: "bundle_id" number: 1 type_name: "Id" type: TYPE_MESSAGE}
  field {name: "unit_resources" number: 2 type_name: "Amount" type: TYPE_MESSAGE label: LABEL_REPEATED}}
message_type {name: "Remove"
  field {name: "placement_group_id" number: 1 type: TYPE_BYTES}
  field {name: "bundle_specs" number: 2 type_name: "Bundle" type: TYPE_MESSAGE label: LABEL_REPEATED}}
service {name: "NodeManagerService"
  method {name: "GetNodeStats" input_type: "Nothing" output_type: "Stats"}
  method {name: "RemovePlacementGroupBundles" input_type: "Remove" output_type: "Nothing"}}

message_type {name: "Node" field {name: "node_id" number: 1 type: TYPE_BYTES} field {name: "renamed_port" number: 5 type: TYPE_INT32}}
message_type {name: "Ask" field {name: "node_selector" number: 2 type_name: "Node" type: TYPE_MESSAGE}}
message_type {name: "Nodes" field {name: "node_info_list" number: 2 type_name: "Node" type: TYPE_MESSAGE label: LABEL_REPEATED}}
service {name: "NodeInfoGcsService" method {name: "GetAllNodeInfo" input_type: "Ask" output_type: "Nodes"}}`

// A peer is a server with its own description, and the dialect learnt from it.
type peer struct {
	t       *testing.T
	files   *protoregistry.Files
	conn    *grpc.ClientConn
	dialect Dialect
	replies chan Raw
	calls   chan receivedCall
}

type receivedCall struct {
	path    string
	request Raw
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startPeer(t *testing.T, description string) *peer {
	t.Helper()
	p, file := &peer{t: t, replies: make(chan Raw, 1), calls: make(chan receivedCall, 1)}, &descriptorpb.FileDescriptorProto{}
	must(t, prototext.Unmarshal([]byte(description), file))
	var err error
	p.files, err = protodesc.NewFiles(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
	must(t, err)
	server := grpc.NewServer(grpc.ForceServerCodecV2(Codec{}), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var call receivedCall
		call.path, _ = grpc.MethodFromServerStream(stream)
		if err := stream.RecvMsg(&call.request); err != nil {
			return err
		}
		p.calls <- call
		return stream.SendMsg(new(<-p.replies))
	}))
	reflectionpb.RegisterServerReflectionServer(server, reflection.NewServerV1(reflection.ServerOptions{Services: server, DescriptorResolver: p.files}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	p.conn, err = grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(Codec{})))
	must(t, err)
	t.Cleanup(func() { _ = p.conn.Close() })
	p.dialect, err = Learn(t.Context(), p.conn)
	must(t, err)
	return p
}

// exchange expects the request at a path. What arrives and what is answered are in the peer's own words.
func (p *peer) exchange(method string, request, reply proto.Message, path, arrives, answer string) {
	t := p.t
	t.Helper()
	found, err := p.files.FindDescriptorByName(protoreflect.FullName("ray.rpc." + strings.ReplaceAll(path, "/", ".")))
	must(t, err)
	theirs := found.(protoreflect.MethodDescriptor)
	want, got, answered := dynamicpb.NewMessage(theirs.Input()), dynamicpb.NewMessage(theirs.Input()), dynamicpb.NewMessage(theirs.Output())
	must(t, prototext.Unmarshal([]byte(arrives), want))
	must(t, prototext.Unmarshal([]byte(answer), answered))
	data, err := proto.Marshal(answered)
	must(t, err)
	p.replies <- data
	must(t, p.dialect.Invoke(t.Context(), p.conn, method, request, reply))
	call := <-p.calls
	must(t, proto.Unmarshal(call.request, got))
	if call.path != "/ray.rpc."+path || !proto.Equal(got, want) {
		t.Errorf("%s got {%v}, want {%v} at %s", call.path, got, want, path)
	}
}

func TestMovedCallsAndChannelsAreFollowed(t *testing.T) {
	p := startPeer(t, laterRay)
	item := &PublishRequest_Item{Channel: Channel_RAY_LOG_CHANNEL, Lines: &PublishRequest_Lines{Ip: "dropped", Lines: []string{"a", "b"}}}
	p.exchange(Publish, &PublishRequest{Items: []*PublishRequest_Item{item}}, &Acknowledgement{},
		"ObservabilityPubSubService/GcsPublish", `pub_messages {channel_type: RAY_LOG_CHANNEL log_batch_message {lines: ["a", "b"]}}`, "")

	bundle := &BundleRequest_Bundle{Id: &BundleRequest_Id{Group: []byte("g")}, Resources: map[string]float64{"GPU": 0.5}}
	p.exchange(CancelBundle, &CancelRequest{Bundle: bundle, Group: []byte("g"), Bundles: []*BundleRequest_Bundle{bundle}}, &Empty{},
		"NodeManagerService/RemovePlacementGroupBundles",
		`placement_group_id: "g" bundle_specs {bundle_id {placement_group_id: "g"} unit_resources {key: "GPU" value: 0.5}}`, "")
}

func TestRenumberedFieldsAreReadByName(t *testing.T) {
	var stats RayletStats
	startPeer(t, laterRay).exchange(GetRayletStats, &RayletStatsRequest{}, &stats, "NodeManagerService/GetNodeStats", "",
		`core_workers_stats {port: 80 pid: 1 num_pending_tasks: 2 worker_id: "w" num_owned_objects: 3 num_owned_actors: 4}`)
	want := &RayletStats{Workers: []*RayletStats_Worker{{PendingTasks: 2, Id: []byte("w"), OwnedObjects: 3, OwnedActors: 4}}}
	if !proto.Equal(&stats, want) {
		t.Errorf("got %v", &stats)
	}
}

func TestAFieldThatIsRenamedInPlaceIsKeptUnlessItIsNoLongerAList(t *testing.T) {
	var reply NodesReply
	request := &NodesRequest{Choices: []*NodesRequest_Choice{{Id: []byte("a")}, {Id: []byte("b")}}}
	startPeer(t, laterRay).exchange(GetNodes, request, &reply, "NodeInfoGcsService/GetAllNodeInfo", "", `node_info_list {node_id: "a" renamed_port: 7}`)
	if len(reply.Nodes) != 1 || reply.Nodes[0].Port != 7 {
		t.Errorf("got %v", &reply)
	}
}

func TestWhatCannotBeSaidSafelyIsNotSent(t *testing.T) {
	p := startPeer(t, strings.NewReplacer("num_owned_actors", "num_actors", "RAY_LOG_CHANNEL", "LOGS").Replace(laterRay))
	p.replies <- nil
	for method, want := range map[string]string{
		GetRayletStats: "its Worker has no num_owned_actors", Publish: "it has no RAY_LOG_CHANNEL", ReportConfig: "it has no such call",
	} {
		err := p.dialect.Invoke(t.Context(), p.conn, method, &Empty{}, &Empty{})
		if p.dialect.Has(method) || status.Code(err) != codes.Unimplemented || status.Convert(err).Message() != want || len(p.calls) > 0 {
			t.Fatalf("%s: got %v and %d calls, want %q", method, err, len(p.calls), want)
		}
	}
}
