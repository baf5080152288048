package sim

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// Options are what a run may use besides its scenario. All are optional.
type Options struct {
	// Ask returns what the queries say of the log so far, which ends in a state. Some expectations need it.
	Ask func(*Log, *aggregate.State) (Answers, error)
	// Findings returns the open findings of the log so far. A run of [Neglected] needs it.
	Findings func(*Log) ([]Finding, error)
	// Output opens the place for what an updater prints.
	Output func(events.NodeID) io.WriteCloser
	// Hurry skips the polls that cannot show a change, which makes a long and quiet story many times as fast.
	// The result then has no log, as that would show the skipped time as unwatched.
	Hurry bool
	// Progress is told how much of the story's time has passed.
	Progress func(done, total uint64)

	// unjudged skips the checks of the promises, which an estimate does not need. The world then does not read the log.
	unjudged bool
}

// Answers are what the queries say of a log.
type Answers struct {
	// Text is all that `status` and `why` print. Problems counts what needs a person.
	Text     string
	Problems int
	// Finding is the code of the first finding, or "".
	Finding string
}

// Result is how a run went.
type Result struct {
	Log *Log `json:"-"`
	// Checks are the expectations that were met. Failures are the others, and the promises that the daemon broke.
	Checks   []string `json:"checks"`
	Failures []string `json:"failures"`
	// Killed counts the tasks that lost their node.
	Killed  int     `json:"killed"`
	Outcome Outcome `json:"-"`
	// Seconds is the virtual time that passed.
	Seconds float64 `json:"seconds"`
	// Trace has a line for each call that launched, drained, terminated or updated, with its time in whole seconds.
	Trace []string `json:"-"`
	// Cures has the code of each finding whose cure was applied.
	Cures []string `json:"-"`
	// Codes has those of [ReasonCodes] that occurred.
	Codes map[string]bool `json:"-"`
}

// world is one run of a scenario.
type world struct {
	scenario *Scenario
	options  Options
	result   Result
	clock    *clock
	start    time.Time
	dice     *rand.Rand
	cloud    *cloud
	ray      *ray
	faults   []*fault
	// written is the config, and policy what it and its schedules say now.
	written, policy events.Policy
	// edition counts the times that the policy was put in force. Only the latest schedules the next turn of a schedule.
	edition int

	loop *dispatch.Loop
	// kill ends the daemon, after which one that has crashed can do nothing. downtime is how long it stays away.
	kill     context.CancelFunc
	crashed  bool
	downtime time.Duration
	end      context.CancelFunc
	watch    watch
	hurry    hurry
	answers  answers
	// told is the progress that was last reported.
	told uint64
	// changedAt is when a call last changed anything, or a raylet or any work began or ended.
	changedAt time.Duration
	// epilogue is set once the story of a random run is over.
	epilogue *epilogue
	// curing replaces the epilogue in a neglected run.
	curing *curing
}

// Run plays a scenario to its end. Only a scenario that cannot be played at all is an error.
func Run(ctx context.Context, scenario *Scenario, options Options) (Result, error) {
	w := newWorld(scenario, options)
	defer w.clock.close()
	err := w.run(ctx)
	if options.Hurry {
		w.result.Log = nil
	}
	return w.result, err
}

func (w *world) run(ctx context.Context) error {
	story, end := context.WithCancel(ctx)
	defer end()
	w.end = end
	if w.options.Hurry && w.scenario.mayHurry() {
		w.clock.leap = w.leap
	}
	w.tell(w.scenario.story)
	for story.Err() == nil {
		if err := w.runDaemon(story); err != nil {
			return err
		}
		w.watch.interventions.absence += w.downtime
		w.clock.Wait(story, nil, w.clock.now+w.downtime)
	}
	w.tellProgress()
	w.closeBooks()
	w.result.Seconds, w.result.Killed = w.clock.now.Seconds(), w.ray.killed
	return ctx.Err()
}

func newWorld(scenario *Scenario, options Options) *world {
	w := &world{
		scenario: scenario, options: options, written: scenario.policy, policy: scenario.policy, start: scenario.start,
		result: Result{Log: &Log{}, Checks: []string{}, Failures: []string{}, Codes: map[string]bool{}},
		dice:   rand.New(rand.NewPCG(scenario.seed, 1)), watch: newWatch(),
	}
	w.result.Outcome = Outcome{Hours: map[string]float64{}, Cost: map[string]float64{}}
	if w.start.IsZero() {
		w.start = time.Now().Add(-scenario.length()).Truncate(time.Second)
	}
	w.clock = &clock{epoch: w.start}
	w.cloud = &cloud{
		world: w, byID: map[string]*machine{}, byLaunch: map[events.UUID][]*machine{}, launched: map[string]int{},
		launchedIn: map[string]int{}, onBill: map[string]int{}, stock: map[string]*int{},
		hostsOf: map[string][]*machine{},
	}
	w.ray = &ray{
		world: w, deaths: map[string]events.Death{}, waits: map[time.Duration]int{},
		chance: rand.New(rand.NewPCG(scenario.seed, 2)), lanes: map[string]*lane{},
		bySubmissionID: map[string]*rayJob{}, workOfJob: scenario.workByJob(),
	}
	w.putInForce()
	w.populate()
	return w
}

// tellProgress reports each thousandth of the story once.
func (w *world) tellProgress() {
	const parts = 1000
	done := uint64(min(parts, w.clock.now/max(1, w.scenario.length()/parts)))
	if w.options.Progress != nil && done != w.told {
		w.told = done
		w.options.Progress(done, parts)
	}
}

// trueTime is the time on the cloud's and the workers' clocks, which jumps of the head's do not move.
func (w *world) trueTime() time.Time { return w.start.Add(w.clock.now) }

func (w *world) populate() {
	w.ray.restart()
	for _, t := range w.policy.Types {
		w.cloud.addStopped(t)
		w.cloud.stock[t.Name] = w.scenario.kinds[t.Name].stock
		for i := range w.scenario.kinds[t.Name].running {
			m := w.cloud.createAt(i, t.Name, events.UUID{})
			// It is old enough for a listing that lags to have it.
			m.State, m.SetUp, m.born = events.InstanceRunning, true, -longestStory
			w.ray.start(m)
		}
	}
	w.noteExcess()
}

// tell plays the next entry when its time comes. What happens at the start does so before the daemon is up.
func (w *world) tell(story []entry) {
	for ; len(story) > 0 && time.Duration(story[0].At) <= w.clock.now; story = story[1:] {
		w.play(story[0])
	}
	switch {
	case len(story) > 0:
		w.clock.after(time.Duration(story[0].At)-w.clock.now, func() { w.tell(story) })
	case w.scenario.ending == whenCured || w.scenario.ending == whenWithdrawn:
		w.beginCuring()
	case w.scenario.ending != withStory:
		w.beginEpilogue()
	default:
		w.clock.after(0, w.end)
	}
}

func (w *world) play(c entry) {
	if c.Fault != nil {
		w.inflict(*c.Fault)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Stock)) {
		w.cloud.restock(name, c.Stock[name])
	}
	if c.Finish != "" {
		w.ray.finish(func(j *job) bool { return j.Name == c.Finish })
	}
	if c.Submit != nil {
		w.ray.submit(*c.Submit)
	}
	if c.Request != nil {
		w.ray.requested = *c.Request
	}
	if c.policy != nil || c.Set != nil || c.EditNodeConfig != "" || c.EditCommands != "" {
		w.edit(c)
	}
	if c.BreakConfig != "" && w.loop != nil {
		w.loop.RejectConfig(errors.New(c.BreakConfig))
	}
	if c.Operator != nil {
		w.operate(*c.Operator)
	}
	if c.Expect != nil {
		w.expect(*c.Expect)
	}
}

func (w *world) edit(c entry) {
	w.written = *cmp.Or(c.policy, &w.written)
	_ = apply(&w.written, c.Set) // Parse has tried these
	w.written.Types = slices.Clone(w.written.Types)
	if t := w.written.Type(c.EditNodeConfig); t != nil {
		t.LaunchHash += "'"
	}
	if t := w.written.Type(c.EditCommands); t != nil {
		t.SetupHash += "'"
	}
	w.putInForce()
	if w.loop != nil {
		w.loop.Configure(w.written)
	}
}

func (w *world) crash(downtime time.Duration) {
	w.crashed = w.loop != nil
	w.stopDaemon(downtime)
}

func (w *world) stopDaemon(downtime time.Duration) {
	if w.loop != nil {
		w.downtime = max(downtime, time.Second)
		w.kill()
	}
}

func (w *world) randomID() (id events.UUID) {
	binary.BigEndian.PutUint64(id[:], w.dice.Uint64())
	binary.BigEndian.PutUint64(id[8:], w.dice.Uint64())
	return id
}

// runDaemon runs one life of the daemon, which like a real one knows only what is in the log.
func (w *world) runDaemon(story context.Context) error {
	journal := commands.JournalOptions{Log: w.randomID(), Epoch: w.randomID()}
	// Runs of different scenarios must not pass for one log.
	binary.BigEndian.PutUint64(journal.Log[:], uint64(w.start.UnixMilli()))
	if last := events.Seq(len(w.result.Log.Records)); last > 0 {
		var err error
		journal.From, err = replay.Scan(story, w.result.Log, replay.ScanOptions{From: last, To: last})
		if err != nil {
			return err
		}
	}
	w.watch.views, w.crashed = views{}, false
	alive, kill := context.WithCancel(story)
	defer kill()
	w.kill, w.loop = kill, dispatch.New(dispatch.Options{
		Log: disk{w, alive}, Journal: journal, Policy: w.written,
		Clock: w.clock, RayInterval: w.scenario.rayInterval,
		Ray: w.ray, Provider: w.cloud, Updater: w.cloud, Output: w.options.Output, Observe: w.observe,
	})
	defer func() { w.loop = nil }()
	defer w.checkOrderlyStop()
	return w.loop.Run(alive)
}

func (w *world) fail(format string, args ...any) {
	const enough = 20
	w.watch.failed[""]++
	if w.watch.failed[""] <= enough {
		w.result.Failures = append(w.result.Failures, w.stamp(format, args...))
	}
}

func (w *world) stamp(format string, args ...any) string {
	return fmt.Sprintf("at %s: ", w.clock.now.Truncate(time.Millisecond)) + fmt.Sprintf(format, args...)
}
