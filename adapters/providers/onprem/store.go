package onprem

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"golang.org/x/sync/semaphore"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/files"
)

const lockPoll = 10 * time.Millisecond

// store keeps the state in two files. Ray's is the truth whenever it can be read, so that either autoscaler can take
// over at any time. But it lies in /tmp and Ray rewrites it in place, so a copy stands in when it is lost or torn.
type store struct {
	rayFile, lockFile, copyFile string
	config                      func() *clusteryaml.Config
	turn                        *semaphore.Weighted
}

func newStore(rayDir, dataDir string, config func() *clusteryaml.Config) *store {
	stem := filepath.Join(rayDir, "cluster-"+config().Policy.Cluster)
	return &store{
		rayFile: stem + ".state", lockFile: stem + ".lock", copyFile: filepath.Join(dataDir, "hosts.json"),
		config: config, turn: semaphore.NewWeighted(1),
	}
}

// read leaves Ray's file alone, since Ray's own autoscaler may still be in charge.
func (s *store) read(ctx context.Context) (hosts state, err error) {
	err = s.locked(ctx, func() error {
		hosts, err = s.load()
		if err != nil {
			return err
		}
		return save(s.copyFile, hosts)
	})
	return hosts, err
}

// change returns once the edit is on disk. A crash between the two writes loses only an edit that nobody was told of.
func (s *store) change(ctx context.Context, edit func(state) error) error {
	return s.locked(ctx, func() error {
		hosts, err := s.load()
		if err != nil {
			return err
		}
		if err := edit(hosts); err != nil {
			return err
		}
		hosts.conform(s.config())
		if err := save(s.rayFile, hosts); err != nil {
			return err
		}
		return save(s.copyFile, hosts)
	})
}

// restore writes Ray's file if it is missing or damaged.
func (s *store) restore(ctx context.Context) error {
	if _, err := loadFile(s.rayFile); err == nil {
		return nil
	}
	return s.change(ctx, func(state) error { return nil })
}

// locked holds the lock that Ray's launcher and autoscalers take.
func (s *store) locked(ctx context.Context, do func() error) error {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turn.Release(1)
	if err := os.MkdirAll(filepath.Dir(s.lockFile), 0o777); err != nil {
		return err
	}
	lock := flock.New(s.lockFile, flock.SetPermissions(0o644))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("locking %s: %w", s.lockFile, err)
	}
	return do()
}

func (s *store) load() (state, error) {
	hosts, rayErr := loadFile(s.rayFile)
	copied, copyErr := loadFile(s.copyFile)
	switch {
	case rayErr == nil:
		hosts.keepDuties(copied)
	case copyErr == nil:
		hosts = copied
	case errors.Is(rayErr, fs.ErrNotExist) && errors.Is(copyErr, fs.ErrNotExist):
		hosts = state{}
	default:
		// Starting from an empty state would restart Ray on hosts that may be busy.
		return nil, fmt.Errorf("cannot tell which hosts are in use: %w; %w; "+
			"repair either file, or delete both to set all workers up anew", rayErr, copyErr)
	}
	hosts.conform(s.config())
	return hosts, nil
}

func loadFile(path string) (state, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	hosts, err := parseState(data)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return hosts, nil
}

// save replaces a file whole and durably, unless it has this content already.
func save(path string, hosts state) error {
	data, err := json.Marshal(hosts)
	if err != nil {
		return err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return files.Write(path, data, 0o644)
}
