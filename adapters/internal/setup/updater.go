package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// returnWait is how long a machine that has run Ray before may take to answer. It allows for a reboot.
const returnWait = 2 * time.Minute

// Options configure an Updater. All are required, but only one of Connect and Runner.
type Options struct {
	// Config returns the current good config. An update uses the config that it began with.
	Config func() *clusteryaml.Config
	Tags   Tags
	// Connect prepares the transport of one update. The machine need not answer yet.
	Connect func(dispatch.UpdateRequest) (Transport, error)
	// Runner prepares the provider's own runner for one update.
	Runner func(config *clusteryaml.Config, output io.Writer) Runner
	// HeadIP returns the address at which workers reach the head.
	HeadIP func(context.Context) (string, error)
}

// Updater is a [dispatch.Updater].
type Updater struct {
	options Options
	barrier barrier
}

// New returns an updater.
func New(options Options) *Updater {
	return &Updater{options: options, barrier: barrier{bySlice: map[string]*group{}}}
}

// update is one run of the sequence.
type update struct {
	*machine
	way      way
	options  Options
	request  dispatch.UpdateRequest
	nodeType *events.NodeType
	env      environment
	// member is set for the first set-up of a host of a slice.
	member *member
	// noRestart forbids ending Ray, and asked says that the request's InUse has been consulted.
	noRestart, asked bool
	// deferred says that a step was left out so as not to end Ray.
	deferred bool
}

// Update takes a machine through as much of the sequence as the request's mode and the machine's tags call for.
func (u *Updater) Update(ctx context.Context, request dispatch.UpdateRequest) error {
	config := u.options.Config()
	nodeType, recipe := config.Policy.Type(request.Instance.Type), config.Type(request.Instance.Type)
	if nodeType == nil || recipe == nil {
		return fmt.Errorf("node type %q is not in available_node_types", request.Instance.Type)
	}
	run := &update{
		machine: newMachine(nil, config, recipe, request.Output),
		options: u.options, request: request, nodeType: nodeType,
	}
	if u.options.Runner != nil {
		runner := u.options.Runner(config, run.output)
		defer runner.Close()
		run.way = throughRunner{run, runner}
	} else {
		transport, err := u.options.Connect(request)
		if err != nil {
			return err
		}
		defer transport.Close()
		run.transport, run.way = transport, throughShell{run}
	}
	run.noRestart = request.Mode == events.UpdateInPlace && request.NoRestart
	if request.Step != nil {
		run.announce = request.Step
	}
	if nodeType.StartTimeout != nil {
		run.commandLimit = *nodeType.StartTimeout
	}
	if nodeType.Slice && request.Instance.Replica != "" && request.Mode == events.UpdateSetup {
		run.member = u.barrier.join(request.Instance.Replica, request.Instance.ID)
	}
	err := run.sequence(ctx)
	if run.member != nil {
		run.member.arrive(err)
	}
	if err != nil && ctx.Err() == nil {
		run.setStatus(ctx, raytags.StatusUpdateFailed)
	}
	return err
}

func (u *update) sequence(ctx context.Context) error {
	mode, patience := u.request.Mode, u.config.NodeStartWait
	if mode != events.UpdateSetup {
		patience = min(patience, returnWait)
	}
	u.setStatus(ctx, raytags.StatusWaitingForSSH)
	if err := u.await(ctx, patience, u.way.knock); err != nil {
		return err
	}
	if mode == events.UpdateSync {
		return u.resync(ctx)
	}
	if err := u.findHead(ctx); err != nil {
		return err
	}
	switch mode {
	case events.UpdateSetup:
		return u.setUp(ctx)
	case events.UpdateInPlace:
		return u.install(ctx)
	case events.UpdateRecover:
		if u.request.NewHead {
			return u.setUp(ctx)
		}
		return u.restart(ctx, map[string]string{})
	}
	return fmt.Errorf("unknown update mode %q", mode)
}

func (u *update) findHead(ctx context.Context) error {
	return u.within(ctx, "finding the head's address", choreLimit, func(ctx context.Context) error {
		headIP, err := u.options.HeadIP(ctx)
		if headIP == "" && u.request.HeadIP != "" && u.config.Dialect.Python {
			// Such a head is often started by hand, outside the provider.
			headIP, err = u.request.HeadIP, nil
		}
		if err == nil && headIP == "" {
			err = errors.New("it has none yet")
		}
		u.env = nodeEnvironment(headIP, u.request.Instance, u.nodeType)
		u.env[markVariable] = digest(u.config.Policy.Cluster, u.request.Instance.ID)
		return err
	})
}

// setUp gives a machine what its tags say that it lacks. A stopped instance that is reused may lack nothing.
func (u *update) setUp(ctx context.Context) error {
	tags := u.readTags(ctx)
	if !u.isInstalled(tags) {
		return u.install(ctx)
	}
	u.note("the instance's tags match the config, so its set-up is kept")
	// `ray up` can change the mounted files and leave the cluster file as it is, so the config's hashes may be old.
	if u.hasStaleFiles(tags) || u.request.NewHead {
		if err := u.way.syncAll(ctx); err != nil {
			return err
		}
	}
	return u.restart(ctx, u.hashes())
}

// restart runs the start commands alone, unless the container is gone, and with it all that was installed.
func (u *update) restart(ctx context.Context, tags map[string]string) error {
	lost, err := u.way.hasLostContainer(ctx)
	if err != nil {
		return err
	}
	if lost {
		u.note("the container must be started anew, so the whole set-up runs")
		return u.install(ctx)
	}
	if err := u.way.endCutOffCommand(ctx); err != nil {
		return err
	}
	if err := u.startRay(ctx); err != nil {
		return err
	}
	tags[raytags.Status] = raytags.StatusUpToDate
	u.finish(ctx, tags)
	return nil
}

// install is the whole sequence.
func (u *update) install(ctx context.Context) error {
	// From here on the machine matches no config, and must not pass for set up if the run is cut off.
	u.setTags(ctx, map[string]string{raytags.Status: raytags.StatusSyncingFiles, raytags.RuntimeHash: unfinished})
	if err := u.way.syncFiles(ctx); err != nil {
		return err
	}
	u.setStatus(ctx, raytags.StatusSettingUp)
	if err := u.initialize(ctx); err != nil {
		return err
	}
	if err := u.way.prepareContainer(ctx); err != nil {
		return err
	}
	if err := u.way.endCutOffCommand(ctx); err != nil {
		return err
	}
	if err := u.runSetupCommands(ctx); err != nil {
		return err
	}
	if err := u.startRay(ctx); err != nil {
		return err
	}
	tags := u.hashes()
	if u.deferred {
		// The node runs Ray, but its tags must not claim that it matches the config.
		clear(tags)
	}
	tags[raytags.Status] = raytags.StatusUpToDate
	u.finish(ctx, tags)
	return nil
}

func (u *update) resync(ctx context.Context) error {
	if err := u.way.syncAll(ctx); err != nil {
		return err
	}
	u.finish(ctx, map[string]string{raytags.ContentsHash: u.config.ContentsHash.For(u.request.RayVersion)})
	return nil
}

func (u *update) initialize(ctx context.Context) error {
	for i, command := range u.recipe.InitializationCommands {
		name := place("initialization_commands", u.recipe.InitializationPlaces, i)
		if u.leavesOut(name, command) {
			continue
		}
		if err := u.runStep(ctx, name, Initialization, command, nil); err != nil {
			return err
		}
	}
	return nil
}

func (u *update) runSetupCommands(ctx context.Context) error {
	for i, command := range u.recipe.SetupCommands {
		name := place("worker_setup_commands", u.recipe.SetupPlaces, i)
		if u.leavesOut(name, command) {
			continue
		}
		if err := u.runStep(ctx, name, Installation, command, nil); err != nil {
			return err
		}
	}
	return nil
}

// startRay runs all of the start commands or none: the first usually stops Ray, and the next starts it.
func (u *update) startRay(ctx context.Context) error {
	if u.keepsRay() {
		return nil
	}
	if err := u.awaitOtherHosts(ctx); err != nil {
		return err
	}
	var variables environment
	// On-premises hosts share one type whatever their size, so Ray is left to detect what they have.
	if !u.config.Dialect.ListedHosts {
		variables = overrides(u.nodeType, u.recipe, u.request.Instance)
	}
	for i, command := range u.recipe.StartCommands {
		if err := u.runStep(ctx, place("worker_start_ray_commands", nil, i), Start, command, variables); err != nil {
			return err
		}
	}
	return nil
}

func (u *update) runStep(ctx context.Context, name string, phase Phase, command string, variables environment) error {
	return u.step(ctx, name, func(ctx context.Context) error {
		return u.way.runCommand(ctx, phase, command, variables)
	})
}

// place names a command by its position in the config file, which for a merged list is not its index. Errors use this
// name, as the command itself may hold a secret.
func place(list string, places []string, i int) string {
	if i < len(places) {
		return places[i]
	}
	return fmt.Sprintf("%s[%d]", list, i)
}
