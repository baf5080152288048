package events

import (
	"cmp"
	"slices"
	"time"
)

// Policy is the part of a cluster's config that decisions read. It is logged, so it holds no secret.
// Start from [DefaultPolicy].
type Policy struct {
	// Cluster, Provider and Scope (a region or namespace) tie a log to one cluster.
	Cluster  string `cbor:"1,keyasint" json:"cluster"`
	Provider string `cbor:"2,keyasint" json:"provider"`
	Scope    string `cbor:"3,keyasint,omitempty" json:"scope,omitempty"`
	HeadType string `cbor:"4,keyasint,omitempty" json:"head_type,omitempty"`
	// Types are sorted by name.
	Types []NodeType `cbor:"5,keyasint,omitempty" json:"node_types"`

	MaxWorkers     int           `cbor:"6,keyasint" json:"max_workers"`
	UpscalingSpeed Amount        `cbor:"7,keyasint" json:"upscaling_speed"`
	IdleTimeout    time.Duration `cbor:"8,keyasint" json:"idle_timeout_ns"`

	// ReadOnly means that someone else sizes the cluster: there is no provider, and decisions are only advice.
	ReadOnly bool `cbor:"9,keyasint,omitempty" json:"read_only,omitempty"`
	// Suspended means that the config itself pauses all launches and removals.
	Suspended bool `cbor:"10,keyasint,omitempty" json:"suspended,omitempty"`
	// Updaters means that tidelog sets nodes up, and can restart Ray on them.
	Updaters bool `cbor:"11,keyasint,omitempty" json:"updaters,omitempty"`
	// NoRestart means that an update in place leaves Ray running.
	NoRestart bool `cbor:"12,keyasint,omitempty" json:"no_restart,omitempty"`
	// CheckLiveness means that a node which Ray has lost is recovered or removed.
	CheckLiveness bool `cbor:"13,keyasint,omitempty" json:"check_liveness"`
	// CheckOutdated means that a changed launch hash makes a node outdated.
	CheckOutdated bool `cbor:"14,keyasint,omitempty" json:"check_outdated"`
	// ConserveGPUs means that work without GPUs gets a GPU node only when no other type can take it.
	ConserveGPUs bool `cbor:"15,keyasint,omitempty" json:"conserve_gpus"`

	HeartbeatTimeout time.Duration `cbor:"16,keyasint" json:"heartbeat_timeout_ns"`
	StartTimeout     time.Duration `cbor:"17,keyasint" json:"start_timeout_ns"`
	// OutdatedGrace is how long a busy outdated node may stay; nil lets it stay until it is idle.
	OutdatedGrace *time.Duration `cbor:"18,keyasint,omitempty" json:"outdated_grace_ns,omitempty"`
	// SettleWindow is how far apart in time Ray's figures for demand and for free capacity may be.
	SettleWindow time.Duration `cbor:"19,keyasint" json:"settle_window_ns"`
	// VanishTimeout is how long good listings must miss an instance before it counts as gone.
	VanishTimeout time.Duration `cbor:"20,keyasint" json:"vanish_timeout_ns"`
	// BlockedTimeout is how long a starting instance may report a problem before other types are tried.
	BlockedTimeout time.Duration `cbor:"21,keyasint" json:"blocked_timeout_ns"`
	BackoffMin     time.Duration `cbor:"22,keyasint" json:"backoff_min_ns"`
	BackoffMax     time.Duration `cbor:"23,keyasint" json:"backoff_max_ns"`
	ListInterval   time.Duration `cbor:"24,keyasint" json:"list_interval_ns"`
	// RemovalBudgetPercent is the share of the workers that may go in a minute as lost or outdated.
	RemovalBudgetPercent int `cbor:"25,keyasint" json:"removal_budget_percent"`
	// MaxLaunchBatch is the most nodes in one provider call.
	MaxLaunchBatch int `cbor:"26,keyasint" json:"max_launch_batch"`
	// MaxConcurrentLaunches is the most nodes asked for and not yet granted.
	MaxConcurrentLaunches int `cbor:"27,keyasint" json:"max_concurrent_launches"`
	// MaxConcurrentUpdates is the most updaters that run at once.
	MaxConcurrentUpdates int `cbor:"28,keyasint" json:"max_concurrent_updates"`

	// RecipeHash names the rest of the config: node_config, auth, commands and mounts.
	RecipeHash string `cbor:"29,keyasint,omitempty" json:"recipe_hash,omitempty"`
	// FilesHash names the contents of continuously synced files. When it changes they are synced again.
	FilesHash string `cbor:"30,keyasint,omitempty" json:"files_hash,omitempty"`

	// OverLimitGrace is how long a busy node may stay above a limit; nil lets it stay until it is idle.
	OverLimitGrace *time.Duration `cbor:"31,keyasint,omitempty" json:"over_limit_grace_ns,omitempty"`
	// RayPort is the port at which the workers' start commands look for the head, or 0 if they do not say.
	RayPort int `cbor:"32,keyasint,omitempty" json:"ray_port,omitempty"`
	// JobMetadataKeys are the keys of a job's metadata that are logged.
	JobMetadataKeys []string `cbor:"33,keyasint,omitempty" json:"job_metadata_keys,omitempty"`
	// SlowStart is how long a starting node that reports no problem is counted on; nil means until its deadline.
	SlowStart *time.Duration `cbor:"40,keyasint,omitempty" json:"slow_start_ns,omitempty"`

	// CacheStopped says whether removed workers are stopped and reused. It is nil if the provider cannot stop them.
	CacheStopped *bool `cbor:"50,keyasint,omitempty" json:"cache_stopped_nodes,omitempty"`
	// UnreadableKeys are the settings of auth whose files cannot be read. The launch hashes cover their paths instead.
	UnreadableKeys []string `cbor:"51,keyasint,omitempty" json:"unreadable_keys,omitempty"`

	// Consolidate means that nodes which are under-used, or wait to go, are closed to new work.
	Consolidate bool `cbor:"60,keyasint,omitempty" json:"consolidate,omitempty"`
	// MaxCostPerHour and MaxResources cap the sum over all workers, without the head. A cap of zero is a cap.
	MaxCostPerHour *Amount           `cbor:"61,keyasint,omitempty" json:"max_cost_per_hour,omitempty"`
	MaxResources   map[string]Amount `cbor:"62,keyasint,omitempty" json:"max_resources,omitempty"`
	// Each of these is nil for "never".
	MaxNodeAge        *time.Duration `cbor:"63,keyasint,omitempty" json:"max_node_age_ns,omitempty"`
	LeakExpiry        *time.Duration `cbor:"64,keyasint,omitempty" json:"leak_expiry_ns,omitempty"`
	RequestExpiry     *time.Duration `cbor:"65,keyasint,omitempty" json:"request_expiry_ns,omitempty"`
	ReturnToPreferred *time.Duration `cbor:"66,keyasint,omitempty" json:"return_to_preferred_ns,omitempty"`

	Headroom  []Headroom `cbor:"67,keyasint,omitempty" json:"headroom,omitempty"`
	Schedules []Schedule `cbor:"68,keyasint,omitempty" json:"schedules,omitempty"`
}

// Headroom is room that is kept free for Count more tasks or actors of one shape.
type Headroom struct {
	Resources Resources `cbor:"1,keyasint" json:"resources"`
	Count     int       `cbor:"2,keyasint" json:"count"`
}

// NodeType is one entry of available_node_types.
type NodeType struct {
	Name string `cbor:"1,keyasint" json:"name"`
	// Resources may be empty. They are then learnt from the first node that joins.
	Resources  Resources `cbor:"2,keyasint,omitempty" json:"resources"`
	Labels     Labels    `cbor:"3,keyasint,omitempty" json:"labels,omitempty"`
	MinWorkers int       `cbor:"4,keyasint,omitempty" json:"min_workers"`
	MaxWorkers int       `cbor:"5,keyasint,omitempty" json:"max_workers"`
	// IdleTimeout and StartTimeout replace the policy's where they are set.
	IdleTimeout  *time.Duration `cbor:"6,keyasint,omitempty" json:"idle_timeout_ns,omitempty"`
	StartTimeout *time.Duration `cbor:"7,keyasint,omitempty" json:"start_timeout_ns,omitempty"`
	Priority     int            `cbor:"8,keyasint,omitempty" json:"priority,omitempty"`
	// PricePerHour is that of one host, but see Slice. It is zero when no price is set, and Free says that it is set
	// to zero.
	PricePerHour Amount `cbor:"9,keyasint,omitempty" json:"price_per_hour,omitempty"`
	Free         bool   `cbor:"15,keyasint,omitempty" json:"free,omitempty"`
	// Hosts is the number of nodes that are launched and removed together; 0 means 1. Limits count nodes.
	Hosts int `cbor:"10,keyasint,omitempty" json:"hosts,omitempty"`
	// Slice marks a TPU: its Hosts are one cloud node, and the written limits and price count whole slices. In the
	// policy in force they count hosts: see [Policy.InForce].
	Slice bool `cbor:"18,keyasint,omitempty" json:"slice,omitempty"`
	// Subnets are tried in turn when one refuses a launch, or its nodes do not start.
	Subnets []string `cbor:"11,keyasint,omitempty" json:"subnets,omitempty"`
	// InstanceType is the provider's name for the machine, for reports.
	InstanceType string `cbor:"12,keyasint,omitempty" json:"instance_type,omitempty"`
	// LaunchHash changes when nodes must be replaced, and SetupHash when they must be updated in place.
	LaunchHash string `cbor:"13,keyasint,omitempty" json:"launch_hash,omitempty"`
	SetupHash  string `cbor:"14,keyasint,omitempty" json:"setup_hash,omitempty"`
	// KeylessHash is LaunchHash with the paths of key files in place of their contents, if it covers any. It lets an
	// edit be previewed on a machine that lacks the keys.
	KeylessHash string `cbor:"17,keyasint,omitempty" json:"keyless_hash,omitempty"`
	// BareHash is LaunchHash with neither the paths nor the contents of key files, if the config names any.
	BareHash string `cbor:"30,keyasint,omitempty" json:"bare_hash,omitempty"`
	// Pool has the instance ids of a type that is a fixed list of hosts, which may all differ.
	Pool []string `cbor:"16,keyasint,omitempty" json:"pool,omitempty"`
	// PriceSource is set in the policy in force, where PricePerHour was looked up. A config never has it.
	PriceSource Market `cbor:"40,keyasint,omitempty" json:"price_source,omitempty"`
}

// Priced reports whether the type has a price, which may be zero.
func (t *NodeType) Priced() bool { return t.PricePerHour > 0 || t.Free }

// Unlimited stands for a limit that is not set.
const Unlimited = 1<<31 - 1

// DefaultPolicy returns a policy with no node types and every setting at its default.
func DefaultPolicy() Policy {
	return Policy{
		MaxWorkers:            Unlimited,
		UpscalingSpeed:        One,
		IdleTimeout:           5 * time.Minute,
		CheckLiveness:         true,
		CheckOutdated:         true,
		ConserveGPUs:          true,
		HeartbeatTimeout:      30 * time.Second,
		StartTimeout:          15 * time.Minute,
		SettleWindow:          1250 * time.Millisecond,
		VanishTimeout:         30 * time.Second,
		BlockedTimeout:        30 * time.Second,
		BackoffMin:            10 * time.Second,
		BackoffMax:            15 * time.Minute,
		ListInterval:          5 * time.Second,
		RemovalBudgetPercent:  10,
		MaxLaunchBatch:        100,
		MaxConcurrentLaunches: Unlimited,
		MaxConcurrentUpdates:  100,
		JobMetadataKeys:       []string{"team", "user", "owner", "project"},
	}
}

// Type returns the node type of that name, or nil.
func (p *Policy) Type(name string) *NodeType {
	for i := range p.Types {
		if p.Types[i].Name == name {
			return &p.Types[i]
		}
	}
	return nil
}

// OnlyRehashes reports whether a type's launch hash differs from that in an earlier policy only because a key file
// could not be read then, or cannot be now. Whether the key has changed is then not known, so no node is outdated.
func (p *Policy) OnlyRehashes(earlier *Policy, name string) bool {
	was, now := earlier.Type(name), p.Type(name)
	switch {
	case was == nil || now == nil || was.LaunchHash == now.LaunchHash:
		return false
	case len(earlier.UnreadableKeys)+len(p.UnreadableKeys) == 0:
		return false
	case slices.Equal(earlier.UnreadableKeys, p.UnreadableKeys) && was.KeylessHash == now.KeylessHash &&
		now.KeylessHash != "":
		// It is the other key, the one that can be read, that has changed.
		return false
	case was.BareHash == "" && now.BareHash != "" && earlier.RecipeHash == p.RecipeHash:
		// Logs of policy version 1 have no BareHash. RecipeHash covers the paths of key files, and not their contents.
		return true
	}
	return cmp.Or(was.BareHash, was.LaunchHash) == cmp.Or(now.BareHash, now.LaunchHash)
}

// IdleTimeoutOf returns how long an idle node of a type stays. The type may be nil.
func (p *Policy) IdleTimeoutOf(t *NodeType) time.Duration {
	if t == nil || t.IdleTimeout == nil {
		return p.IdleTimeout
	}
	return *t.IdleTimeout
}

// StartTimeoutOf returns how long a node of a type may take to join. The type may be nil.
func (p *Policy) StartTimeoutOf(t *NodeType) time.Duration {
	if t == nil || t.StartTimeout == nil {
		return p.StartTimeout
	}
	return *t.StartTimeout
}
