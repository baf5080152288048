package logstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/tidelog/tidelog/adapters/internal/retry"
)

// ErrLocked means that a daemon is using the data directory.
var ErrLocked = errors.New("a tidelog daemon is using this data directory")

type dataDir string

func (d dataDir) lockFile() string   { return filepath.Join(string(d), "lock") }
func (d dataDir) markFile() string   { return filepath.Join(string(d), "head") }
func (d dataDir) placesFile() string { return filepath.Join(string(d), "places.json") }
func (d dataDir) stream() string     { return filepath.Join(string(d), "stream") }
func (d dataDir) archive() string    { return filepath.Join(string(d), "archive") }

// IsDataDir reports whether a daemon has kept a log in dir.
func IsDataDir(dir string) bool {
	d := dataDir(dir)
	return exists(d.markFile()) || exists(filepath.Join(d.stream(), "jetstream")) || exists(d.placesFile())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// acquire makes the directory the owner's alone, and locks it.
func (d dataDir) acquire(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("making the data directory: %w", err)
	}
	info, err := os.Stat(string(d))
	if err != nil {
		return nil, err
	}
	// Setting mode 0700 on a shared directory such as /tmp, or on another user's, would lock its users out.
	if info.Mode()&fs.ModeSticky != 0 {
		return nil, fmt.Errorf("%s is shared between users: give --data-dir a directory of its own within it", d)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return nil, fmt.Errorf("the data directory %s belongs to user %d: "+
			"run as that user, or give --data-dir a new directory within it", d, stat.Uid)
	}
	if err := os.Chmod(string(d), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(d.lockFile())
	for {
		locked, err := lock.TryLock()
		if locked {
			// The pid is for the message of a command that gets no answer, so a full disk need not stop the start.
			_ = os.WriteFile(d.lockFile(), []byte(strconv.Itoa(os.Getpid())), 0o600)
		}
		if err != nil || locked {
			return lock, err
		}
		// A query holds a shared lock for a moment, and is worth waiting for.
		release, err := d.share()
		if err != nil {
			return nil, err
		}
		release()
		if err := retry.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// Holder reports whether a daemon or a repair has locked a data directory, and its pid, or 0 if that is not known.
func Holder(dir string) (pid int, locked bool) {
	release, err := dataDir(dir).share()
	if err == nil {
		release()
	}
	text, _ := os.ReadFile(dataDir(dir).lockFile())
	pid, _ = strconv.Atoi(string(text))
	return pid, errors.Is(err, ErrLocked)
}

// share keeps daemons out until release is called. It writes nothing.
func (d dataDir) share() (release func(), err error) {
	lock := flock.New(d.lockFile(), flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryRLock()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return func() {}, nil
	case err != nil:
		return nil, err
	case !locked:
		return nil, fmt.Errorf("%s: %w", d, ErrLocked)
	}
	return func() { _ = lock.Close() }, nil
}

// keepingPlace returns a path, not yet in use, for a damaged store.
func (d dataDir) keepingPlace() (string, error) {
	parent := filepath.Join(string(d), "damaged")
	return filepath.Join(parent, time.Now().UTC().Format("2006-01-02T150405.000000Z")), os.MkdirAll(parent, 0o700)
}

// spareRoom is what an append leaves free, for the server's index and the segment that ships the tail.
const spareRoom = 1 << 20

// checkRoom turns a full disk into a prompt, clear error. The embedded server would only time out.
func (d dataDir) checkRoom(size int) error {
	var disk syscall.Statfs_t
	if syscall.Statfs(string(d), &disk) != nil || disk.Blocks == 0 {
		return nil
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < uint64(size+spareRoom) {
		return fmt.Errorf("%w: the disk of %s is full; tidelog resumes once there is room", syscall.ENOSPC, d)
	}
	return nil
}
