package kuberay

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

const (
	// settingsAnnotation holds, as YAML, what a cluster file has under provider.tidelog.
	settingsAnnotation = "tidelog/settings"
	settingsPlace      = "annotation " + settingsAnnotation
	// settingsDepth is that of node_types.GROUP.SETTING.
	settingsDepth = 3
)

func (d *derivation) settings() error {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(d.cluster.Metadata.Annotations[settingsAnnotation]), &document); err != nil {
		return fmt.Errorf("%s: %w", settingsPlace, err)
	}
	if len(document.Content) == 0 {
		return nil
	}
	if document.Content[0].Kind != yaml.MappingNode {
		return fmt.Errorf("%s: write one `setting: value` a line", settingsPlace)
	}
	return d.applySettings("", document.Content[0], 1)
}

// applySettings never follows an alias, so its work is bounded by the annotation's length.
func (d *derivation) applySettings(prefix string, mapping *yaml.Node, depth int) error {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := prefix+mapping.Content[i].Value, mapping.Content[i+1]
		place := fmt.Sprintf("%s, line %d", settingsPlace, mapping.Content[i].Line)
		d.warnIfRepeated(key, mapping.Content[i].Line, value)
		switch {
		case key == clusteryaml.JobMetadataKey:
			if err := d.jobMetadataKeys(value); err != nil {
				return fmt.Errorf("%s: %s %w", place, key, err)
			}
		case value.Kind == yaml.MappingNode && depth < settingsDepth:
			if err := d.applySettings(key+".", value, depth+1); err != nil {
				return err
			}
		case value.Kind != yaml.ScalarNode:
			return fmt.Errorf("%s: %q takes a single value", place, key)
		case key == clusteryaml.ArchiveKey || key == clusteryaml.EphemeralKey:
			if err := d.log.Set(key, value.Value); err != nil {
				return fmt.Errorf("%s: %s %w", place, key, err)
			}
		default:
			// Removing a group must not wait for its settings to be removed too.
			if err := d.policy.Set(key, value.Value); errors.Is(err, events.ErrNoSuchType) {
				d.warn("%s: %v", place, err)
			} else if err != nil {
				return fmt.Errorf("%s: %w", place, err)
			}
		}
	}
	return nil
}

func (d *derivation) jobMetadataKeys(list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode {
		return errors.New(clusteryaml.JobMetadataForm)
	}
	var keys []string
	for _, item := range list.Content {
		if item.Kind != yaml.ScalarNode {
			return errors.New(clusteryaml.JobMetadataForm)
		}
		keys = append(keys, item.Value)
	}
	return d.policy.SetJobMetadataKeys(keys)
}

// warnIfRepeated does not refuse, as a cluster file may repeat a key too.
func (d *derivation) warnIfRepeated(key string, line int, value *yaml.Node) {
	outcome := "only the last value counts"
	if value.Kind == yaml.MappingNode {
		outcome = "the two are merged"
	}
	if earlier, repeated := d.settingLines[key]; repeated {
		d.warn("%s, line %d: %q is set again on line %d, and %s", settingsPlace, earlier, key, line, outcome)
	}
	d.settingLines[key] = line
}
