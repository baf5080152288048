package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
)

// reclaim gives a new folder to each running worker whose own was deleted, or replaced by a copy. It finds them in
// /proc, so on macOS it finds none.
func (p *Provider) reclaim() error {
	processes, _ := procfs.AllProcs()
	var stats []procfs.ProcStat
	supervisors := map[int]worker{}
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil {
			continue // it has ended
		}
		stats = append(stats, stat)
		args, _ := process.CmdLine()
		// The arguments are: sh, -c, the script, its name, the folder.
		if stat.Session == stat.PID && len(args) > 4 && args[3] == supervisorName && p.owns(args[4]) {
			supervisors[stat.PID] = p.worker(filepath.Base(args[4]))
		}
	}
	for pid, w := range supervisors {
		child := slices.IndexFunc(stats, func(stat procfs.ProcStat) bool { return stat.PPID == pid })
		if child < 0 {
			continue // it is ending
		}
		err := w.reclaim(fmt.Sprintf("/proc/%d/fd/", pid), stats[child].PID)
		if err != nil {
			return fmt.Errorf("worker %s runs, and its folder could not be made again: %w", w.id, err)
		}
	}
	return nil
}

// owns reports whether a worker's folder is in the provider's directory, by whatever path.
func (p *Provider) owns(folder string) bool {
	parent, _ := os.Stat(filepath.Dir(folder))
	own, _ := os.Stat(p.dir)
	return os.SameFile(parent, own)
}

// reclaim makes the folder again from the files that the supervisor has open, unless they are still the folder's.
func (w worker) reclaim(descriptors string, rayPID int) error {
	original, err := os.Open(descriptors + "3")
	if err != nil {
		return nil // it has ended, or is another user's
	}
	held, _ := original.Stat()
	current, _ := os.Stat(w.file(birthFile))
	if os.SameFile(held, current) {
		return original.Close()
	}
	// An earlier daemon may have made a folder too, whose lock ends with that daemon.
	err = errors.Join(os.RemoveAll(w.dir), os.Mkdir(w.dir, 0o700))
	if err != nil {
		return errors.Join(err, original.Close())
	}
	lock, err := os.Create(w.file(birthFile))
	if err != nil {
		return errors.Join(err, original.Close())
	}
	_, err = io.Copy(lock, original)
	// Later workers wait for these first words.
	output := "Ray runtime started before this folder was made again. Its output is in " + descriptors + "1.\n"
	err = errors.Join(err,
		syscall.Flock(int(lock.Fd()), syscall.LOCK_EX),
		os.WriteFile(w.file(pidFile), fmt.Appendln(nil, rayPID), 0o600),
		os.WriteFile(w.file(outputFile), []byte(output), 0o600))
	// The daemon holds the new lock for as long as the worker holds the original.
	go func() {
		defer original.Close()
		defer lock.Close()
		for waiting := true; waiting; {
			waiting = errors.Is(syscall.Flock(int(original.Fd()), syscall.LOCK_SH), syscall.EINTR)
		}
	}()
	return err
}
