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

// ReadObjects returns a manifest's objects, with the items of a List or an array in its place. The name is for errors.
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
		items := node.Items
		if node.Kind != tree.List {
			objects = append(objects, Object{Kind: node.Get("kind").Scalar(), node: node, text: text})
			items = itemsOf(node)
		}
		for _, item := range items {
			add(item)
		}
	}
	for _, document := range documents {
		add(document.Root)
	}
	return objects
}

// itemsOf returns the items of a List. The API server may name their kind only in the list's own, as in RayJobList.
func itemsOf(list *tree.Node) []*tree.Node {
	written := list.Get("items")
	if written == nil {
		return nil
	}
	kind, typed := strings.CutSuffix(list.Get("kind").Scalar(), "List")
	if !typed || kind == "" {
		return written.Items
	}
	inherited := &tree.Node{Kind: tree.Map, Fields: []tree.Field{{Key: "kind", Value: tree.Text(kind)}}}
	items := make([]*tree.Node, len(written.Items))
	for i, item := range written.Items {
		items[i] = tree.Overlay(inherited, item)
		items[i].Line = item.Line
	}
	return items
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
