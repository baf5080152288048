package providers

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/rs/zerolog"
)

// Fleeting says why a directory would be deleted with the daemon's container, or returns "" if it would not. The path
// is absolute. It waits for as long as the API server is down. It cannot tell whether a machine's own disk will last.
func (p Ports) Fleeting(ctx context.Context, dir string) (why string, err error) {
	if p.inPod != nil {
		err = outlastOutage(ctx, zerolog.Nop(), func() (err error) {
			why, err = p.inPod(ctx, dir)
			return err
		})
	}
	if why == "" && (onOverlay(dir) || (p.inDocker && onContainersRoot(dir))) {
		return fmt.Sprintf("the history will die with this container: %s is on its own storage; "+
			"mount a volume or a directory of the host there", dir), nil
	}
	return why, err
}

// onOverlay recognises the file system that most container runtimes give a container.
func onOverlay(dir string) bool {
	const overlayMagic = 0x794c7630
	var disk syscall.Statfs_t
	return syscall.Statfs(dir, &disk) == nil && disk.Type == overlayMagic
}

// onContainersRoot is for Docker and Podman on any other file system, such as ZFS.
func onContainersRoot(dir string) bool {
	var here syscall.Stat_t
	if syscall.Stat(dir, &here) != nil {
		return false
	}
	var root syscall.Stat_t
	if syscall.Stat("/", &root) != nil || root.Dev != here.Dev {
		return false
	}
	_, docker := os.Stat("/.dockerenv")
	_, podman := os.Stat("/run/.containerenv")
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return (docker == nil || podman == nil) && !inVolume(dir, string(mounts))
}

// inVolume reports whether a mount other than the root holds the directory. The device does not tell: with the vfs
// storage driver, a container's root is on the same one as the host's directories.
func inVolume(dir, mountInfo string) bool {
	const mountPoint = 4
	for line := range strings.Lines(mountInfo) {
		fields := strings.Fields(line)
		if len(fields) <= mountPoint || fields[mountPoint] == "/" {
			continue
		}
		if strings.HasPrefix(dir+"/", strings.ReplaceAll(fields[mountPoint], `\040`, " ")+"/") {
			return true
		}
	}
	return false
}
