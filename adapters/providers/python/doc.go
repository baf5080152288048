// Package python drives any of Ray's node providers: its own for GCP and Azure, and those of type external.
//
// The provider's class runs in a child process, on Ray's own Python. Such classes have no deadlines and no launch
// tokens, and may drop tags or forget nodes, so this package supervises the child and keeps a ledger of its launches.
//
// The drivers in bridge/ work around faults of Ray's GCP and Azure classes. A subclass gets those fixes only in the
// methods that it does not override, and a copy of a class gets none. These faults remain:
//
//   - GCP: credentials of type credentials_token are never refreshed, all nodes are in one zone, and no queued
//     resources are made.
//   - Azure: Ray's constructor probes the metadata addresses of several clouds, and Ray 2.37 needs use_internal_ips.
//
// None of this has met a real cloud. Ray's GCP and Azure classes have run against stand-ins for Compute Engine, the TPU
// API and Azure Resource Manager. Real Ray has run with fake_multinode, with an external provider of the tests, and on
// a two-host slice of the stand-in. A coordinator has granted hosts, but none joined Ray. aliyun, vsphere and spark
// have not been run.
package python
