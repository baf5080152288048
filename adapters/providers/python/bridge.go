package python

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

//go:embed bridge/main.py bridge/tidelog_bridge/*.py
var program embed.FS

const (
	outputFile = "output.log"
	// mostOutput is the size at which the output begins again, with one earlier part kept.
	mostOutput = 4 << 20
	seeOutput  = "the provider's own output is in python/" + outputFile + " in the data directory"
)

// A session is one instance of the provider's class, in one child.
type session struct {
	traits traits
	do     func(context.Context, call) error
}

// A bridge keeps one child running, and starts another when that has ended or the provider section has changed.
type bridge struct {
	ctx     context.Context
	options Options
	dir     string

	mutex   sync.Mutex
	child   *child
	session *session
	// madeFrom is the interpreter and the section of the child.
	madeFrom [2]string
}

func newBridge(ctx context.Context, options Options, dir string) (*bridge, error) {
	b := &bridge{ctx: ctx, options: options, dir: dir}
	err := os.RemoveAll(filepath.Join(dir, "bridge"))
	if err == nil {
		err = os.CopyFS(dir, program)
	}
	return b, err
}

// open returns the current session. An error is a *events.Problem, and means that no call was made.
func (b *bridge) open() (*session, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err := b.load(); err != nil {
		return nil, err
	}
	if b.session != nil {
		return b.session, nil
	}
	built := &session{do: b.child.do}
	err := built.do(b.ctx, call{
		op: "build", args: named{"cluster": b.options.Config().Policy.Cluster}, result: &built.traits,
		limit: buildPatiences * b.options.Patience,
	})
	if err != nil {
		b.drop("could not build the provider")
		problem := classify(err)
		problem.Message, problem.Fix = "building the provider: "+problem.Message, cmp.Or(problem.Fix, seeOutput)
		return nil, problem
	}
	b.session = built
	return built, nil
}

// load makes sure that a child runs and has imported the provider's class.
func (b *bridge) load() error {
	config := b.options.Config()
	section := sectionOf(config)
	madeFrom := [2]string{config.Python, string(section)}
	switch {
	case b.ctx.Err() != nil:
		return classify(b.ctx.Err())
	case b.child == nil:
	case b.child.hasEnded():
		b.options.Warn(b.child.lost.Error() + "; starting another")
		b.drop("")
	case madeFrom == b.madeFrom || b.child.isChanging():
		return nil
	default:
		b.drop("was replaced, as the provider section has been edited")
	}
	interpreter := config.Python
	if interpreter == "" {
		interpreter = raysInterpreter()
	}
	started, err := b.start(interpreter)
	if err != nil {
		cause := cmp.Or(errors.Unwrap(err), err)
		return notLoaded(fmt.Sprintf("%s cannot be run: %v", interpreter, cause), fixInterpreter)
	}
	b.child, b.madeFrom = started, madeFrom
	limit := buildPatiences * b.options.Patience
	err = started.do(b.ctx, call{op: "load", args: named{"section": section}, limit: limit})
	if err != nil {
		b.drop("could not import the provider")
		return notImported(config, interpreter, err)
	}
	return nil
}

func (b *bridge) drop(reason string) {
	b.child.kill(reason)
	b.child, b.session = nil, nil
}

// start sends the output to a file. With a pipe, a worker that inherited it would die with the daemon. The file is not
// redacted, so only its owner can read it, and no export holds it.
func (b *bridge) start(interpreter string) (*child, error) {
	output, err := os.OpenFile(filepath.Join(b.dir, outputFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	// Some providers look for this argument to learn that they run on the head, and read the file that it names.
	path, _ := filepath.Abs(b.options.ConfigPath)
	onHead := "--autoscaling-config=" + path
	command := exec.Command(interpreter, "-u", filepath.Join(b.dir, "bridge", "main.py"), onHead)
	command.Stdout, command.Stderr = output, output
	started, err := startChild(command, b.options.Patience, b.options.Warn)
	if err != nil {
		return nil, err
	}
	go func() {
		select {
		case <-b.ctx.Done():
			started.kill("was stopped with the daemon")
		case <-started.ended:
		}
	}()
	return started, nil
}

// trimOutput copies and truncates, because the file stays open in the child and in what that has started.
func (b *bridge) trimOutput() {
	path := filepath.Join(b.dir, outputFile)
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() < mostOutput {
		return
	}
	latest := make([]byte, mostOutput)
	size, _ := file.ReadAt(latest, info.Size()-mostOutput)
	_ = file.Truncate(0)
	_ = os.WriteFile(path+".1", latest[:size], 0o600)
}

// sectionOf adds what `ray up` would have: without it, Ray's provider for GCP sees no TPUs.
func sectionOf(config *clusteryaml.Config) json.RawMessage {
	var section map[string]json.RawMessage
	hasTPUs := slices.ContainsFunc(config.Policy.Types, func(t events.NodeType) bool { return t.Slice })
	if !hasTPUs || json.Unmarshal(config.Provider.JSON, &section) != nil {
		return config.Provider.JSON
	}
	section["_has_tpus"] = json.RawMessage("true")
	completed, _ := json.Marshal(section) // it has just been read as JSON
	return completed
}
