// Package ray talks to an unmodified Ray head, and to its raylets, over gRPC. It implements [dispatch.Ray], and keeps
// the rule that a cluster has one autoscaler.
//
// Ray renumbers fields and moves calls between releases, so each new head is asked to describe its protocol.
//
// Real Ray 2.37, 2.39, 2.52 and 2.54 have been tested, with up to four workers. What later releases change was taken
// from Ray's source and has met only stand-ins: renamed services, tokens from Kubernetes, groups that are bound to a
// locality domain, and passive heads. A GCS that restarts from Redis has not been tested.
package ray
