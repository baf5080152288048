// Package switchover rewrites a `ray up` file or a KubeRay manifest so that tidelog scales its cluster, or only
// watches it, and rewrites it back.
package switchover

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

// Mode says what a file has tidelog do.
type Mode string

// The modes.
const (
	// Off leaves the cluster to Ray's autoscaler.
	Off Mode = "off"
	// Observe has tidelog watch beside Ray's autoscaler.
	Observe Mode = "observe"
	// Scale has tidelog in place of Ray's autoscaler.
	Scale Mode = "scale"
)

// Options say what to make of a file. Where Wheel, Image or Archive is empty, that of an earlier rewrite holds.
type Options struct {
	Mode Mode
	// Wheel is the file, directory or URL from which the head of a `ray up` cluster installs tidelog.
	Wheel string
	// Image is tidelog's image, for a manifest.
	Image string
	// Archive is where the history is kept for good.
	Archive string
	// Self is the running program, which is what gets installed if nothing else is named.
	Self Program
}

// Program is an installed tidelog.
type Program struct{ Path, Version, OS string }

// Result is a rewritten file, and what its user should know.
type Result struct {
	Text []byte `json:"-"`
	// Was is the mode that the file had.
	Was   Mode     `json:"was"`
	Notes []string `json:"notes"`
	Steps []Step   `json:"next_steps"`
	// WithoutRestart can take the place of Steps on a cluster that is running, and ends no job.
	WithoutRestart []Step `json:"steps_without_restart"`
}

// Step is something for the user to do once the file is saved.
type Step struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands"`
}

// A rewrite is the work on one file.
type rewrite struct {
	*yamledit.File
	name string
	// given are the options as they came, and options have those of an earlier rewrite too.
	given, options Options
	result         Result
}

func (r *rewrite) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.result.Notes, text) {
		r.result.Notes = append(r.result.Notes, text)
	}
}

func (r *rewrite) step(text string, commands ...string) {
	r.result.Steps = append(r.result.Steps, Step{text, commands})
}

// A format is one of the two kinds of file.
type format interface {
	// journalKeys are where a JSON file may hold the journal. It is written to the first.
	journalKeys() []yamledit.Path
	mode() Mode
	// recall reads from the file what should outlast a change of mode, and reports whether it must be done anew.
	recall() (anew bool)
	// turnOff takes tidelog out. turnOn puts it in, or brings it up to date if it is there in the wanted mode.
	turnOff()
	turnOn()
	advise()
}

// Rewrite returns a file in the wanted mode. The name is for messages and for the commands that they suggest.
func Rewrite(name string, data []byte, options Options) (Result, error) {
	r := &rewrite{name: name, given: options, options: options}
	r.result = Result{Notes: []string{}, Steps: []Step{}, WithoutRestart: []Step{}}
	file, err := r.open(data)
	if err != nil {
		return Result{}, explainTemplate(name, data, err)
	}
	r.TakeJournal(file.journalKeys()...)
	untouched, _ := r.Bytes()
	r.recallOptions()
	r.result.Was = file.mode()
	anew := file.recall()
	if anew || r.result.Was != options.Mode || options.Mode == Off {
		file.turnOff()
	}
	if options.Mode != Off {
		r.rememberOptions()
		file.turnOn()
	}
	edited, err := r.Bytes()
	if err != nil {
		return Result{}, err
	}
	file.advise()
	if r.result.Was == options.Mode && options.Mode != Off && bytes.Equal(edited, untouched) {
		r.result.Text = data
		return r.result, nil
	}
	r.PutJournal(file.journalKeys()[0])
	r.result.Text, err = r.Bytes()
	if err == nil {
		_, err = r.read(r.result.Text)
	}
	return r.result, err
}

// read checks a file as the daemon would. The config is nil for a manifest.
func (r *rewrite) read(data []byte) (*clusteryaml.Config, error) {
	if clusteryaml.IsManifest(data) {
		return nil, nil
	}
	config, err := clusteryaml.Parse(r.name, data, clusteryaml.Options{Offline: true})
	if err == nil || r.options.Mode != Off {
		return config, err
	}
	// A setting that tidelog refuses must not bar the way back.
	if documents, _ := clusteryaml.ReadDocuments(r.name, data); len(documents) != 1 || documents[0][0] != '{' {
		return nil, err
	}
	return &clusteryaml.Config{}, nil
}

func (r *rewrite) open(data []byte) (format, error) {
	config, err := r.read(data)
	if err != nil {
		return nil, err
	}
	r.File, err = yamledit.Open(r.name, data)
	if err != nil {
		return nil, err
	}
	if config == nil {
		return newManifest(r, data)
	}
	return newLauncherFile(r, config)
}

// remembered returns the options that the journal keeps, by their names there.
func (o *Options) remembered() map[string]*string {
	return map[string]*string{"wheel": &o.Wheel, "image": &o.Image, "archive": &o.Archive}
}

func (r *rewrite) recallOptions() {
	for name, option := range r.options.remembered() {
		*option = cmp.Or(*option, r.Notes()[name])
	}
}

// recallArchive prefers the file's archive, which may have been edited or removed, to the one that was remembered.
func (r *rewrite) recallArchive(inFile string) {
	if r.given.Archive == "" && r.options.Archive != "" {
		r.options.Archive = inFile
	}
}

func (r *rewrite) rememberOptions() {
	for name, option := range r.options.remembered() {
		if *option != "" {
			r.Notes()[name] = *option
		}
	}
}

var templateAction = regexp.MustCompile(`(?m)^[^#\n]*(\{\{|\{%)`)

// explainTemplate replaces the error about a file that is not YAML because it is a template.
func explainTemplate(name string, data []byte, err error) error {
	found := templateAction.FindIndex(data)
	if _, unreadable := clusteryaml.ReadDocuments(name, data); found == nil || unreadable == nil {
		return err
	}
	return fmt.Errorf("%w\nline %d looks like a template: render it first, as with `helm template`, "+
		"and copy what `tidelog init --diff` shows for the result into the template or its values",
		err, 1+bytes.Count(data[:found[1]], []byte("\n")))
}
