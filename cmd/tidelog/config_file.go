package main

import (
	"encoding/json"
	"fmt"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/kuberay"
	"github.com/tidelog/tidelog/events"
)

// An offlineConfig is a cluster file or a RayCluster manifest, read without looking at anything else.
type offlineConfig struct {
	policy   events.Policy
	warnings []clusteryaml.Warning
	// file is nil for a manifest, whose pods the operator makes.
	file *clusteryaml.Config
}

func readOffline(path string) (offlineConfig, error) {
	data, err := clusteryaml.ReadFile(path)
	if err != nil {
		return offlineConfig{}, err
	}
	if clusteryaml.IsManifest(data) {
		return readManifest(path, data)
	}
	config, err := clusteryaml.Parse(path, data, clusteryaml.Options{Offline: true})
	if err != nil {
		return offlineConfig{}, err
	}
	return offlineConfig{policy: config.Policy, warnings: config.Warnings, file: config}, nil
}

func readManifest(path string, data []byte) (offlineConfig, error) {
	documents, err := clusteryaml.ReadDocuments(path, data)
	if err != nil {
		return offlineConfig{}, err
	}
	clusters := rayClusters(documents)
	if len(clusters) != 1 {
		return offlineConfig{}, fmt.Errorf("%s: the file holds %d RayClusters: give each a file of its own", path, len(clusters))
	}
	policy, warnings, err := kuberay.Policy(clusters[0])
	if err != nil {
		return offlineConfig{}, fmt.Errorf("%s: %w", path, err)
	}
	config := offlineConfig{policy: policy}
	for _, warning := range warnings {
		config.warnings = append(config.warnings, clusteryaml.Warning{File: path, Message: warning})
	}
	return config, nil
}

// rayClusters looks into Lists too, as `kubectl get -o yaml` writes them.
func rayClusters(documents []json.RawMessage) (found []json.RawMessage) {
	for _, document := range documents {
		var object struct {
			Kind  string
			Items []json.RawMessage
		}
		if json.Unmarshal(document, &object) != nil {
			continue
		}
		if object.Kind == "RayCluster" {
			found = append(found, document)
		}
		found = append(found, rayClusters(object.Items)...)
	}
	return found
}
