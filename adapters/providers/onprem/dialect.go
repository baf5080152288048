package onprem

import (
	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

// Dialect is how the files of on-premises clusters are read.
var Dialect = clusteryaml.Dialect{
	Name: "local", ListedHosts: true,
	MaxWorkers: events.Unlimited, HeadType: clusteryaml.LocalType, WorkerStart: clusteryaml.HostStart,
}
