package gcptest

import (
	"fmt"
	"time"
)

// operationTime is long enough that no request's answer is its result.
const operationTime = 20 * time.Millisecond

type operation struct {
	name          string
	tpu, done     bool
	due           time.Time
	fault         Fault
	succeed, undo func()
}

// begin starts an operation, and returns the answer to its request.
func (p *Project) begin(call Call, node *Node, succeed, undo func()) object {
	o := &operation{
		name: fmt.Sprint("operation-", len(p.operations)+1), tpu: node.TPU,
		due: time.Now().Add(operationTime), fault: call.fault, succeed: succeed, undo: undo,
	}
	p.operations[o.name] = o
	return p.describeOperation(o)
}

// change takes a node through a state, and puts it back if the operation fails.
func (p *Project) change(call Call, node *Node, through string, succeed func()) object {
	before := node.State
	node.State = through
	return p.begin(call, node, succeed, func() { node.State = before })
}

func (p *Project) settle() {
	for _, o := range p.operations {
		if o.done || time.Now().Before(o.due) || o.held() {
			continue
		}
		o.done = true
		if o.fault.Later {
			o.undo()
		} else {
			o.succeed()
		}
	}
}

func (o *operation) held() bool {
	select {
	case <-o.fault.Until:
		return false
	default:
		return o.fault.Until != nil
	}
}

func (p *Project) poll(call Call) any {
	o := p.operations[call.Name]
	if o == nil {
		return notFound(call.Name)
	}
	return p.describeOperation(o)
}

func (p *Project) describeOperation(o *operation) object {
	failed := o.done && o.fault.Later
	answer := object{"name": o.name, "status": "RUNNING"}
	switch {
	case o.tpu:
		answer = object{"name": p.location() + "/operations/" + o.name, "done": o.done}
		if o.done && !failed {
			answer["response"] = object{}
		}
	case failed:
		answer["status"], answer["httpErrorStatusCode"] = "DONE", o.fault.Status
	case o.done:
		answer["status"] = "DONE"
	}
	if failed {
		answer["error"] = o.fault.ofOperation(o.tpu)
	}
	return answer
}
