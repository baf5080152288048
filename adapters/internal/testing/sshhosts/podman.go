package sshhosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// podmanBoot hides the machine's cgroups, settings and containers from a host's podman.
const podmanBoot = `mount -t tmpfs tmpfs /sys/fs/cgroup
mount -t tmpfs tmpfs /var/tmp
mount --bind /run/host/lib /var/lib
mount --bind /run/host/containers /etc/containers
`

// Without cgroups, containers run wherever namespaces do.
const containersConf = `[containers]
cgroups = "disabled"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
runtime = "crun"
[engine.runtimes]
crun = ["/etc/containers/crun"]
`

const storageConf = `[storage]
driver = "vfs"
graphroot = "/var/lib/containers/storage"
runroot = "/run/containers/storage"
`

// registriesConf makes a short name mean the registry of [Host.ServeImages].
const registriesConf = `unqualified-search-registries = ["` + Registry + `"]
[[registry]]
location = "` + Registry + `"
insecure = true
`

// configurePodman writes what podmanBoot mounts. Images and containers outlast a reboot, as on a disk.
func (h *Host) configurePodman(t testing.TB) {
	t.Helper()
	testbed.Need(t, "podman", "crun", "tar", "ldd")
	crun, err := exec.LookPath("crun")
	must(t, err)
	for name, text := range map[string]string{
		"containers.conf": containersConf,
		"storage.conf":    storageConf,
		"registries.conf": registriesConf,
		"policy.json":     `{"default": [{"type": "insecureAcceptAnything"}]}`,
		"crun":            "#!/bin/sh\nexec " + crun + ` --cgroup-manager=disabled "$@"`,
	} {
		write(t, filepath.Join(h.dir, "containers", name), text, 0o755)
	}
	must(t, os.Mkdir(filepath.Join(h.dir, "lib"), 0o755))
}
