package clusteryaml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/adapters/providers/table"
)

// readWorkerSetup reads what all node types share: auth, files, commands and docker.
func (l *loader) readWorkerSetup() {
	s, c := l.top, l.config
	auth := s.section("auth")
	auth.allowLater(authKeys)
	c.Auth = Auth{
		SSHUser:         auth.text("ssh_user"),
		SSHPrivateKey:   l.expandHome(auth.text("ssh_private_key")),
		SSHPublicKey:    l.expandHome(auth.text("ssh_public_key")),
		SSHProxyCommand: auth.text("ssh_proxy_command"),
	}
	if !s.has("auth") {
		c.Auth.SSHUser = l.dialect.SSHUser
	}
	if l.dialect.Python {
		l.fail(l.writtenAuth().CheckFinite())
		c.Auth.JSON = l.writtenAuth().JSON()
	}

	s.section("file_mounts").each(func(entry section, remote string) {
		local := entry.node.Get(remote).Scalar()
		if remote == "" || local == "" {
			l.failAt(entry.line(remote), "file_mounts: an entry must have the form `REMOTE_PATH: LOCAL_PATH`")
		}
		c.Mounts = append(c.Mounts, Mount{Remote: remote, Local: l.expandHome(local)})
	})
	slices.SortFunc(c.Mounts, func(a, b Mount) int { return strings.Compare(a.Remote, b.Remote) })
	c.SyncedFiles = s.texts("cluster_synced_files")
	c.SyncContinuously = s.flag("file_mounts_sync_continuously", false)
	c.RsyncExclude, c.RsyncFilter = s.texts("rsync_exclude"), s.texts("rsync_filter")

	l.readCommands()
	l.readDocker()
}

func (l *loader) readCommands() {
	s := l.top
	l.sharedSetup = s.texts("setup_commands")
	l.worker = NodeRecipe{
		InitializationCommands: s.texts("initialization_commands"),
		SetupCommands:          s.texts("worker_setup_commands"),
		StartCommands:          s.texts("worker_start_ray_commands"),
	}
	if !s.has("worker_start_ray_commands") {
		l.worker.StartCommands = l.dialect.WorkerStart
	}
	if l.config.Policy.Updaters {
		l.config.Policy.RayPort = rayPort(l.worker.StartCommands)
	}
	// `ray up` has already put setup_commands in front. Nothing marks its file, but it always adds no_restart.
	launched := s.has("no_restart") || s.node.Get("available_node_types", table.LocalType) != nil
	own := l.worker.SetupCommands
	if !launched || !slices.Equal(own[:min(len(own), len(l.sharedSetup))], l.sharedSetup) {
		l.worker.SetupCommands = slices.Concat(l.sharedSetup, own)
	}
	l.worker.InitializationPlaces = places("initialization_commands", len(l.worker.InitializationCommands))
	l.worker.SetupPlaces = append(places("setup_commands", len(l.sharedSetup)),
		places("worker_setup_commands", len(l.worker.SetupCommands)-len(l.sharedSetup))...)
	l.config.origin.headStart = s.texts("head_start_ray_commands")
	l.config.origin.otherSecrets = slices.Concat(l.sharedSetup, own, l.worker.InitializationCommands,
		s.texts("head_setup_commands"), l.config.origin.headStart,
		s.section("docker").texts("head_run_options"))
}

func places(list string, count int) []string {
	var result []string
	for i := range count {
		result = append(result, fmt.Sprintf("%s[%d]", list, i))
	}
	return result
}

func (l *loader) readDocker() {
	s := l.top.section("docker")
	s.allowLater(dockerKeys)
	docker := &Docker{
		ContainerName:                    s.text("container_name"),
		Image:                            cmp.Or(s.text("worker_image"), s.text("image")),
		PullBeforeRun:                    s.flag("pull_before_run", true),
		RunOptions:                       slices.Concat(s.texts("run_options"), s.texts("worker_run_options")),
		DisableAutomaticRuntimeDetection: s.flag("disable_automatic_runtime_detection", false),
		DisableShmSizeDetection:          s.flag("disable_shm_size_detection", false),
		UsePodman:                        s.flag("use_podman", false),
	}
	switch {
	case docker.ContainerName != "" && docker.Image != "":
		l.worker.Docker = docker
	case docker.ContainerName != "":
		s.refuse("container_name", "needs an image or a worker_image beside it")
	case docker.Image != "":
		s.refuse("container_name", "is missing: docker needs it beside the image")
	}
}

// recipeOf applies a type's overrides. Its lists replace the shared ones, and its docker keys one by one.
func (l *loader) recipeOf(name string, s section) NodeRecipe {
	recipe, place := l.worker, typesKey+"."+name+"."
	recipe.Name = name
	if s.has("initialization_commands") {
		recipe.InitializationCommands = s.texts("initialization_commands")
		recipe.InitializationPlaces = places(place+"initialization_commands", len(recipe.InitializationCommands))
	}
	if s.has("worker_setup_commands") {
		recipe.SetupCommands = s.texts("worker_setup_commands")
		recipe.SetupPlaces = places(place+"worker_setup_commands", len(recipe.SetupCommands))
		if len(l.sharedSetup) > 0 && !slices.Contains(recipe.SetupCommands, l.sharedSetup[0]) {
			s.warn("worker_setup_commands", "replaces setup_commands too, as in Ray: "+
				"repeat here those that this type needs")
		}
	}
	own := s.section("docker")
	own.allowLater(typeDockerKeys)
	if l.dialect.Python {
		merged := tree.Overlay(l.top.section("docker").node, own.node)
		l.fail(merged.CheckFinite())
		recipe.DockerJSON = merged.JSON()
	}
	if recipe.Docker == nil {
		if len(own.node.Entries()) > 0 {
			s.warn("docker", "has no effect without a container_name and an image in the top-level docker")
		}
		return recipe
	}
	docker := *recipe.Docker
	docker.Image = cmp.Or(own.text("worker_image"), docker.Image)
	docker.PullBeforeRun = own.flag("pull_before_run", docker.PullBeforeRun)
	if own.has("worker_run_options") {
		docker.RunOptions = slices.Concat(l.top.section("docker").texts("run_options"), own.texts("worker_run_options"))
	}
	recipe.Docker = &docker
	return recipe
}
