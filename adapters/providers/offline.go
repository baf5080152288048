package providers

import (
	"encoding/json"
	"fmt"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/kuberay"
	"github.com/tidelog/tidelog/events"
)

// Offline is a cluster file or a RayCluster manifest, read without looking at anything else.
type Offline struct {
	Policy   events.Policy
	Log      clusteryaml.LogSettings
	Warnings []clusteryaml.Warning
	// File is nil for a manifest, whose pods the operator makes.
	File *clusteryaml.Config

	path     string
	manifest json.RawMessage
	// anyNamespace says that a manifest names none.
	anyNamespace bool
}

// ReadOffline reads either kind of file.
func ReadOffline(path string) (Offline, error) {
	data, err := clusteryaml.ReadFile(path)
	if err != nil {
		return Offline{}, err
	}
	if clusteryaml.IsManifest(data) {
		return readManifest(path, data)
	}
	options := clusteryaml.Options{Offline: true, Strict: true}
	config, err := clusteryaml.Parse(path, data, options)
	if err != nil {
		return Offline{}, err
	}
	return Offline{Policy: config.Policy, Log: config.Log, Warnings: config.Warnings, File: config, path: path}, nil
}

func readManifest(path string, data []byte) (Offline, error) {
	documents, err := clusteryaml.ReadDocuments(path, data)
	if err != nil {
		return Offline{}, err
	}
	clusters := rayClusters(documents)
	if len(clusters) != 1 {
		return Offline{}, fmt.Errorf("%s: the file holds %d RayClusters: give each a file of its own",
			path, len(clusters))
	}
	derived, err := kuberay.Parse(clusters[0])
	if err != nil {
		return Offline{}, fmt.Errorf("%s: %w", path, err)
	}
	config := Offline{Policy: derived.Policy, Log: derived.Log, Warnings: clusteryaml.RepeatedKeys(path, data)}
	config.path, config.manifest, config.anyNamespace = path, clusters[0], derived.AnyNamespace
	for _, warning := range derived.Warnings {
		config.Warnings = append(config.Warnings, clusteryaml.Warning{File: path, Message: warning})
	}
	return config, nil
}

// rayClusters looks into Lists too, as `kubectl get -o yaml` writes them.
func rayClusters(documents []json.RawMessage) (found []json.RawMessage) {
	for _, document := range documents {
		var object struct {
			Kind  string            `json:"kind"`
			Items []json.RawMessage `json:"items"`
		}
		if utiljson.Unmarshal(document, &object) != nil {
			continue
		}
		if object.Kind == "RayCluster" {
			found = append(found, document)
		}
		found = append(found, rayClusters(object.Items)...)
	}
	return found
}
