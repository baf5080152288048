package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// stagingRoot is where Ray keeps a container's mounts on its host. Using the same place lets either autoscaler keep a
// container that the other started.
const stagingRoot = "/tmp/ray_tmp_mount"

// copyScript uses the engine $0 to copy the entry $4 of the host's folder $2 into the folder $3 of the container $1.
// The container's user unpacks it, and so owns it. Where the image has no tar, or only root may write, the engine
// unpacks it. Docker then keeps the owner that the archive names, so that must not be the host's user.
const copyScript = `set -o pipefail
cd "$2" && hash tar || exit
tar --no-unquote -cf - "$4" |
	"$0" exec -i "$1" sh -c 'mkdir -p "$0" && cd "$0" && tar -xpof -' "$3" && exit
echo "tidelog: the container's user could not unpack the files, so $0 does"
user=$("$0" exec "$1" id -u) && group=$("$0" exec "$1" id -g) && "$0" exec -u 0 "$1" mkdir -p "$3" &&
	tar --no-unquote --numeric-owner --owner=":$user" --group=":$group" -cf - "$4" | "$0" cp - "$1:$3"`

// item is one entry of file_mounts or cluster_synced_files.
type item struct {
	place  string
	remote string
	local  string
	// synced marks an entry of cluster_synced_files, which need not exist and is not mounted in a container.
	synced bool
}

func (m *machine) items() []item {
	var items []item
	for _, mount := range m.config.Mounts {
		place := fmt.Sprintf("file_mounts[%d]", len(items))
		items = append(items, item{place: place, remote: mount.Remote, local: mount.Local})
	}
	home, _ := os.UserHomeDir()
	for i, name := range m.config.SyncedFiles {
		local := name
		if rest, inHome := cutHome(name); inHome {
			local = filepath.Join(home, rest)
		}
		place := fmt.Sprintf("cluster_synced_files[%d]", i)
		items = append(items, item{place: place, remote: name, local: local, synced: true})
	}
	return items
}

// source returns the absolute path behind any links, since Ray's hashes too are of what a link points to.
func (i item) source() (name string, directory bool, err error) {
	name, err = filepath.Abs(i.local)
	if err != nil {
		return "", false, err
	}
	name, err = filepath.EvalSymlinks(name)
	if err != nil {
		return "", false, err
	}
	info, err := os.Stat(name)
	return name, err == nil && info.IsDir(), err
}

// within returns the name that a single file takes when its remote path names a directory, and "" otherwise.
func (i item) within(directory bool) string {
	if !directory && (strings.HasSuffix(i.remote, "/") || i.remote == "~") {
		return filepath.Base(i.local)
	}
	return ""
}

func cutHome(name string) (rest string, inHome bool) {
	if name == "~" {
		return "", true
	}
	return strings.CutPrefix(name, "~/")
}

// resolve makes a remote path absolute. A leading ~ is all that is expanded.
func resolve(remote, home string) string {
	if path.IsAbs(remote) {
		return path.Clean(remote)
	}
	rest, _ := cutHome(remote)
	return path.Join(home, rest)
}

// onHost returns where a remote path is kept on the host.
func (m *machine) onHost(remote string) string {
	if m.recipe.Docker == nil {
		return resolve(remote, m.home)
	}
	return path.Join(stagingRoot, path.Join("/", m.config.Policy.Cluster), path.Join("/", remote))
}

// forEachItem runs one step for each item that exists.
func (m *machine) forEachItem(
	ctx context.Context, send func(ctx context.Context, each item, source string, directory bool) error,
) error {
	for _, each := range m.items() {
		source, directory, err := each.source()
		if each.synced && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if failure, named := errors.AsType[*fs.PathError](err); named {
			err = failure.Err
		}
		if err != nil {
			return fmt.Errorf("%s: its local path cannot be read on the head: %w", each.place, err)
		}
		err = m.step(ctx, each.place, func(ctx context.Context) error { return send(ctx, each, source, directory) })
		if err != nil {
			return err
		}
	}
	return nil
}

// syncFiles copies all files to the host.
func (m *machine) syncFiles(ctx context.Context) error {
	return m.forEachItem(ctx, func(ctx context.Context, each item, source string, directory bool) error {
		target := path.Join(m.onHost(each.remote), each.within(directory))
		if err := m.run(ctx, Command{Script: words("mkdir", "-p", path.Dir(target))}); err != nil {
			return fmt.Errorf("making its parent directory: %w", err)
		}
		return m.transport.Copy(ctx, Transfer{
			Source: source, Target: target, Directory: directory, InPlace: m.recipe.Docker != nil && !directory,
			Exclude: m.config.RsyncExclude, IgnoreFiles: m.config.RsyncFilter, Output: m.output,
		})
	})
}

// syncAll brings the files up to date on the host, and in its container if that runs.
func (m *machine) syncAll(ctx context.Context) error {
	if err := m.syncFiles(ctx); err != nil || m.recipe.Docker == nil || len(m.config.SyncedFiles) == 0 {
		return err
	}
	found, err := m.inspectContainer(ctx)
	if err != nil || !found.State.Running {
		return err
	}
	return m.copyIntoContainer(ctx)
}

// copyIntoContainer copies cluster_synced_files from the host into the container. They may appear at any time, so they
// cannot be mounts.
func (m *machine) copyIntoContainer(ctx context.Context) error {
	name := m.recipe.Docker.ContainerName
	for _, each := range m.items() {
		_, directory, err := each.source()
		if !each.synced || err != nil {
			continue
		}
		step := each.place + ": copying it into the container"
		err = m.within(ctx, step, m.commandLimit, func(ctx context.Context) error {
			if err := m.findContainerHome(ctx); err != nil {
				return err
			}
			source, target := m.onHost(each.remote), resolve(each.remote, m.containerHome)
			from, to, entry := source, target, "."
			if !directory {
				from, to, entry = path.Dir(source), path.Dir(target), "./"+path.Base(source)
			}
			return m.runOnHost(ctx, words("bash", "-c", copyScript, m.engine(), name, from, to, entry))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
