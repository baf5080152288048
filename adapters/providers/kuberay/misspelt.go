package kuberay

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

// costlyKeys are those whose loss changes what a cluster costs. The API server drops a misspelt one, often silently.
var costlyKeys = []string{
	"replicas", "minReplicas", "maxReplicas", "numOfHosts", "idleTimeoutSeconds", "upscalingMode", "priority",
	"autoscalerOptions", "workerGroupSpecs",
}

// synonyms are what Ray's cluster file and other autoscalers call KubeRay's keys, without case and separators.
var synonyms = map[string]*regexp.Regexp{
	"minReplicas":        regexp.MustCompile(`^min(imum)?(workers?|nodes?|pods?|instances?|size|count)?$`),
	"maxReplicas":        regexp.MustCompile(`^max(imum)?(workers?|nodes?|pods?|instances?|size|count)?$`),
	"idleTimeoutSeconds": regexp.MustCompile(`^idletimeout(s|minutes)?$`),
	"upscalingMode":      regexp.MustCompile(`^upscalingspeed$`),
}

// mostSlips keeps a generated manifest from flooding the terminal.
const mostSlips = 200

// A proofreader finds the typos that Kubernetes ignores or takes literally.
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
	if p.wrong == nil && json.Unmarshal(data, reflect.New(schema).Interface()) != nil {
		p.wrong = at.says("%s", wrongType(written, schema))
	}
}

// object reports only near misses and misplaced keys, as each version of KubeRay has keys of its own.
func (p *proofreader) object(at place, written map[string]any, schema reflect.Type) {
	known := map[string]reflect.Type{}
	for field := range schema.Fields() {
		known[field.Tag.Get("json")] = field.Type
	}
	if strings.HasSuffix(at.name, "headGroupSpec") {
		// The head shares the type of a worker group, but not its scaling keys. Losing a zero does no harm.
		maps.DeleteFunc(known, func(key string, _ reflect.Type) bool {
			return homes[key] != "" && written[key] != nil && written[key] != int64(0)
		})
	}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if known[key] != nil {
			p.value(at.key(key), written[key], known[key])
		} else if meant := meantBy(key, written, slices.Sorted(maps.Keys(known))); meant != "" {
			p.ignored(at, key, meant)
		} else if advice := whereItBelongs(key); advice != "" {
			p.note(at.within(key).remark("%.64q is ignored; %s", key, advice))
		} else if key == "labels" {
			// tidelog does not read the labels of the cluster and of its pods, but Kubernetes does.
			p.value(at.key(key), written[key], reflect.TypeFor[map[string]any]())
		}
	}
}

// meantBy returns the known key that an unknown one stands for, or "".
func meantBy(key string, written map[string]any, known []string) string {
	if same := sameMeaning(key, known); same != "" {
		return same
	}
	meant := clusteryaml.Suggest(key, known)
	if !slices.Contains(costlyKeys, meant) || written[meant] != nil {
		return ""
	}
	return meant
}

var keyNoise = strings.NewReplacer("_", "", "-", "", "‘", "", "’", "", "“", "", "”", "")

// sameMeaning returns the known key that another is a synonym of, or differs from only in case and separators, or "".
func sameMeaning(key string, known []string) string {
	plain := strings.ToLower(keyNoise.Replace(key))
	for _, each := range known {
		if plain == strings.ToLower(each) || synonyms[each] != nil && synonyms[each].MatchString(plain) {
			return each
		}
	}
	return ""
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
		if homes[key] != "" {
			p.note(at.within(key).remark("%q is misplaced; it belongs %s", key, homes[key]))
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
