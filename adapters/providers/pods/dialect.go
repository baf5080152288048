package pods

import "github.com/tidelog/tidelog/adapters/clusteryaml"

// Dialect is how the files of clusters of plain pods are read.
var Dialect = clusteryaml.Dialect{
	Name: "kubernetes", Pods: true,
	MaxWorkers: clusteryaml.DefaultMaxWorkers, HeadType: "head_node", WorkerStart: clusteryaml.CloudStart,
}
