// Package raypb holds the messages and method paths of Ray's gRPC services that tidelog uses.
package raypb

//go:generate go build -o ../../../bin/ google.golang.org/protobuf/cmd/protoc-gen-go
//go:generate protoc --plugin=../../../bin/protoc-gen-go --go_out=paths=source_relative:. ray.proto

import "google.golang.org/protobuf/proto"

const autoscaler = "/ray.rpc.autoscaler.AutoscalerStateService/"

// The methods of the GCS, by their paths in Ray 2.54.
const (
	GetState     = autoscaler + "GetClusterResourceState"
	GetStatus    = autoscaler + "GetClusterStatus"
	ReportState  = autoscaler + "ReportAutoscalingState"
	ReportConfig = autoscaler + "ReportClusterConfig"
	Drain        = autoscaler + "DrainNode"
	SetFloor     = autoscaler + "RequestClusterResourceConstraint"
	GetDraining  = "/ray.rpc.NodeResourceInfoGcsService/GetDrainingNodes"
	KillActor    = "/ray.rpc.ActorInfoGcsService/KillActorViaGcs"
	RemoveGroup  = "/ray.rpc.PlacementGroupInfoGcsService/RemovePlacementGroup"
	GetClusterID = "/ray.rpc.NodeInfoGcsService/GetClusterId"
	GetNodes     = "/ray.rpc.NodeInfoGcsService/GetAllNodeInfo"
	GetJobs      = "/ray.rpc.JobInfoGcsService/GetAllJobInfo"
	GetActors    = "/ray.rpc.ActorInfoGcsService/GetAllActorInfo"
	GetGroups    = "/ray.rpc.PlacementGroupInfoGcsService/GetAllPlacementGroup"
	GetTasks     = "/ray.rpc.TaskInfoGcsService/GetTaskEvents"
	KVGet        = "/ray.rpc.InternalKVGcsService/InternalKVGet"
	KVGetMany    = "/ray.rpc.InternalKVGcsService/InternalKVMultiGet"
	KVPut        = "/ray.rpc.InternalKVGcsService/InternalKVPut"
	KVDelete     = "/ray.rpc.InternalKVGcsService/InternalKVDel"
	KVKeys       = "/ray.rpc.InternalKVGcsService/InternalKVKeys"
	Publish      = "/ray.rpc.InternalPubSubGcsService/GcsPublish"
	Subscribe    = "/ray.rpc.InternalPubSubGcsService/GcsSubscriberCommandBatch"
	Poll         = "/ray.rpc.InternalPubSubGcsService/GcsSubscriberPoll"
)

// The methods of a raylet.
const (
	GetRayletStats = "/ray.rpc.NodeManagerService/GetNodeStats"
	PrepareBundle  = "/ray.rpc.NodeManagerService/PrepareBundleResources"
	CancelBundle   = "/ray.rpc.NodeManagerService/CancelResourceReserve"
	Resize         = "/ray.rpc.NodeManagerService/ResizeLocalResourceInstances"
)

// A signature has the messages of a method.
type signature struct{ request, reply proto.Message }

var signatures = map[string]signature{
	GetState:       {&Empty{}, &StateReply{}},
	GetStatus:      {&Empty{}, &StatusReply{}},
	ReportState:    {&ReportRequest{}, &Empty{}},
	ReportConfig:   {&ConfigRequest{}, &Empty{}},
	Drain:          {&DrainRequest{}, &DrainReply{}},
	SetFloor:       {&FloorRequest{}, &Empty{}},
	GetDraining:    {&Empty{}, &DrainingReply{}},
	KillActor:      {&KillRequest{}, &Acknowledgement{}},
	RemoveGroup:    {&RemoveGroupRequest{}, &Acknowledgement{}},
	GetNodes:       {&NodesRequest{}, &NodesReply{}},
	GetJobs:        {&JobsRequest{}, &JobsReply{}},
	GetActors:      {&ActorsRequest{}, &ActorsReply{}},
	GetGroups:      {&GroupsRequest{}, &GroupsReply{}},
	GetTasks:       {&TasksRequest{}, &TasksReply{}},
	KVGet:          {&GetRequest{}, &GetReply{}},
	KVGetMany:      {&GetManyRequest{}, &GetManyReply{}},
	KVPut:          {&PutRequest{}, &PutReply{}},
	KVDelete:       {&GetRequest{}, &Acknowledgement{}},
	KVKeys:         {&KeysRequest{}, &KeysReply{}},
	Publish:        {&PublishRequest{}, &Acknowledgement{}},
	Subscribe:      {&SubscribeRequest{}, &Empty{}},
	Poll:           {&PollRequest{}, &PollReply{}},
	GetRayletStats: {&RayletStatsRequest{}, &RayletStats{}},
	PrepareBundle:  {&BundleRequest{}, &BundleReply{}},
	CancelBundle:   {&CancelRequest{}, &Empty{}},
	Resize:         {&ResizeRequest{}, &ResizeReply{}},
}

// laterPaths are where releases after 2.54 have moved a method.
var laterPaths = map[string]string{
	Publish:      "/ray.rpc.ObservabilityPubSubService/GcsPublish",
	Subscribe:    "/ray.rpc.ControlPlanePubSubGcsService/GcsSubscriberCommandBatch",
	Poll:         "/ray.rpc.ControlPlanePubSubGcsService/GcsSubscriberPoll",
	CancelBundle: "/ray.rpc.NodeManagerService/RemovePlacementGroupBundles",
}

// Values of fields that ray.proto leaves as plain numbers.
const (
	NodeIDSize      = 28
	JobIDSize       = 4
	ActorIDSize     = 16
	GroupIDSize     = 18
	CodeNotFound    = 17
	DriverKind      = 1
	ActorUnready    = 0
	ActorPending    = 1
	ActorAlive      = 2
	ActorRestarting = 3
	ActorDead       = 4
	GroupRemoved    = 3
	NormalTask      = 0
	ConstructorTask = 1
	ActorTask       = 2
)
