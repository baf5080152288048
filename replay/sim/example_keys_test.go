package sim

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

// The tests of cmd/tidelog play the example.
func TestTheExampleShowsEveryKeyAndFault(t *testing.T) {
	documents, err := clusteryaml.ReadDocuments("every-key.yaml", []byte(Example))
	if err != nil {
		t.Fatal(err)
	}
	var file map[string]any
	if err := json.Unmarshal(documents[0], &file); err != nil {
		t.Fatal(err)
	}
	shown := map[string]bool{}
	notePaths(shown, "", file)
	for _, nodeType := range file["node_types"].(map[string]any) {
		notePaths(shown, "TYPE.", nodeType)
	}
	settings, typeSettings := events.SettingNames()
	ownKeys := slices.Collect(maps.Keys(typeKeys(&events.NodeType{}, &machineKind{}, &difference{})))
	for prefix, keys := range map[string][]string{
		"": keysOf[scenarioFile](), "settings.": settings,
		"TYPE.": slices.Concat(typeSettings, ownKeys), "TYPE.shows.": keysOf[difference](),
		"story.": keysOf[entry](), "story.fault.": keysOf[fault](), "story.operator.": keysOf[operation](),
		"story.expect.": keysOf[expectation](), "story.submit.": keysOf[work](),
	} {
		for _, key := range keys {
			if !shown[prefix+key] && !shown[prefix+"owns."+key] {
				t.Errorf("every-key.yaml lacks %s%s", prefix, key)
			}
		}
	}
	for _, kind := range faultKinds {
		if !strings.Contains(Example, "#   "+kind+" ") {
			t.Errorf("every-key.yaml does not explain the fault %s", kind)
		}
	}
}

// notePaths enters the dotted path of each key in a value. A list adds nothing to a path.
func notePaths(paths map[string]bool, prefix string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			notePaths(paths, prefix, item)
		}
	case map[string]any:
		for key, inner := range value {
			paths[prefix+key] = true
			notePaths(paths, prefix+key+".", inner)
		}
	}
}

func keysOf[T any]() (keys []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
