// Package raytags holds the tags by which Ray's launcher and autoscalers recognise a cluster's machines.
// tidelog reads and writes the same ones, so that either side can take a cluster over from the other.
package raytags

import "github.com/tidelog/tidelog/events"

// The names of the tags.
const (
	Cluster = "ray-cluster-name"
	// Name is called "Name" on EC2.
	Name = "ray-node-name"
	// Kind is KindHead, KindWorker, or "unmanaged" for a node that no autoscaler touches.
	Kind = "ray-node-type"
	// Type is a key of available_node_types.
	Type         = "ray-user-node-type"
	Status       = "ray-node-status"
	LaunchHash   = "ray-launch-config"
	RuntimeHash  = "ray-runtime-config"
	ContentsHash = "ray-file-mounts-contents"
	Replica      = "ray-replica-index"
	// LaunchID is tidelog's own: the id of the launch that made or last restarted the instance.
	LaunchID = "tidelog-launch-id"
	// SetupHash is tidelog's own. It covers what RuntimeHash leaves out, such as per-type commands.
	SetupHash = "tidelog-setup"
)

// The values of Kind.
const (
	KindHead   = "head"
	KindWorker = "worker"
)

// The values of Status, in the order in which a worker passes through them.
const (
	StatusUninitialized = "uninitialized"
	StatusWaitingForSSH = "waiting-for-ssh"
	StatusSyncingFiles  = "syncing-files"
	StatusSettingUp     = "setting-up"
	StatusUpToDate      = "up-to-date"
	StatusUpdateFailed  = "update-failed"
)

// Worker describes a worker that is about to be launched.
type Worker struct {
	Cluster string
	Type    string
	// LaunchHash is in Ray's form, or Ray would replace the worker on taking it over.
	LaunchHash string
	Launch     events.UUID
}

// Tags returns the tags that the worker is launched with. On a reused instance they are laid over the old ones, so that
// its runtime hash survives and setup can be skipped.
func (w Worker) Tags() map[string]string {
	return map[string]string{
		Cluster:    w.Cluster,
		Name:       NodeName(w.Cluster, KindWorker),
		Kind:       KindWorker,
		Type:       w.Type,
		Status:     StatusUninitialized,
		LaunchHash: w.LaunchHash,
		LaunchID:   w.Launch.String(),
	}
}

// NodeName returns the value of Name for a machine of that kind.
func NodeName(cluster, kind string) string { return "ray-" + cluster + "-" + kind }

// Instance returns what tags say about an instance; its state, address and start are the provider's
// to add. A missing or unknown kind makes it unmanaged, so that it is left alone.
func Instance(id string, tags map[string]string) events.Instance {
	role := events.RoleUnmanaged
	switch tags[Kind] {
	case KindHead:
		role = events.RoleHead
	case KindWorker:
		role = events.RoleWorker
	}
	return events.Instance{
		ID:      id,
		Type:    tags[Type],
		Role:    role,
		Launch:  events.ParseUUID(tags[LaunchID]),
		SetUp:   tags[Status] == StatusUpToDate,
		Replica: tags[Replica],
	}
}
