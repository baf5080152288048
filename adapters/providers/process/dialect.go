package process

import (
	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

// Dialect is how the files of clusters on one machine are read.
var Dialect = clusteryaml.Dialect{
	Name: "process", Standalone: true, Processes: true,
	MaxWorkers: events.Unlimited, HeadType: "head", NodeTypes: "worker: {resources: {CPU: 1}}",
}
