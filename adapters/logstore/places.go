package logstore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/files"
	"github.com/tidelog/tidelog/events"
)

// off, as Archive or NATSURL, forgets the remembered one and moves the log back into the data directory.
const off = "off"

// places is what a data directory remembers of where its log is kept.
type places struct {
	// Archive is "" for the one in the data directory.
	Archive string `json:"archive,omitempty"`
	// Setting is the config's archive as it was last seen. Only an edit to it moves the archive.
	Setting string `json:"setting,omitempty"`
	// Moving says that the archive does not yet have the earlier history, which is in Former or the data directory.
	Moving bool   `json:"moving,omitempty"`
	Former string `json:"former,omitempty"`
	// Held is what the archive must hold.
	Held       []Range `json:"held,omitempty"`
	Cluster    string  `json:"cluster,omitempty"`
	MaxLogSize int64   `json:"max_log_size,omitempty"`
	// Region is the cluster's AWS region.
	Region string `json:"region,omitempty"`
	// ID is random, and tells this directory from others that use the archive.
	ID string `json:"id,omitempty"`

	// NATS says that the stream is on a cluster. A URL that holds a password is not kept.
	NATS           bool   `json:"nats,omitempty"`
	NATSURL        string `json:"nats_url,omitempty"`
	NATSCreds      string `json:"nats_creds,omitempty"`
	NATSAssumeSync bool   `json:"nats_assume_sync,omitempty"`
}

func (p places) archiveAt(location string) archive.Options {
	return archive.Options{Location: location, Cluster: p.Cluster, Region: p.Region}
}

func (d dataDir) readPlaces() (places, error) {
	var found places
	data, err := os.ReadFile(d.placesFile())
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	} else if err != nil {
		return found, err
	}
	if json.Unmarshal(data, &found) != nil {
		return places{}, d.forgotten()
	}
	return found, nil
}

func (d dataDir) forgotten() error {
	return fmt.Errorf("%w: %s, which says where the history is, is missing or unreadable: give `tidelog run` "+
		"the log's --archive, or --archive off, and any --nats", events.ErrDamaged, d.placesFile())
}

// lastPlaces reads places.json. If a log has lost that file, the options must name the archive.
func (o Options) lastPlaces() (places, error) {
	d := dataDir(o.DataDir)
	last, err := d.readPlaces()
	if marked, _ := readMark(d.markFile()); marked.Seq > 0 && !exists(d.placesFile()) {
		err = d.forgotten()
	}
	if errors.Is(err, events.ErrDamaged) && (o.Archive != "" || o.ArchiveSetting != "") {
		return places{}, nil
	}
	return last, err
}

func (d dataDir) writePlaces(wanted places) error {
	if found, err := d.readPlaces(); err == nil && reflect.DeepEqual(found, wanted) {
		return nil
	}
	data, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	return files.Write(d.placesFile(), data, 0o600)
}

// Check refuses options that cannot work, without touching anything.
func (o Options) Check() error {
	last, err := o.lastPlaces()
	if err != nil {
		return err
	}
	if _, running := Holder(o.DataDir); running && last.Cluster != "" && last.Cluster != o.Cluster {
		return fmt.Errorf("the log in %s belongs to cluster %q, not to %q; give this cluster its own --data-dir",
			o.DataDir, last.Cluster, o.Cluster)
	}
	_, _, err = o.completedBy(last)
	return cmp.Or(err, dataDir(o.DataDir).checkRoom(0))
}

// completedBy fills in what the options leave out from what is remembered, and returns what to remember now.
func (o Options) completedBy(last places) (Options, places, error) {
	if o.Archive == "" && o.ArchiveSetting != last.Setting {
		o.Archive = o.ArchiveSetting
	}
	o.Archive, o.MaxLogSize = cmp.Or(o.Archive, last.Archive), cmp.Or(o.MaxLogSize, last.MaxLogSize)
	if o.Archive == off {
		o.Archive = ""
	}
	switch {
	case o.NATSURL == off:
		o.NATSURL = ""
	case o.NATSURL == "" && last.NATS && last.NATSURL == "":
		return o, last, fmt.Errorf("the log of %s is on NATS, at a URL that was not kept: "+
			"give --nats again, or --nats off to move the log into the data directory", o.DataDir)
	case o.NATSURL == "" || o.NATSURL == last.NATSURL:
		o.NATSURL, o.NATSCreds = last.NATSURL, cmp.Or(o.NATSCreds, last.NATSCreds)
		o.NATSAssumeSync = o.NATSAssumeSync || (last.NATSAssumeSync && !canCheckSync())
	}
	next, err := o.placesAfter(last)
	o.MaxLogSize = cmp.Or(o.MaxLogSize, defaultMaxLogSize)
	return o, next, errors.Join(err, o.checkNATS())
}

func (o Options) placesAfter(last places) (places, error) {
	next := places{
		Setting: o.ArchiveSetting, Moving: last.Moving, Former: last.Former, Held: last.Held,
		Cluster: o.Cluster, MaxLogSize: o.MaxLogSize, Region: cmp.Or(o.Region, last.Region),
		ID: last.ID, NATS: o.NATSURL != "", NATSAssumeSync: o.NATSAssumeSync,
	}
	if !strings.Contains(o.NATSURL, "@") {
		next.NATSURL = o.NATSURL
	}
	var archiveErr, credsErr error
	next.Archive, archiveErr = absolute(o.Archive)
	next.NATSCreds, credsErr = absolute(o.NATSCreds)
	if next.Archive != last.Archive {
		next.Moving = true
		// After a move that never finished, the history is still in the former archive, so that one is kept.
		if next.Former == "" || next.Former == next.Archive {
			next.Former = last.Archive
		}
	}
	return next, errors.Join(archiveErr, credsErr)
}

func absolute(location string) (string, error) {
	switch {
	case location == "":
		return "", nil
	case archive.IsRemote(location):
		return strings.TrimRight(location, "/"), nil
	case strings.Contains(location, ":/") || strings.HasPrefix(location, "~"):
		return "", fmt.Errorf("%q is no path: write it out in full, or for an archive use s3://BUCKET/PREFIX", location)
	}
	return filepath.Abs(location)
}

func (s *Store) currentPlaces() places {
	s.remembering.Lock()
	defer s.remembering.Unlock()
	return s.places
}

// remember applies change, which may be nil, and writes places.json.
func (s *Store) remember(change func(*places)) error {
	s.remembering.Lock()
	defer s.remembering.Unlock()
	if change != nil {
		change(&s.places)
	}
	return s.dir.writePlaces(s.places)
}

// ArchiveDir returns the directory that holds the only copy of older history, or "" if that is on NATS or in S3.
func (s *Store) ArchiveDir() string {
	where := s.currentPlaces()
	if where.NATS || archive.IsRemote(where.Archive) {
		return ""
	}
	dir, _ := filepath.Abs(cmp.Or(where.Archive, s.options.DataDir))
	return dir
}
