package process

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

// defaultObjectStore replaces Ray's default, which gives each worker 30% of the machine's memory.
const defaultObjectStore = 256 << 20

// joinHost returns the host that a worker joins. `ray start` replaces 127.0.0.1 and localhost with the machine's
// outward address, where a head on loopback does not listen. It leaves these other spellings alone, which also puts the
// worker on loopback.
func joinHost(host string) string {
	if host != "127.0.0.1" && host != "localhost" {
		return host
	}
	if tls := strings.ToLower(os.Getenv("RAY_USE_TLS")); tls == "1" || tls == "true" {
		// Certificates name this one. It is the second choice because gRPC asks DNS for it, and may stall.
		return "LOCALHOST"
	}
	return "0.0.0.0"
}

// rayStart prepares the command of one worker.
func rayStart(config *clusteryaml.Config, typeName, id, address string) (*exec.Cmd, error) {
	nodeType := config.Policy.Type(typeName)
	if nodeType == nil {
		return nil, &events.Problem{
			Class: events.ProblemConfig, Code: "UnknownType",
			Message: fmt.Sprintf("the config has no node type %q", typeName),
		}
	}
	resources := nodeType.Resources.Floats()
	if len(resources) > 0 {
		// Ray would give every worker all of the machine's CPUs and GPUs.
		for _, name := range []string{events.CPU, events.GPU} {
			resources[name] = nodeType.Resources.Get(name).Float()
		}
	}
	objectStore := int64(defaultObjectStore)
	if size, set := resources[events.ObjectStoreMemory]; set {
		objectStore = int64(size)
		delete(resources, events.ObjectStoreMemory)
	}
	labels := events.Labels{}
	maps.Copy(labels, nodeType.Labels)
	resourcesJSON, _ := json.Marshal(resources)
	labelsJSON, _ := json.Marshal(labels)

	command := exec.Command("ray", "start", "--block", "--address="+address,
		fmt.Sprint("--object-store-memory=", objectStore),
		// Workers on one machine cannot share fixed ports.
		"--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0",
		"--disable-usage-stats")
	if command.Err != nil {
		return nil, &events.Problem{
			Class: events.ProblemConfig, Code: "NoRay", Message: "there is no ray command on PATH",
			Fix: "start tidelog in the Python environment that has Ray",
		}
	}
	command.Env = append(os.Environ(),
		"RAY_CLOUD_INSTANCE_ID="+id, "RAY_NODE_TYPE_NAME="+typeName,
		"RAY_OVERRIDE_RESOURCES="+string(resourcesJSON), "RAY_OVERRIDE_LABELS="+string(labelsJSON),
		// Without this Ray starts no worker on macOS, nor beside a head that was kept on loopback by turning it off.
		"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1", "PYTHONUNBUFFERED=1")
	return command, nil
}
