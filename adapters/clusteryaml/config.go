// Package clusteryaml reads Ray's cluster file, as users save it or as `ray up` leaves it on the head.
//
// A file splits into the policy, which decisions read and the log records, and the recipe, which says how to
// make a node. The recipe may hold secrets, so errors and warnings quote its keys and never its values.
package clusteryaml

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/rayhash"
	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/secrets"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

// Config is a cluster file after defaults and checks. It is shared between goroutines and never changed.
type Config struct {
	Policy events.Policy
	// Dialect is the row of its provider, which says how it is read.
	Dialect  table.Provider
	Log      LogSettings
	Warnings []Warning
	// Python is the interpreter for a Python provider, or "" for the one that runs `ray`.
	Python string
	Recipe

	origin origin
}

// origin is what watching and redaction need to know of the file.
type origin struct {
	data       []byte
	undrivable error
	// declaresTypes is false when the node types are the provider's defaults.
	declaresTypes bool
	// whereabouts are the keys of the provider section that say where a Python provider looks for nodes.
	whereabouts map[string]string
	// environment has the daemon's variables, which a Python provider inherits and may quote.
	environment []string
	// files are those that are synced continuously.
	files rayhash.Files
	// headStart is head_start_ray_commands.
	headStart []string
	// unreadableKeys are the paths of the key files that could not be read.
	unreadableKeys []string
	// otherSecrets are in the file, or named by it, and in no worker's recipe.
	otherSecrets []string
	secrets      func() *secrets.Set
}

// Recipe says how nodes are made and set up. It never reaches the log.
type Recipe struct {
	Provider Provider `json:"provider"`
	Auth     Auth     `json:"auth"`
	// Mounts are sorted by remote path.
	Mounts []Mount `json:"file_mounts,omitempty"`
	// SyncedFiles have the same path on the head and the workers, and need not exist. A leading ~ is kept.
	SyncedFiles      []string `json:"cluster_synced_files,omitempty"`
	SyncContinuously bool     `json:"file_mounts_sync_continuously,omitempty"`
	RsyncExclude     []string `json:"rsync_exclude,omitempty"`
	RsyncFilter      []string `json:"rsync_filter,omitempty"`
	// Types has the same names, in the same order, as the policy's types.
	Types []NodeRecipe `json:"node_types"`

	// RuntimeHash is Ray's ray-runtime-config tag. RuntimeHashV2 is the form that Ray's second autoscaler
	// writes, which counts setup_commands twice. Both mean that a node is set up. They are empty offline.
	RuntimeHash   raytags.Hash `json:"-"`
	RuntimeHashV2 raytags.Hash `json:"-"`
	// ContentsHash is Ray's ray-file-mounts-contents tag. It is empty offline.
	ContentsHash raytags.Hash `json:"-"`

	// NodeStartWait is how long a new node may take to answer, and SSHInterval the pause between tries.
	NodeStartWait time.Duration `json:"-"`
	SSHInterval   time.Duration `json:"-"`
	// MetricsPort is the port that Ray's dashboards expect.
	MetricsPort int `json:"-"`
}

// Provider is the provider section.
type Provider struct {
	Type   string `json:"type"`
	Region string `json:"region,omitempty"`
	// AvailabilityZones is availability_zone, split at its commas.
	AvailabilityZones []string `json:"availability_zones,omitempty"`
	Namespace         string   `json:"namespace,omitempty"`
	UseInternalIPs    bool     `json:"use_internal_ips,omitempty"`
	CacheStoppedNodes bool     `json:"cache_stopped_nodes,omitempty"`
	HeadIP            string   `json:"head_ip,omitempty"`
	ExternalHeadIP    string   `json:"external_head_ip,omitempty"`
	// WorkerIPs are addresses or host names, without repeats.
	WorkerIPs          []string `json:"worker_ips,omitempty"`
	CoordinatorAddress string   `json:"coordinator_address,omitempty"`
	// Module is the class of an external provider.
	Module string `json:"module,omitempty"`
	// AWSCredentials are keyed as boto3's arguments: aws_access_key_id, aws_secret_access_key, aws_session_token.
	AWSCredentials map[string]string `json:"aws_credentials,omitempty"`
	// JSON is the whole section without its tidelog key, for settings that have no field here.
	JSON json.RawMessage `json:"section,omitempty"`
}

// Auth says how to log in to a node. A leading ~ of the key files is expanded.
type Auth struct {
	SSHUser         string `json:"ssh_user,omitempty"`
	SSHPrivateKey   string `json:"ssh_private_key,omitempty"`
	SSHPublicKey    string `json:"ssh_public_key,omitempty"`
	SSHProxyCommand string `json:"ssh_proxy_command,omitempty"`
	// JSON is the whole section, for a Python provider's command runner.
	JSON json.RawMessage `json:"section,omitempty"`
}

// Mount is one entry of file_mounts. A leading ~ is kept in Remote and expanded in Local.
type Mount struct {
	Remote string `json:"remote"`
	Local  string `json:"local"`
}

// NodeRecipe is how a worker of one type is made, with the type's overrides applied.
type NodeRecipe struct {
	Name string `json:"name"`
	// NodeConfig is a JSON object, laid over the top-level worker_nodes if there is one.
	NodeConfig json.RawMessage `json:"node_config"`
	// Resources are those that the file spells out. Zeros are kept, as they override what a provider fills in.
	Resources              map[string]float64 `json:"-"`
	InitializationCommands []string           `json:"initialization_commands,omitempty"`
	SetupCommands          []string           `json:"setup_commands,omitempty"`
	StartCommands          []string           `json:"start_commands,omitempty"`
	// InitializationPlaces and SetupPlaces say where each command is written, as in "setup_commands[0]".
	// They let an error name a command without quoting it.
	InitializationPlaces []string `json:"-"`
	SetupPlaces          []string `json:"-"`
	// Docker is nil when Ray runs on the host.
	Docker *Docker `json:"docker,omitempty"`
	// DockerJSON is the docker section with the type's laid over it, for a Python provider's command runner.
	DockerJSON json.RawMessage `json:"docker_section,omitempty"`
	// LaunchHash is Ray's ray-launch-config tag. Offline, the paths of key files stand in for their contents.
	LaunchHash raytags.Hash `json:"-"`
	// UnreadKeyHashes are what LaunchHash would be if some or all of the key files that were read could not be.
	UnreadKeyHashes []raytags.Hash `json:"-"`
}

// Docker is the container in which a worker runs Ray.
type Docker struct {
	ContainerName string `json:"container_name"`
	// Image is worker_image, else image.
	Image         string `json:"image"`
	PullBeforeRun bool   `json:"pull_before_run"`
	// RunOptions are run_options followed by worker_run_options. Each is a fragment of a shell command.
	RunOptions                       []string `json:"run_options,omitempty"`
	DisableAutomaticRuntimeDetection bool     `json:"disable_automatic_runtime_detection,omitempty"`
	DisableShmSizeDetection          bool     `json:"disable_shm_size_detection,omitempty"`
	UsePodman                        bool     `json:"use_podman,omitempty"`
}

// Warning is a likely mistake that does not stop the file from being used.
type Warning struct {
	File string `json:"file"`
	// Line is 0 when the warning is about no one line.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// String gives the form "cluster.yaml:12: message".
func (w Warning) String() string {
	if w.Line == 0 {
		return w.File + ": " + w.Message
	}
	return fmt.Sprintf("%s:%d: %s", w.File, w.Line, w.Message)
}

// Type returns the recipe of the node type of that name, or nil.
func (r *Recipe) Type(name string) *NodeRecipe {
	for i := range r.Types {
		if r.Types[i].Name == name {
			return &r.Types[i]
		}
	}
	return nil
}
