package kuberay

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

const (
	// settingsAnnotation holds, as YAML, what a cluster file has under provider.tidelog.
	settingsAnnotation = "tidelog/settings"
	// settingsDepth is that of node_types.GROUP.SETTING.
	settingsDepth = 3
)

// ownSettings is the place of the settings among a resource's own annotations.
var ownSettings = annotation(place{}, settingsAnnotation)

func annotation(of place, key string) place {
	return place{"annotation " + key, of.within("metadata", "annotations", key).path}
}

// settings reads the annotation of the head's pod template, which is part of every cluster that is made from a
// resource, and then the resource's own, which can be edited while a cluster runs.
func (d *derivation) settings() *Remark {
	inTemplate := annotation(d.at.key("headGroupSpec", "template"), settingsAnnotation)
	inTemplate.name += " of the head's template"
	texts := []settingsText{{inTemplate, string(d.Cluster.Head.Template.Metadata.Annotations[settingsAnnotation])}}
	own := d.metadata.Annotations[settingsAnnotation]
	if own != "" && d.kind == rayCronJob {
		d.warn(ownSettings.says("is ignored, as a RayCronJob does not pass its annotations on: move it to %s",
			d.at.key("headGroupSpec", "template", "metadata", "annotations").name))
	} else {
		texts = append(texts, settingsText{ownSettings, own})
	}
	for _, each := range texts {
		if fault := d.readSettings(each.at, each.text); fault != nil {
			return fault
		}
	}
	return d.review(texts)
}

// A settingsText is one annotation with settings.
type settingsText struct {
	at   place
	text string
}

func (d *derivation) readSettings(at place, text string) *Remark {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		fault := at.remark("%v", err)
		// The library has the line only in its message.
		_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &fault.Line)
		return fault
	}
	if len(document.Content) == 0 {
		return nil
	}
	if document.Content[0].Kind != yaml.MappingNode {
		return at.remark("write one `setting: value` a line")
	}
	d.settingsAt, d.settingLines = at, map[string]int{}
	return d.applySettings("", document.Content[0], 1)
}

// onLine makes a remark about a line of the settings.
func (d *derivation) onLine(line int, format string, args ...any) *Remark {
	return d.settingsAt.onLine(line, format, args...)
}

func (p place) onLine(line int, format string, args ...any) *Remark {
	remark := place{fmt.Sprintf("%s, line %d", p.name, line), p.path}.remark(format, args...)
	remark.Line = line
	return remark
}

// applySettings never follows an alias, so its work is bounded by the annotation's length.
func (d *derivation) applySettings(prefix string, mapping *yaml.Node, depth int) *Remark {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, line, value := prefix+mapping.Content[i].Value, mapping.Content[i].Line, mapping.Content[i+1]
		d.warnIfRepeated(key, line, value)
		switch {
		case key == clusteryaml.JobMetadataKey:
			if err := d.jobMetadataKeys(value); err != nil {
				return d.onLine(line, "%s %v", key, err)
			}
		case events.IsStructured(key):
			if fault := d.setStructured(key, line, value); fault != nil {
				return fault
			}
		case value.Kind == yaml.MappingNode && depth < settingsDepth:
			if fault := d.applySettings(key+".", value, depth+1); fault != nil {
				return fault
			}
		case value.Kind != yaml.ScalarNode:
			return d.onLine(line, "%q takes a single value", key)
		case key == clusteryaml.ArchiveKey || key == clusteryaml.EphemeralKey:
			if err := d.log.Set(key, value.Value); err != nil {
				return d.onLine(line, "%s %v", key, err)
			}
		default:
			// Removing a group must not wait for its settings to be removed too.
			if err := d.policy.Set(key, value.Value); errors.Is(err, events.ErrNoSuchType) {
				d.warn(d.onLine(line, "%v", err))
			} else if err != nil {
				return d.onLine(line, "%v", err)
			}
		}
	}
	return nil
}

func (d *derivation) setStructured(key string, line int, value *yaml.Node) *Remark {
	text := value.Value
	if value.Kind != yaml.ScalarNode {
		written, err := yaml.Marshal(value)
		if err != nil {
			return d.onLine(line, "%s: %v", key, err)
		}
		text = string(written)
	}
	err := d.policy.Set(key, text)
	if err == nil {
		return nil
	}
	remark := d.onLine(max(line, lineOf(value, err)), "%v", err)
	if !errors.Is(err, events.ErrNoSuchType) {
		return remark
	}
	d.warn(remark)
	return nil
}

// lineOf follows the path of an error about the settings as far as it leads. It gives 0 if that is nowhere.
func lineOf(node *yaml.Node, err error) (line int) {
	placed, ok := errors.AsType[*events.SettingError](err)
	if !ok {
		return 0
	}
	for _, step := range placed.Path {
		var next *yaml.Node
		for i, inner := range node.Content {
			switch {
			case node.Kind == yaml.SequenceNode && strconv.Itoa(i) == step:
				next, line = inner, inner.Line
			case node.Kind == yaml.MappingNode && i%2 == 0 && inner.Value == step:
				next, line = node.Content[i+1], inner.Line
			}
		}
		if next == nil {
			break
		}
		node = next
	}
	return line
}

// review looks at the settings of both annotations together.
func (d *derivation) review(texts []settingsText) *Remark {
	// Limits that are wrong as written are not the fault of a schedule.
	if fault := d.limits(); fault != nil {
		return fault
	}
	doubts, fault := d.policy.Review(events.Surroundings{Limits: d.limitsDuring})
	if fault != nil {
		return locate(texts, fault)
	}
	for _, doubt := range doubts {
		d.warn(locate(texts, doubt))
	}
	return nil
}

func (d *derivation) limitsDuring(scheduled *events.Policy) error {
	during := derivation{source: d.source, policy: *scheduled}
	if fault := during.limits(); fault != nil {
		return fault
	}
	return nil
}

// locate puts a remark of the review in the last annotation that has its setting.
func locate(texts []settingsText, err error) *Remark {
	for _, each := range slices.Backward(texts) {
		var document yaml.Node
		_ = yaml.Unmarshal([]byte(each.text), &document) // it has been read before
		for _, mapping := range document.Content {
			if line := lineOf(mapping, err); line > 0 {
				return each.at.onLine(line, "%v", err)
			}
		}
	}
	return ownSettings.remark("%v", err)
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
	if value.Kind == yaml.MappingNode && !events.IsStructured(key) {
		outcome = "the two are merged"
	}
	if earlier, repeated := d.settingLines[key]; repeated {
		d.warn(d.onLine(earlier, "%q is set again on line %d, and %s", key, line, outcome))
	}
	d.settingLines[key] = line
}
