package gcptest

import (
	"fmt"
	"net/http"
	"regexp"
)

const maxLabels = 64

var (
	validName  = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	validKey   = regexp.MustCompile(`^[a-z][-_a-z0-9]{0,62}$`)
	validValue = regexp.MustCompile(`^[-_a-z0-9]{0,63}$`)
)

// checkNew returns the labels of a new node, or why there cannot be one.
func (p *Project) checkNew(call Call) (map[string]string, *Fault) {
	if !validName.MatchString(call.Name) {
		return nil, new(invalid(fmt.Sprintf("Invalid value for field 'resource.name': '%s'.", call.Name)))
	}
	if p.find(call.Name) != nil {
		message := "The resource '" + call.Name + "' already exists"
		return nil, &Fault{Status: http.StatusConflict, Code: "alreadyExists", Message: message}
	}
	return checkLabels(call)
}

func checkLabels(call Call) (map[string]string, *Fault) {
	labels := map[string]string{}
	for key, given := range field(call.Body, "labels") {
		value, isText := given.(string)
		if !isText || !validKey.MatchString(key) || !validValue.MatchString(value) {
			return nil, new(invalid(fmt.Sprintf("Invalid value for field 'labels': '%s: %v'.", key, given)))
		}
		labels[key] = value
	}
	if len(labels) > maxLabels {
		return nil, new(invalid("Invalid value for field 'labels': too many labels."))
	}
	return labels, nil
}
