package providers

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/aws"
	"github.com/tidelog/tidelog/adapters/providers/kuberay"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

// PolicyAfter returns the policy that a cluster's daemon would make of the file, and notes on what that assumes. It
// calls no provider. What the daemon gets from outside the file, such as its environment, is taken from its policy in
// force. dataDir is set only if the log is read from a data directory, which means that this is the daemon's machine.
func (c Configs) PolicyAfter(inForce events.Policy, dataDir string) (events.Policy, []string, error) {
	o, err := c.pick(&inForce)
	if err != nil {
		return events.Policy{}, nil, err
	}
	e := &edit{file: o, inForce: inForce, local: dataDir != "", policy: o.Policy}
	if unconfiguredObserver(&inForce) {
		e.note("the log's daemon had no config, so whether the file is this cluster's cannot be checked")
	}
	if note := o.resource.EditNote(); note != "" {
		e.note("%s", note)
	}
	if e.local && o.File != nil {
		e.readLastGood(dataDir)
	}
	if err := e.read(); err != nil {
		return events.Policy{}, nil, err
	}
	// The operator names the clusters that it makes, and an observer with no config has no name for its own.
	e.policy.Cluster, e.policy.Scope = inForce.Cluster, inForce.Scope
	if inForce.Provider == table.ReadOnly {
		return watchOnly(e.policy), e.notes, nil
	}
	if o.File == nil {
		return e.policy, e.notes, nil
	}
	if err := e.matchHashes(); err != nil {
		return events.Policy{}, nil, err
	}
	if o.File.Dialect.EC2 {
		e.recallResources()
	}
	e.recallHosts()
	return e.policy, e.notes, nil
}

// recallHosts keeps the number of hosts that a slice's provider has found, unless the accelerator is another.
func (e *edit) recallHosts() {
	for i := range e.policy.Types {
		t := &e.policy.Types[i]
		if was := e.inForce.Type(t.Name); t.Slice && was != nil && was.Slice && was.InstanceType == t.InstanceType {
			t.Hosts = was.Hosts
		}
	}
}

// An edit builds the policy that an edited file would give.
type edit struct {
	file    Offline
	inForce events.Policy
	local   bool
	// lastGood is the file in force, or nil if it is not at hand.
	lastGood *clusteryaml.Config
	// defaults are those of the daemon's environment.
	defaults events.Policy

	policy events.Policy
	notes  []string
}

func (e *edit) note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

func unconfiguredObserver(policy *events.Policy) bool {
	return policy.Provider == table.ReadOnly && len(policy.Types) == 0
}

// pick returns the config of a log's cluster.
func (c Configs) pick(inForce *events.Policy) (Offline, error) {
	fitting := slices.DeleteFunc(slices.Clone(c), func(o Offline) bool { return !o.describes(inForce) })
	switch len(fitting) {
	case 0:
		return Offline{}, fmt.Errorf(
			"%s describes %s, and the log is that of %s: pick another with --cluster or --from",
			c[0].path, c.describe(), describeCluster(inForce))
	case 1:
		return fitting[0], nil
	}
	return Offline{}, fmt.Errorf("%s describes %s, and the log could be that of any: give each a file of its own",
		c[0].path, fitting.describe())
}

func (o Offline) describes(inForce *events.Policy) bool {
	switch {
	case unconfiguredObserver(inForce):
		return true
	case inForce.Provider != o.Policy.Provider && inForce.Provider != table.ReadOnly:
		return false
	case o.File == nil:
		return o.resource.Describes(inForce)
	}
	return inForce.Cluster == o.Policy.Cluster && inForce.Scope == o.Policy.Scope
}

func describeCluster(policy *events.Policy) string {
	if policy.Scope == "" {
		return fmt.Sprintf("cluster %q (%s)", policy.Cluster, policy.Provider)
	}
	return fmt.Sprintf("cluster %q (%s, %s)", policy.Cluster, policy.Provider, policy.Scope)
}

// readLastGood loads the daemon's copy of its config, unless that has another recipe than the log's policy.
func (e *edit) readLastGood(dataDir string) {
	last, err := clusteryaml.Load(filepath.Join(dataDir, recipesDir, lastGood), clusteryaml.Options{Offline: true})
	if err != nil || !e.sameRecipe(last) {
		return
	}
	e.lastGood = last
	if err := last.CheckSuccessor(e.file.File); err != nil {
		e.note("a daemon that is running refuses this edit: %v", err)
	}
}

// read makes the policy with the environment that the daemon has, which need not be this command's.
func (e *edit) read() error {
	here, err := clusteryaml.ReadEnvironmentFor(e.policy.Provider, os.Getenv)
	if err != nil {
		return err
	}
	e.defaults = here.Policy
	explained := here.Policy
	if e.lastGood != nil {
		explained = e.lastGood.Policy
	}
	inherited := clusteryaml.InheritEnvironment(&e.defaults, &e.inForce, &explained)
	e.policy, err = e.parse(&e.defaults)
	if err != nil || len(inherited) == 0 || e.lastGood != nil {
		return err
	}
	plain, err := e.parse(&here.Policy)
	for _, name := range clusteryaml.InheritEnvironment(new(events.Policy), &e.policy, &plain) {
		e.note("the file does not set %s: the log's value is assumed to come from the daemon's environment", name)
	}
	return err
}

func (e *edit) parse(defaults *events.Policy) (events.Policy, error) {
	if e.file.File == nil {
		config, err := kuberay.Derive(e.file.manifest, *defaults)
		return config.Policy, err
	}
	options := clusteryaml.Options{Offline: true, Defaults: defaults}
	config, err := clusteryaml.Parse(e.file.path, e.file.File.Text(), options)
	if err != nil {
		return events.Policy{}, err
	}
	return config.Policy, nil
}

// matchHashes makes the hashes of key files and synced files agree with the daemon's. Those files can be read only on
// its machine. Elsewhere they are assumed to be unchanged.
func (e *edit) matchHashes() error {
	online, err := clusteryaml.Parse(e.file.path, e.file.File.Text(), clusteryaml.Options{Defaults: &e.defaults})
	if err != nil && e.local {
		e.note("the daemon refuses this file, unless it can read what this command cannot: %v", err)
	}
	if err == nil && e.local {
		e.policy = online.Policy
	} else if err := e.recallHashes(online); err != nil {
		return err
	}
	if !e.file.File.Dialect.Standalone && !slices.ContainsFunc(e.policy.Types, e.launchesAlike) {
		e.note("no node type has the node_config, auth and key that it has now. `ray up` fills those in, " +
			"so preview an edited copy of the head's ~/ray_bootstrap_config.yaml, and not the file that `ray up` reads")
	}
	return nil
}

func (e *edit) launchesAlike(t events.NodeType) bool {
	was := e.inForce.Type(t.Name)
	return was != nil && was.LaunchHash == t.LaunchHash
}

// recallHashes is for a policy that was read offline. online is the same file with this machine's keys, or nil.
func (e *edit) recallHashes(online *clusteryaml.Config) error {
	config := e.file.File
	if config.SyncContinuously && e.policy.Updaters {
		e.policy.FilesHash = e.inForce.FilesHash
		e.note("the contents of synced files are taken to be as the daemon last saw them")
	}
	hasKeys := config.Auth.SSHPrivateKey != "" || config.Auth.SSHPublicKey != ""
	paths := map[string]string{
		"ssh_private_key": config.Auth.SSHPrivateKey, "ssh_public_key": config.Auth.SSHPublicKey,
	}
	for _, setting := range e.inForce.UnreadableKeys {
		if paths[setting] != "" {
			e.policy.UnreadableKeys = append(e.policy.UnreadableKeys, setting)
		}
	}
	hasKeyless := slices.ContainsFunc(e.inForce.Types, func(t events.NodeType) bool { return t.KeylessHash != "" })
	sameRecipe := e.sameRecipe(config)
	if sameRecipe {
		e.policy.RecipeHash = e.inForce.RecipeHash
	}
	for i := range e.policy.Types {
		t, was := &e.policy.Types[i], e.inForce.Type(e.policy.Types[i].Name)
		switch {
		case was == nil || !hasKeys || was.LaunchHash == t.LaunchHash:
		case was.KeylessHash == t.LaunchHash, sameRecipe:
			t.LaunchHash, t.KeylessHash = was.LaunchHash, was.KeylessHash
		case hasKeyless, len(e.inForce.UnreadableKeys) > 0:
		case online != nil && slices.ContainsFunc(online.Policy.Types, e.launchesAlike):
			t.LaunchHash = online.Policy.Types[i].LaunchHash
		default:
			return fmt.Errorf("%s: whether node type %q would be replaced cannot be told, as this log's hashes "+
				"include a key file of the head: run `tidelog plan` there", e.file.path, t.Name)
		}
	}
	return nil
}

// sameRecipe reports whether a file has the recipe in force. A recipe has the daemon's home directory in place of ~,
// so the usual ones are tried.
func (e *edit) sameRecipe(config *clusteryaml.Config) bool {
	return slices.ContainsFunc([]string{os.Getenv("HOME"), "/home/" + config.Auth.SSHUser, "/home/ray", "/root"},
		func(home string) bool {
			getenv := func(name string) string { return map[string]string{"HOME": home}[name] }
			there, err := clusteryaml.Parse("", config.Text(), clusteryaml.Options{Offline: true, Getenv: getenv})
			return err == nil && there.Policy.RecipeHash == e.inForce.RecipeHash
		})
}

// recallResources fills in what EC2 has told the daemon of each instance type.
func (e *edit) recallResources() {
	for i := range e.policy.Types {
		t := &e.policy.Types[i]
		written := e.file.File.Type(t.Name).Resources
		if t.InstanceType == "" && e.launchesAlike(*t) {
			// It comes from a launch template.
			t.InstanceType = e.inForce.Type(t.Name).InstanceType
		}
		resources, known := e.detected(t, written)
		if !known {
			e.note("node type %q: the daemon asks EC2 for its resources, and the preview has only those in the file, "+
				"so launches may differ", t.Name)
			continue
		}
		maps.Copy(resources, written)
		t.Resources = events.ResourcesOf(resources)
	}
}

// detected returns the resources that EC2 reported for t's instance type. It takes them from a type in force with that
// instance type, unless the file in force overrides one that is needed.
func (e *edit) detected(t *events.NodeType, written map[string]float64) (map[string]float64, bool) {
	head := t.Name == e.policy.HeadType
	donors := slices.Clone(e.inForce.Types)
	if same := e.inForce.Type(t.Name); same != nil {
		donors = slices.Insert(donors, 0, *same)
	}
	for _, donor := range donors {
		// The head's type is given no memory.
		lacksMemory := donor.Name == e.inForce.HeadType && !head
		if t.InstanceType == "" || donor.InstanceType != t.InstanceType || lacksMemory || e.hides(donor, written) {
			continue
		}
		resources := map[string]float64{}
		for _, each := range donor.Resources {
			if aws.Detects(each.Name, head) {
				resources[each.Name] = each.Amount.Float()
			}
		}
		return resources, true
	}
	return nil, false
}

// hides reports whether the file in force spells out an amount of a type that the new file leaves to EC2.
func (e *edit) hides(donor events.NodeType, written map[string]float64) bool {
	if e.lastGood == nil || e.lastGood.Type(donor.Name) == nil {
		return false
	}
	for name := range e.lastGood.Type(donor.Name).Resources {
		if _, still := written[name]; !still && aws.Detects(name, false) {
			return true
		}
	}
	return false
}
