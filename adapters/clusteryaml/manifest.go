package clusteryaml

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
)

// rayKinds are KubeRay's resources.
var rayKinds = []string{"RayCluster", "RayJob", "RayService", "RayCronJob"}

// Object is one Kubernetes object of a manifest.
type Object struct {
	Kind string

	node *tree.Node
	// text is the whole file.
	text []byte
}

// IsManifest reports whether a file holds one of KubeRay's resources, alone, among other documents or in a List.
// It parses only files in which the name of such a kind occurs.
func IsManifest(data []byte) bool {
	text, err := tree.Decode(data)
	occurs := func(kind string) bool { return bytes.Contains(text, []byte(kind)) }
	if err != nil || !slices.ContainsFunc(rayKinds, occurs) {
		return false
	}
	documents, _ := tree.Read(data) // Parse reports the fault of a file that cannot be read
	return slices.ContainsFunc(objectsOf(documents, text), Object.IsRay)
}

// ReadObjects returns a manifest's objects, with the items of a List in its place. The name is for errors.
func ReadObjects(name string, data []byte) ([]Object, error) {
	documents, err := tree.Read(data)
	for _, document := range documents {
		err = cmp.Or(err, document.Root.CheckFinite())
	}
	if err != nil {
		return nil, locate(name, err)
	}
	text, err := tree.Decode(data)
	return objectsOf(documents, text), err
}

func objectsOf(documents []tree.Document, text []byte) (objects []Object) {
	var add func(*tree.Node)
	add = func(node *tree.Node) {
		objects = append(objects, Object{Kind: node.Get("kind").Scalar(), node: node, text: text})
		if items := node.Get("items"); items != nil {
			for _, item := range items.Items {
				add(item)
			}
		}
	}
	for _, document := range documents {
		add(document.Root)
	}
	return objects
}

// IsRay reports whether the object is one of KubeRay's resources.
func (o Object) IsRay() bool { return slices.Contains(rayKinds, o.Kind) }

// JSON returns the object as the API server would be sent it.
func (o Object) JSON() json.RawMessage { return o.node.JSON() }

// Line returns the file's line at which a path of keys and list indexes leads into the object, or breaks off.
func (o Object) Line(path ...string) int { return cmp.Or(follow(o.node, path), o.node.Line) }

// LineWithin returns the file's line that has the nth line of the text at a path.
// Only a block keeps its lines, so for other text it is the line of the key.
func (o Object) LineWithin(n int, path ...string) int {
	first := o.Line(path...)
	if indicator, _, _ := strings.Cut(o.textOf(first), " #"); strings.ContainsRune(indicator, '|') {
		return first + n
	}
	return first
}

func (o Object) textOf(line int) string {
	for text := range bytes.Lines(o.text) {
		line--
		if line == 0 {
			return string(text)
		}
	}
	return ""
}
