package setup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// containerLabel holds a digest of the settings with which tidelog started a container.
	containerLabel = "tidelog.settings"
	// Ray's object store takes 30% of the free memory, up to 200 GB, and shared memory gets a tenth more.
	sharedMemoryPercent = 33
	maxSharedMemory     = 200_000_000_000
	commandNotFound     = 127
)

// Podman refuses a second network beside the host's, and a size for shared memory that is not the container's own.
var (
	setsNetwork      = regexp.MustCompile(`(^|\s)['"]?--net(work)?[=\s]`)
	setsSharedMemory = regexp.MustCompile(`--shm-size|--ipc[=\s]+['"]?(host|none|container:|ns:)`)
)

// inspection is the part of `docker inspect` that matters here, for a container or an image.
type inspection struct {
	ID string
	// ImageName is set by podman alone, and starts with the registry in which it found the image.
	ImageName string
	State     struct{ Running bool }
	Mounts    []struct{ Source string }
	Config    struct {
		Image  string
		Env    []string
		Labels map[string]string
	}
}

// home is the HOME that the container or image sets.
func (i inspection) home() string {
	for _, entry := range i.Config.Env {
		if home, found := strings.CutPrefix(entry, "HOME="); found {
			return home
		}
	}
	return "/root"
}

func (m *machine) engine() string {
	if m.recipe.Docker.UsePodman {
		return "podman"
	}
	return "docker"
}

func (m *machine) docker(args ...string) string { return m.engine() + " " + words(args...) }

// inspect reads the first entry that a script prints, or gives the zero value if there is none.
func (m *machine) inspect(ctx context.Context, script string) (inspection, error) {
	answer, err := m.ask(ctx, script)
	if err != nil || strings.TrimSpace(answer) == "" {
		return inspection{}, err
	}
	var found []inspection
	if json.Unmarshal([]byte(answer), &found) != nil {
		return inspection{}, fmt.Errorf("%s inspect printed something other than a JSON list", m.engine())
	}
	return append(found, inspection{})[0], nil
}

// inspectContainer finds no container on a host that has no engine yet.
func (m *machine) inspectContainer(ctx context.Context) (found inspection, err error) {
	err = m.within(ctx, "docker.container_name", choreLimit, func(ctx context.Context) (err error) {
		inspect := m.docker("container", "inspect", m.recipe.Docker.ContainerName)
		found, err = m.inspect(ctx, inspect+" 2>/dev/null || true")
		return err
	})
	return found, err
}

func (m *machine) findContainerHome(ctx context.Context) (err error) {
	if m.containerHome == "" {
		m.containerHome, err = m.ask(ctx, m.docker("exec", m.recipe.Docker.ContainerName, "printenv", "HOME"))
	}
	return err
}

func (m *machine) containerSettings() string {
	return digest(m.recipe.Docker.Image, m.recipe.Docker.RunOptions)
}

// isCurrent reports whether a container is what the config asks for. One that Ray started has no label.
func (m *machine) isCurrent(found inspection) bool {
	if settings, ours := found.Config.Labels[containerLabel]; ours {
		if settings != m.containerSettings() {
			return false
		}
	} else if !found.hasImage(m.recipe.Docker.Image) {
		return false
	}
	for _, wanted := range m.config.Mounts {
		isWanted := func(mount struct{ Source string }) bool {
			return path.Clean(mount.Source) == m.onHost(wanted.Remote)
		}
		if !slices.ContainsFunc(found.Mounts, isWanted) {
			return false
		}
	}
	return true
}

// hasImage allows for podman, which completes a short name with any of the host's registries.
func (i inspection) hasImage(wanted string) bool {
	_, inRegistry, _ := strings.Cut(i.ImageName, "/")
	wanted = shortImageName(wanted)
	return shortImageName(i.Config.Image) == wanted || shortImageName(inRegistry) == wanted
}

// shortImageName removes the parts of a name that are the defaults.
func shortImageName(image string) string {
	for _, prefix := range []string{"docker.io/", "library/", "localhost/"} {
		image = strings.TrimPrefix(image, prefix)
	}
	return strings.TrimSuffix(image, ":latest")
}

// ensureContainer leaves a container running, and reports whether it is a new one.
// A running container that is not current stays if keep says so.
func (m *machine) ensureContainer(ctx context.Context, keep func() bool) (started bool, err error) {
	if err := m.step(ctx, "docker.image", m.pull); err != nil {
		return false, err
	}
	found, err := m.inspectContainer(ctx)
	switch {
	case err != nil:
		return false, err
	case found.State.Running && m.isCurrent(found):
		return false, nil
	case found.State.Running && keep():
		m.note("the container differs from the config, and stays as it is so that Ray goes on running")
		return false, nil
	}
	return true, m.step(ctx, "docker.run_options", func(ctx context.Context) error {
		if found.ID != "" {
			if err := m.removeContainer(ctx); err != nil {
				return err
			}
		}
		return m.startContainer(ctx)
	})
}

func (m *machine) pull(ctx context.Context) error {
	// With a terminal for input, podman may ask which registry a short name means.
	script := m.docker("pull", m.recipe.Docker.Image) + " </dev/null"
	if !m.recipe.Docker.PullBeforeRun {
		script = m.docker("image", "inspect", m.recipe.Docker.Image) + " >/dev/null 2>&1 || " + script
	}
	err := m.runOnHost(ctx, script)
	if exit, ran := errors.AsType[*ExitError](err); ran && exit.Status == commandNotFound {
		return fmt.Errorf("%w: the node has no %s; install it in initialization_commands", err, m.engine())
	}
	return err
}

// removeContainer returns once the name is free. With --rm, the engine may be removing the container too, so a failed
// rm is retried.
func (m *machine) removeContainer(ctx context.Context) error {
	name := m.recipe.Docker.ContainerName
	m.containerHome = ""
	// Podman's rm would first wait 10 s for the container's shell, which ignores SIGTERM.
	kill := m.docker("kill", name) + " >/dev/null 2>&1; "
	return m.runOnHost(ctx, kill+"for try in 1 2 3 4 5 6 7 8 9 10; do "+m.docker("rm", "-f", name)+"; "+
		m.docker("container", "inspect", name)+" >/dev/null 2>&1 || exit 0; sleep 1; done; exit 1")
}

func (m *machine) startContainer(ctx context.Context) error {
	settings := m.recipe.Docker
	image, err := m.inspect(ctx, m.docker("image", "inspect", settings.Image))
	if err != nil {
		return fmt.Errorf("inspecting the image: %w", err)
	}
	label := containerLabel + "=" + m.containerSettings()
	args := []string{"run", "--rm", "--name", settings.ContainerName, "-d", "-it", "--label", label}
	for _, mount := range m.config.Mounts {
		args = append(args, bindMount(m.onHost(mount.Remote), resolve(mount.Remote, image.home()))...)
	}
	args = append(args, "-e", "LC_ALL=C.UTF-8", "-e", "LANG=C.UTF-8")
	detected, err := m.detectRunOptions(ctx)
	if err != nil {
		return err
	}
	// Run options are shell text by definition: one entry may hold several words, or $(id -u).
	last := words(settings.Image, "bash")
	line := slices.Concat([]string{m.docker(args...)}, settings.RunOptions, detected, []string{last})
	for i := range line {
		line[i] = strings.TrimSpace(line[i])
	}
	return m.runOnHost(ctx, strings.Join(line, " "))
}

// bindMount uses the short form where it can, and else the long one, whose fields are CSV.
func bindMount(source, target string) []string {
	if !strings.Contains(source+target, ":") {
		return []string{"-v", source + ":" + target}
	}
	field := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
	return []string{"--mount", "type=bind," + field("source="+source) + "," + field("target="+target)}
}

// detectRunOptions picks the host's network, the size of shared memory and NVIDIA's runtime, unless the config sets
// them or turns their detection off.
func (m *machine) detectRunOptions(ctx context.Context) ([]string, error) {
	settings := m.recipe.Docker
	given := strings.Join(settings.RunOptions, " ")
	var options []string
	if !setsNetwork.MatchString(given) {
		options = append(options, "--net=host")
	}
	if !settings.DisableShmSizeDetection && !setsSharedMemory.MatchString(given) {
		answer, err := m.ask(ctx, "grep MemAvailable: /proc/meminfo || true")
		if err != nil {
			return nil, fmt.Errorf("reading the free memory: %w", err)
		}
		var kibibytes int64
		if _, err := fmt.Sscanf(answer, "MemAvailable: %d", &kibibytes); err == nil {
			size := min(kibibytes*1024*sharedMemoryPercent/100, maxSharedMemory)
			options = append(options, "--shm-size="+strconv.FormatInt(size, 10)+"b")
		}
	}
	if !settings.DisableAutomaticRuntimeDetection && !strings.Contains(given, "--runtime") {
		answer, err := m.ask(ctx, m.docker("info", "-f", "{{.Runtimes}}")+
			" 2>/dev/null | grep nvidia-container-runtime >/dev/null "+
			"&& nvidia-smi >/dev/null 2>&1 && echo nvidia || true")
		if err != nil {
			return nil, fmt.Errorf("looking for NVIDIA's runtime: %w", err)
		}
		if answer == "nvidia" {
			options = append(options, "--runtime=nvidia")
		}
	}
	return options, nil
}
