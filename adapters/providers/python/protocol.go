package python

import (
	"encoding/json"

	"github.com/tidelog/tidelog/events"
)

// These are the shapes of bridge/tidelog_bridge/protocol.py, which says what each field means.

type failure struct {
	Code       string `json:"code"`
	Message    string `json:"message"`
	Status     int    `json:"status"`
	Unanswered bool   `json:"unanswered"`
}

func (f *failure) Error() string { return events.Problem{Code: f.Code, Message: f.Message}.Error() }

// stopped is the one state of a node that is no state of an instance.
const stopped events.InstanceState = "stopped"

type node struct {
	ID        string               `json:"id"`
	State     events.InstanceState `json:"state"`
	Tags      map[string]string    `json:"tags"`
	Addresses []string             `json:"addresses"`
	Spot      bool                 `json:"spot"`
	Preempted bool                 `json:"preempted"`
	StartedMS int64                `json:"started_ms"`
	Failure   *failure             `json:"failure"`
}

// works reports whether the node runs or may come to.
func (n node) works() bool {
	return n.State == events.InstancePending || n.State == events.InstanceRunning
}

// exists reports whether the node is still to be terminated.
func (n node) exists() bool { return n.works() || n.State == events.InstanceFailed }

type order struct {
	NodeConfig json.RawMessage    `json:"node_config"`
	Tags       map[string]string  `json:"tags"`
	Count      int                `json:"count"`
	Resources  map[string]float64 `json:"resources"`
	Labels     map[string]string  `json:"labels"`
}

type traits struct {
	Batch      int      `json:"batch"`
	KeepsTags  bool     `json:"keeps_tags"`
	ListingLag *float64 `json:"listing_lag_s"`
	Stops      bool     `json:"stops"`
	Caches     bool     `json:"caches"`
	Batching   bool     `json:"batching"`
	OwnRunner  bool     `json:"own_runner"`
}

// loose is true for a generic provider, whose driver does not know how soon it lists a new node.
func (t traits) loose() bool { return t.ListingLag == nil }

// named are the arguments of a method of the bridge, by their names.
type named map[string]any

// message is a line from the child: a warning, or some output or the end of a call.
type message struct {
	ID      int             `json:"id"`
	Warning string          `json:"warning"`
	Output  string          `json:"output"`
	Done    bool            `json:"done"`
	Result  json.RawMessage `json:"result"`
	Failure *failure        `json:"failure"`
}
