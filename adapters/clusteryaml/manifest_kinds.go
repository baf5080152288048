package clusteryaml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
)

var onlyRayKinds = "tidelog reads only the kinds " + english.WordSeries(rayKinds, "and")

// KindMistake says what is wrong with an object that seems meant as one of KubeRay's resources and is none.
// It is the rest of a sentence about the object, or "".
func (o Object) KindMistake() string {
	if o.IsRay() || o.isList() {
		return ""
	}
	ofRay := strings.HasPrefix(o.node.Get("apiVersion").Scalar(), "ray.io/")
	meant := typoOf(o.Kind, rayKinds)
	switch {
	case o.Kind == "" && (ofRay || o.kindBySpec() != ""):
		return fmt.Sprintf("has no kind: write `kind: %s`, in exactly that case", cmp.Or(o.kindBySpec(), "RayCluster"))
	case meant != "":
		return fmt.Sprintf("has the kind %s: did you mean %q?", tree.QuoteKey(o.Kind), meant)
	case ofRay:
		return fmt.Sprintf("has the kind %s: %s", tree.QuoteKey(o.Kind), onlyRayKinds)
	}
	return ""
}

func (o Object) isList() bool { return strings.HasSuffix(o.Kind, "List") }

// kindBySpec tells the kind by a key that only its spec has, or returns "".
func (o Object) kindBySpec() string {
	switch spec := o.node.Get("spec"); {
	case spec.Get("headGroupSpec") != nil:
		return "RayCluster"
	case spec.Get("rayClusterSpec") != nil, spec.Get("clusterSelector") != nil:
		return "RayJob"
	case spec.Get("rayClusterConfig") != nil:
		return "RayService"
	case spec.Get("jobTemplate", "rayClusterSpec") != nil:
		return "RayCronJob"
	}
	return ""
}

// refuseManifest says why a Kubernetes manifest cannot be used, most telling reason first. Other files pass.
func (l *loader) refuseManifest(documents []tree.Document) {
	objects := objectsOf(documents, nil)
	if len(objects) == 0 {
		return
	}
	first := objects[0]
	if first.node.Get("apiVersion") == nil && !first.isList() {
		return
	}
	if slices.ContainsFunc(objects, Object.IsRay) {
		l.failAt(first.Line(), "this is a Kubernetes manifest and not a cluster file: "+
			"apply it, and use `tidelog run --kuberay NAMESPACE/NAME`")
	}
	for _, document := range documents {
		l.refuseJoinedResources(document)
	}
	for _, object := range objects {
		if mistake := object.KindMistake(); mistake != "" {
			l.failAt(object.Line("kind"), "this Kubernetes manifest %s", mistake)
		}
	}
	l.refuseOtherKinds(objects)
}

// refuseJoinedResources finds one of KubeRay's resources that the keys of the next have replaced.
func (l *loader) refuseJoinedResources(document tree.Document) {
	for _, field := range document.Overridden {
		if field.Key == "kind" && slices.Contains(rayKinds, field.Value.Scalar()) {
			l.failAt(document.Root.Field("kind").Line, `"kind" is repeated, which replaces the %s of line %d: `+
				"put a line of --- between the two resources", field.Value.Scalar(), field.Line)
		}
	}
}

// refuseOtherKinds names the first object that is no List, or else the first List.
func (l *loader) refuseOtherKinds(objects []Object) {
	object := objects[max(0, slices.IndexFunc(objects, func(o Object) bool { return !o.isList() }))]
	switch {
	case object.Kind == "":
		l.failAt(object.Line(), "this Kubernetes manifest has no kind: %s", onlyRayKinds)
	case !object.isList():
		l.failAt(object.Line(), "this is a Kubernetes manifest of kind %s: %s",
			tree.QuoteKey(object.Kind), onlyRayKinds)
	case object.node.Get("items") == nil:
		l.failAt(object.Line(), "this List has no items: write the key `items`, in exactly that case")
	default:
		l.failAt(object.Line(), "this %s is empty: check the namespace and the kind that kubectl was asked for",
			keyText(object.Kind))
	}
}
