package clusteryaml

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"
)

// WatchOptions say which file [Watch] follows and whom it tells.
type WatchOptions struct {
	Path    string
	Options Options
	// Interval is the pause between looks at the file. Zero means one second.
	Interval time.Duration
	// Current is the config in force. If it is nil, the first good reading counts as a change.
	Current *Config
	// Changed gets each new config: after an edit, after a broken file is mended, after a missing key file is
	// back, and after a continuously synced file has changed.
	Changed func(*Config)
	// Rejected gets each new reason for which the file cannot be used. The last good config stays in force.
	Rejected func(error)
}

const (
	// quietLooks is how many further looks must find the file unchanged before it is read. A file that is
	// half written can be valid YAML, and would then lose its last node types or limits.
	quietLooks = 2
	// slowLooks is how many looks pass between the costly checks: of synced files, and of a rejected
	// file, whose fault may lie in a missing key file or mount.
	slowLooks = 3
)

// Watch follows a cluster file until ctx ends. It calls back on its own goroutine, one call at a time.
// It polls, because renames, symbolic links and Kubernetes volumes all defeat change notifications.
func Watch(ctx context.Context, options WatchOptions) {
	w := newWatcher(options)
	ticker := time.NewTicker(cmp.Or(options.Interval, time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			w.look()
		}
	}
}

type watcher struct {
	WatchOptions
	// seen is what the last look found, and quiet how many looks have found it since the first.
	seen  []byte
	quiet int
	// rejection is the error last reported, while it stands.
	rejection string
	stamp     string
}

func newWatcher(options WatchOptions) *watcher {
	w := &watcher{WatchOptions: options}
	if w.Current != nil {
		w.seen = w.Current.origin.data
	}
	return w
}

func (w *watcher) look() {
	data, err := ReadFile(w.Path)
	if !bytes.Equal(data, w.seen) {
		w.seen, w.quiet = data, 0
		return
	}
	w.quiet++
	if w.quiet < quietLooks || (w.quiet-quietLooks)%slowLooks != 0 {
		return
	}
	edited := w.Current == nil || !bytes.Equal(data, w.Current.origin.data)
	if err == nil && (edited || w.rejection != "" || w.Current.keyIsBack()) {
		err = w.apply(data)
	}
	if w.checkSyncedFiles() {
		// The listener takes any new config to mean that the file is mended, so its fault is reported again.
		w.rejection = ""
	}
	if err != nil && err.Error() != w.rejection {
		w.rejection = err.Error()
		if w.Rejected != nil {
			w.Rejected(err)
		}
	}
}

func (w *watcher) apply(data []byte) error {
	config, err := Parse(w.Path, data, w.Options)
	if err != nil {
		return err
	}
	if w.Current != nil {
		if err := w.Current.CheckSuccessor(config); err != nil {
			return fmt.Errorf("%s: %w", w.Path, err)
		}
	}
	w.rejection, w.stamp = "", ""
	w.announce(config)
	return nil
}

func (w *watcher) announce(config *Config) {
	w.Current = config
	if w.Changed != nil {
		w.Changed(config)
	}
}

// CheckSuccessor refuses the valid files that must not replace a running config.
func (c *Config) CheckSuccessor(next *Config) error {
	was, now := &c.Policy, &next.Policy
	rest, shortened := bytes.CutPrefix(c.origin.data, next.origin.data)
	lostLastNewline := bytes.HasSuffix(rest, []byte("\n")) && !bytes.HasSuffix(next.origin.data, []byte("\n"))
	switch {
	case shortened && len(bytes.TrimSpace(rest)) > 0 && lostLastNewline:
		return fmt.Errorf("the file looks cut off after %d bytes: if it is complete, end it with a newline",
			len(next.origin.data))
	case c.origin.declaresTypes && !next.origin.declaresTypes:
		return fmt.Errorf("the file has lost its node types, so it looks cut off: "+
			"put %s back, or restart tidelog to use the defaults", typesKey)
	case was.Cluster != now.Cluster || was.Provider != now.Provider || was.Scope != now.Scope:
		return fmt.Errorf("the file now describes cluster %q (%s %s), and this daemon runs %q (%s %s): "+
			"undo the edit, or start another daemon",
			now.Cluster, now.Provider, now.Scope, was.Cluster, was.Provider, was.Scope)
	}
	return c.checkWhereabouts(next)
}

// checkSyncedFiles reports whether it announced new contents. It leaves the runtime hash alone, as Ray does:
// they are copied, and nothing is set up again. A path that cannot be read just now is left to the next look.
func (w *watcher) checkSyncedFiles() bool {
	if w.Current == nil || w.Current.Policy.FilesHash == "" {
		return false
	}
	files := w.Current.origin.files
	stamp, err := files.Stamp()
	if err != nil || stamp == w.stamp {
		return false
	}
	_, contents, err := files.Contents()
	if err != nil {
		return false
	}
	w.stamp = stamp
	if contents == w.Current.ContentsHash {
		return false
	}
	next := *w.Current
	next.ContentsHash, next.Policy.FilesHash = contents, contents.SHA256
	w.announce(&next)
	return true
}
