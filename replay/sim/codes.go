package sim

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// Some codes serve several kinds of reason, so each is named with its kind.
const keptAs, removedAs, waitingAs, typeAs = "kept:", "removed:", "waiting:", "type:"

// ReasonCodes returns every reason code in the form that [Result.Codes] has, such as "kept:busy".
func ReasonCodes() []string {
	return slices.Concat(prefixed(keptAs, keepCodes), prefixed(removedAs, removalCodes),
		prefixed(waitingAs, waitCodes), prefixed(typeAs, typeCodes))
}

func prefixed[Code ~string](kind string, codes []Code) (names []string) {
	for _, code := range codes {
		names = append(names, kind+string(code))
	}
	return names
}

func (w *world) noteCodes(event events.Event) {
	occurred := w.result.Codes
	switch e := event.(type) {
	case *events.NodeVerdict:
		for _, code := range e.Reasons.Codes() {
			occurred[keptAs+code] = true
		}
	case *events.DemandVerdict:
		occurred[waitingAs+string(e.Reason)] = true
		for _, verdict := range e.Types {
			occurred[typeAs+string(verdict.Reason)] = true
		}
	case *events.Drain:
		occurred[removedAs+string(e.Reason)] = true
	case *events.Terminate:
		occurred[removedAs+string(e.Reason)] = true
	}
}
