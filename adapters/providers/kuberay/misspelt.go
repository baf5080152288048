package kuberay

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

// costlyKeys are those whose loss changes what a cluster costs. The API server drops a misspelt one, often silently.
var costlyKeys = []string{"replicas", "minReplicas", "maxReplicas", "numOfHosts", "idleTimeoutSeconds", "upscalingMode"}

// mostSlips keeps a generated manifest from flooding the terminal.
const mostSlips = 200

// A proofreader finds the typing slips that Kubernetes passes over or takes literally.
type proofreader struct{ slips []string }

// proofread walks a manifest beside the type that it is decoded into, so it covers every key that is read.
func proofread(manifest []byte) []string {
	var written any
	if json.Unmarshal(manifest, &written) != nil {
		return nil
	}
	var p proofreader
	p.value("", written, reflect.TypeFor[rayCluster]())
	return p.slips
}

func (p *proofreader) note(format string, args ...any) {
	if len(p.slips) < mostSlips {
		p.slips = append(p.slips, fmt.Sprintf(format, args...))
	}
}

func (p *proofreader) ignored(place, key, meant string) {
	if place != "" {
		place += ": "
	}
	p.note("%s%.64q is ignored; did you mean %q?", place, key, meant)
}

func (p *proofreader) value(place string, written any, schema reflect.Type) {
	switch written := written.(type) {
	case string:
		if complaint := clusteryaml.CurlyQuotes(written); complaint != "" {
			p.note("%s %s", place, complaint)
		}
	case []any:
		if schema.Kind() == reflect.Slice {
			for i, item := range written {
				p.value(fmt.Sprintf("%s[%d]", place, i), item, schema.Elem())
			}
		}
	case map[string]any:
		switch {
		case place == "status":
		case place == "metadata.annotations":
			p.annotations(place, written)
		case schema.Kind() == reflect.Struct:
			p.object(place, written, schema)
		default:
			p.names(place, written)
		}
	}
}

// object reports only near misses, as each version of KubeRay has keys of its own.
func (p *proofreader) object(place string, written map[string]any, schema reflect.Type) {
	known := map[string]reflect.Type{}
	for field := range schema.Fields() {
		known[field.Tag.Get("json")] = field.Type
	}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		inner := strings.TrimPrefix(place+"."+key, ".")
		if known[key] != nil {
			p.value(inner, written[key], known[key])
		} else if meant := meantBy(key, written, slices.Sorted(maps.Keys(known))); meant != "" {
			p.ignored(place, key, meant)
		} else if labels := labelsIn(key, written[key]); labels != nil {
			p.value(inner, labels, reflect.TypeFor[map[string]string]())
		}
	}
}

// meantBy returns the known key that an unknown one stands for, or "".
func meantBy(key string, written map[string]any, known []string) string {
	plain := strings.NewReplacer("_", "", "-", "").Replace(strings.Trim(key, "‘’“”"))
	if at := slices.IndexFunc(known, func(each string) bool { return strings.EqualFold(each, plain) }); at >= 0 {
		return known[at]
	}
	meant := clusteryaml.Suggest(key, known)
	if !slices.Contains(costlyKeys, meant) || written[meant] != nil {
		return ""
	}
	return meant
}

// labelsIn finds the labels of the cluster and of its pods. tidelog does not read them, but Kubernetes does.
func labelsIn(key string, value any) any {
	switch object, _ := value.(map[string]any); key {
	case "labels":
		return value
	case "metadata":
		return object["labels"]
	}
	return nil
}

// names looks at a mapping whose keys are the user's own, such as resources or labels.
func (p *proofreader) names(place string, written map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if complaint := clusteryaml.CurlyQuotes(key); complaint != "" {
			p.note("%s: the key %.64q %s", place, key, complaint)
		}
		value, _ := written[key].(string)
		if complaint := clusteryaml.CurlyQuotes(value); complaint != "" {
			p.note("%s: the value of %.64q %s", place, key, complaint)
		}
	}
}

func (p *proofreader) annotations(place string, written map[string]any) {
	own := []string{settingsAnnotation, journalAnnotation}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if key != settingsAnnotation && clusteryaml.Suggest(key, own) == settingsAnnotation {
			p.ignored(place, key, settingsAnnotation)
		}
	}
}
