// Package aws runs a cluster's workers on EC2, under the tags that Ray's own launcher and autoscalers use. It tags,
// starts and ends only instances that are tagged as this cluster's workers.
//
// It has not run against real AWS. Launches, tags, subnets, templates, stops and sweeps are tested against moto.
// Stand-ins written from AWS's documentation cover what moto lacks: client tokens, partial grants, stale reads, lost
// replies, error codes, paging, termination protection, persistent spot requests, spot notices and prices. IAM
// policies, instance-profile credentials and EC2's real rate limits are untested.
package aws
