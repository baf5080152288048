package onprem

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/providers/table"
)

// The states of a host, in Ray's words.
const (
	running    = "running"
	terminated = "terminated"
)

// What tidelog adds is kept in tags, because Ray drops a host's tags when it claims the host itself.
const (
	// startedTag is when the host was last claimed, as Unix time in milliseconds.
	startedTag = "tidelog-started-ms"
	// stopOwedTag marks a host that was given back while it could not be reached, and so may still run Ray.
	stopOwedTag = "tidelog-stop-owed"
)

// state is the content of Ray's cluster-<name>.state: hosts by their entry in the config.
type state map[string]host

type host struct {
	Tags       map[string]string `json:"tags"`
	State      string            `json:"state"`
	ExternalIP string            `json:"external_ip,omitempty"`
}

func (h host) everUsed() bool { return h.State == running || h.Tags[raytags.Type] != "" }

func (h host) owesStop() bool { return h.State == terminated && h.Tags[stopOwedTag] != "" }

func parseState(data []byte) (state, error) {
	var hosts state
	if err := json.Unmarshal(data, &hosts); err != nil {
		return nil, err
	}
	if hosts == nil {
		return nil, errors.New("it holds no JSON object")
	}
	for name, each := range hosts {
		if each.Tags == nil || each.State != running && each.State != terminated {
			return nil, fmt.Errorf("host %q lacks its tags or its state", name)
		}
	}
	return hosts, nil
}

// keepDuties restores from our copy the hosts on which Ray must still be stopped. Ray drops hosts that left the config
// without stopping them, and writes a blank file when it finds none.
func (s state) keepDuties(earlier state) {
	for name, before := range earlier {
		now, known := s[name]
		dropped := !known && before.State == running
		blanked := before.owesStop() && now.State != running && now.Tags[startedTag] == ""
		if dropped || blanked {
			s[name] = before
		}
	}
}

// conform gives the state the shape that Ray asserts: an entry of the right kind for each host of the config.
// A worker that has left the config stays until its Ray has been stopped.
func (s state) conform(config *clusteryaml.Config) {
	head, workers := config.Provider.HeadIP, config.Provider.WorkerIPs
	for name, each := range s {
		wasHead := each.Tags[raytags.Kind] == raytags.KindHead
		changedRole := wasHead != (name == head)
		delisted := !wasHead && !slices.Contains(workers, name)
		if changedRole || delisted && each.State != running && !each.owesStop() {
			delete(s, name)
		}
	}
	for _, name := range workers {
		if _, known := s[name]; !known {
			s[name] = host{State: terminated, Tags: map[string]string{raytags.Kind: raytags.KindWorker}}
		}
	}
	// `ray up` records the head on the machine that it runs on, which need not be this one.
	if s[head].State != running {
		s[head] = host{State: running, ExternalIP: config.Provider.ExternalHeadIP, Tags: map[string]string{
			raytags.Kind:   raytags.KindHead,
			raytags.Type:   table.LocalType,
			raytags.Name:   raytags.NodeName(config.Policy.Cluster, raytags.KindHead),
			raytags.Status: raytags.StatusUpToDate,
		}}
	}
}
