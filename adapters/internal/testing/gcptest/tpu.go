package gcptest

import (
	"strconv"
	"strings"
	"time"
)

const (
	tpuPageSize = 100
	// coresPerHost holds for the generations up to v4.
	coresPerHost = 8
)

func (c *Cloud) routeTPUs() {
	const zone = " " + tpuHost + "/v2alpha1/projects/{project}/locations/{zone}"
	const node, queued = zone + "/nodes/{name}", zone + "/queuedResources/{name}"
	c.route("POST"+zone+"/nodes", CreateTPU, (*Project).createTPU)
	c.route("GET"+zone+"/nodes", ListTPUs, (*Project).listTPUs)
	c.route("GET"+node, GetTPU, withNode(true, func(p *Project, _ Call, tpu *Node) any { return p.describeTPU(tpu) }))
	c.route("PATCH"+node, LabelTPU, withNode(true, (*Project).label))
	c.route("DELETE"+node, DeleteTPU, withNode(true, (*Project).deleteTPU))
	c.route("POST"+node, StartTPU, (*Project).startTPU)
	c.route("GET"+zone+"/operations/{name}", PollTPU, (*Project).poll)
	c.route("GET"+queued, GetQueued, (*Project).getQueued)
	c.route("DELETE"+queued, DeleteQueued, (*Project).deleteQueued)
}

func (p *Project) createTPU(call Call) any {
	labels, refusal := p.checkNew(call)
	if refusal != nil {
		return *refusal
	}
	for _, key := range []string{"networkInterfaces", "serviceAccounts"} {
		if call.Body[key] != nil {
			return invalid(`Invalid JSON payload received. Unknown name "` + key + `" at 'node': Cannot find field.`)
		}
	}
	if p.tpuQuota > 0 && len(p.listed(true)) >= p.tpuQuota {
		return tpuOverQuota
	}
	_, size, _ := strings.Cut(text(call.Body["acceleratorType"]), "-")
	cores, _ := strconv.Atoi(size)
	scheduling := field(call.Body, "schedulingConfig")
	tpu := &Node{
		Name: call.Name, State: "CREATING", TPU: true, Labels: labels, Body: call.Body,
		Spot: scheduling["preemptible"] == true || scheduling["spot"] == true,
	}
	// It has no endpoints until it is ready.
	p.add(tpu, 0)
	return p.begin(call, tpu, func() {
		tpu.State = "READY"
		for range max(1, cores/coresPerHost) {
			tpu.Addresses = append(tpu.Addresses, p.nextAddress())
		}
	}, func() { p.remove(tpu) })
}

func (p *Project) listTPUs(call Call) any {
	var items []object
	for _, tpu := range p.listed(true) {
		items = append(items, p.describeTPU(tpu))
	}
	return page(call, "nodes", items, tpuPageSize)
}

func (p *Project) deleteTPU(call Call, tpu *Node) any {
	return p.change(call, tpu, "DELETING", func() { p.remove(tpu) })
}

func (p *Project) startTPU(call Call) any {
	name, isStart := strings.CutSuffix(call.Name, ":start")
	tpu := p.find(name)
	if !isStart || tpu == nil {
		return notFound(call.Name)
	}
	if tpu.State != "STOPPED" {
		return invalid("only a stopped TPU can be started")
	}
	return p.change(call, tpu, "STARTING", func() { tpu.State = "READY" })
}

func (p *Project) queued(name string) (tpus []*Node) {
	for _, each := range p.nodes {
		if each.QueuedResource == name {
			tpus = append(tpus, each)
		}
	}
	return tpus
}

func (p *Project) getQueued(call Call) any {
	var specs []object
	for _, tpu := range p.queued(call.Name) {
		specs = append(specs, object{"nodeId": tpu.Name})
	}
	if specs == nil {
		return notFound(call.Name)
	}
	return object{"tpu": object{"nodeSpec": specs}}
}

func (p *Project) deleteQueued(call Call) any {
	tpus := p.queued(call.Name)
	if tpus == nil {
		return notFound(call.Name)
	}
	if call.Query.Get("force") != "true" {
		return invalid("DeleteQueuedResource is not supported when state is ACTIVE")
	}
	return p.change(call, tpus[0], "DELETING", func() {
		for _, each := range tpus {
			p.remove(each)
		}
	})
}

func (p *Project) describeTPU(tpu *Node) object {
	answer := object{
		"name": p.TPUName(tpu.Name), "state": tpu.State, "acceleratorType": tpu.Body["acceleratorType"],
		"schedulingConfig": object{"spot": tpu.Spot}, "createTime": tpu.started.UTC().Format(time.RFC3339Nano),
	}
	if len(tpu.Labels) > 0 {
		answer["labels"] = tpu.Labels
	}
	var endpoints []object
	for _, address := range tpu.Addresses {
		endpoints = append(endpoints, object{"ipAddress": address, "port": 8470})
	}
	if endpoints != nil {
		answer["networkEndpoints"] = endpoints
	}
	if tpu.QueuedResource != "" {
		answer["queuedResource"] = p.location() + "/queuedResources/" + tpu.QueuedResource
	}
	return answer
}
