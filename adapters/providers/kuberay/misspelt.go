package kuberay

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

// costlyKeys are those whose loss changes what a cluster costs. The API server drops a misspelt one, often silently.
var costlyKeys = []string{
	"replicas", "minReplicas", "maxReplicas", "numOfHosts", "idleTimeoutSeconds", "upscalingMode", "priority",
}

// mostSlips keeps a generated manifest from flooding the terminal.
const mostSlips = 200

// A proofreader finds the typing slips that Kubernetes passes over or takes literally.
type proofreader struct {
	slips []*Remark
	// wrong is the first value of a type that the schema does not have there.
	wrong *Remark
}

// proofread walks a manifest beside the type that it is decoded into, so it covers every key that is read.
func proofread[Schema any](manifest []byte) (p proofreader) {
	var written map[string]any
	if utiljson.Unmarshal(manifest, &written) == nil {
		p.value(place{}, written, reflect.TypeFor[Schema]())
	}
	return p
}

func (p *proofreader) note(slip *Remark) {
	if len(p.slips) < mostSlips {
		p.slips = append(p.slips, slip)
	}
}

func (p *proofreader) ignored(at place, key, meant string) {
	p.note(at.within(key).remark("%.64q is ignored; did you mean %q?", key, meant))
}

func (p *proofreader) value(at place, written any, schema reflect.Type) {
	if schema.Kind() == reflect.Pointer {
		schema = schema.Elem()
	}
	list, isList := written.([]any)
	mapping, isMapping := written.(map[string]any)
	switch {
	case isList && schema.Kind() == reflect.Slice:
		for i, item := range list {
			p.value(at.index(i), item, schema.Elem())
		}
	case isMapping && schema.Kind() == reflect.Struct:
		p.object(at, mapping, schema)
	case isMapping && schema.Kind() == reflect.Map:
		p.names(at, mapping, schema.Elem())
	default:
		p.checkType(at, written, schema)
		if text, _ := written.(string); clusteryaml.CurlyQuotes(text) != "" {
			p.note(at.says("%s", clusteryaml.CurlyQuotes(text)))
		}
	}
}

func (p *proofreader) checkType(at place, written any, schema reflect.Type) {
	data, _ := json.Marshal(written) // it came from JSON
	wrong, is := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(data, reflect.New(schema).Interface()))
	if is && p.wrong == nil {
		p.wrong = at.remark("found %s where the schema has %s", wrong.Value, schemaWords[wrong.Type.Kind()])
	}
}

var schemaWords = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Int32: "a whole number", reflect.Int64: "a whole number",
	reflect.String: "text", reflect.Slice: "a list", reflect.Map: "a mapping", reflect.Struct: "a mapping",
}

// object reports only near misses, as each version of KubeRay has keys of its own.
func (p *proofreader) object(at place, written map[string]any, schema reflect.Type) {
	known := map[string]reflect.Type{}
	for field := range schema.Fields() {
		known[field.Tag.Get("json")] = field.Type
	}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if known[key] != nil {
			p.value(at.key(key), written[key], known[key])
		} else if meant := meantBy(key, written, slices.Sorted(maps.Keys(known))); meant != "" {
			p.ignored(at, key, meant)
		} else if key == "labels" {
			// tidelog does not read the labels of the cluster and of its pods, but Kubernetes does.
			p.value(at.key(key), written[key], reflect.TypeFor[map[string]any]())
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

// names looks at a mapping whose keys are the user's own, such as resources or labels.
func (p *proofreader) names(at place, written map[string]any, values reflect.Type) {
	for _, key := range slices.Sorted(maps.Keys(written)) {
		p.checkType(at.key(key), written[key], values)
		if strings.HasSuffix(at.name, "metadata.annotations") {
			// Annotations may be prose, curly quotes and all.
			own := []string{settingsAnnotation, journalAnnotation}
			if key != settingsAnnotation && clusteryaml.Suggest(key, own) == settingsAnnotation {
				p.ignored(at, key, settingsAnnotation)
			}
			continue
		}
		if complaint := clusteryaml.CurlyQuotes(key); complaint != "" {
			p.note(at.within(key).remark("the key %.64q %s", key, complaint))
		}
		value, _ := written[key].(string)
		if complaint := clusteryaml.CurlyQuotes(value); complaint != "" {
			p.note(at.within(key).remark("the value of %.64q %s", key, complaint))
		}
	}
}
