package azuretest

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const operationTime = 30 * time.Millisecond

type operation struct {
	action string
	due    time.Time
	// end is given the failure that a test has ordered, if any, and returns the operation's.
	end     func(ordered *Error) *Error
	failure *Error
	// after, if set, must end first.
	after *operation
}

// begin returns the reply that tells the caller where to ask about the new operation.
func (g *Group) begin(action string, status int, body any, end func(ordered *Error) *Error) reply {
	g.operations = append(g.operations, &operation{
		action: action, due: time.Now().Add(operationTime), end: end, failure: g.doomed[action],
	})
	delete(g.doomed, action)
	path := g.id("Microsoft.Resources/operations", strconv.Itoa(len(g.operations)-1))
	return reply{status: status, body: body, operation: fmt.Sprintf("https://%s%s?api-version=1", host, path)}
}

func (g *Group) advance() {
	for _, each := range g.operations {
		if each.after != nil && each.after.end != nil {
			each.due = time.Now().Add(operationTime)
		}
		if each.end != nil && !g.held[each.action] && time.Now().After(each.due) {
			each.failure, each.end = each.end(each.failure), nil
		}
	}
}

func (g *Group) getOperation(name string) reply {
	index, err := strconv.Atoi(name)
	if err != nil || index >= len(g.operations) {
		return notFound(name)
	}
	switch each := g.operations[index]; {
	case each.end != nil:
		return reply{status: http.StatusOK, body: object{"status": "InProgress"}}
	case each.failure != nil:
		return reply{status: http.StatusOK, body: object{"status": "Failed", "error": each.failure}}
	}
	return reply{status: http.StatusOK, body: object{"status": "Succeeded"}}
}
