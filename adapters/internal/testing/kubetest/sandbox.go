package kubetest

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidelog/tidelog/adapters/internal/setup"
)

// rayStarted is what `ray start` prints once Ray runs.
const rayStarted = "Ray runtime started"

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

// A sandbox is a running pod. Its first process holds the namespaces, and takes all others with it.
type sandbox struct {
	pod     *corev1.Pod
	dir, ip string
	holder  *exec.Cmd
	// env has the environment of each container that has started, and exits the status of each that has ended.
	env      sync.Map
	exits    sync.Map
	reason   atomic.Pointer[string]
	reported string
	// stops each end a container, and are forgotten once called.
	stops []func()
}

func (k *Kubelet) start(pod *corev1.Pod, number int) (*sandbox, error) {
	s := &sandbox{
		pod: pod, dir: filepath.Join(k.dir, strconv.Itoa(number)),
		ip: "10.244.0." + strconv.Itoa(2+number%250),
	}
	mounts, err := k.provision(s)
	if err != nil {
		return nil, err
	}
	// The shell reaps orphans while it waits. Its mounts stay within the pod.
	s.holder = exec.Command("unshare", "--net", "--pid", "--mount", "--uts", "--fork", "--kill-child", "--mount-proc",
		"sh", "-ec", mounts+"echo ready; while :; do sleep 1000; done")
	ready, err := s.holder.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s.holder.Stderr = s.holder.Stdout
	if err := s.holder.Start(); err != nil {
		return nil, err
	}
	line, _ := bufio.NewReader(ready).ReadString('\n')
	go func() { _ = s.holder.Wait() }()
	if line != "ready\n" {
		s.kill()
		return nil, errors.New(line)
	}
	connect := fmt.Sprintf(`ip link add pod%d type veth peer name eth0 netns %d &&
		ip link set pod%[1]d master pods up &&
		nsenter -t %[2]d -n sh -c 'ip link set lo up && ip address add %s/24 dev eth0 && ip link set eth0 up'`,
		number, s.holder.Process.Pid, s.ip)
	if err := shell(connect); err != nil {
		s.kill()
		return nil, err
	}
	for _, container := range pod.Spec.Containers {
		if err := s.run(container, k.environment(s, container)); err != nil {
			s.kill()
			return nil, err
		}
	}
	return s, nil
}

// startEphemeral starts the containers that `kubectl debug` has added to a running pod.
func (k *Kubelet) startEphemeral(s *sandbox, containers []corev1.EphemeralContainer) {
	for _, added := range containers {
		if s.has(added.Name) {
			continue
		}
		container := corev1.Container(added.EphemeralContainerCommon)
		if err := s.run(container, k.environment(s, container)); err != nil {
			k.cluster.t.Logf("starting container %s: %v", container.Name, err)
		}
	}
}

func (s *sandbox) has(container string) bool {
	_, started := s.env.Load(container)
	return started
}

// provision writes the pod's files, and returns the script that mounts them.
func (k *Kubelet) provision(s *sandbox) (string, error) {
	var token struct{ Status struct{ Token string } }
	if account := s.pod.Spec.ServiceAccountName; account != "" {
		path := "/api/v1/namespaces/" + s.pod.Namespace + "/serviceaccounts/" + account + "/token"
		if err := k.cluster.Try("POST", path, `{"spec": {}}`, &token); err != nil {
			return "", err
		}
	}
	authority, err := os.ReadFile(k.cluster.authority())
	if err != nil {
		return "", err
	}
	hosts := fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", s.ip, s.pod.Name)
	for _, other := range k.pods {
		if other.pod.Labels["ray.io/node-type"] == "head" {
			hosts += other.ip + " " + headService(other.pod) + "\n"
		}
	}
	files := map[string]string{
		"hosts":         hosts,
		"account/token": token.Status.Token, "account/ca.crt": string(authority), "account/namespace": s.pod.Namespace,
		// A login shell resets PATH.
		"home/.bash_profile": "export PATH=" + setup.Quote(os.Getenv("PATH")) + "\n", "home/.bashrc": "",
		// Without this file Ray asks the clouds' metadata addresses where it runs.
		"home/ray_bootstrap_config.yaml": "{}\n",
	}
	script := fmt.Sprintf(`hostname %s; cd %s; mount --bind hosts /etc/hosts;
		mkdir -p ../tmp; mount -t tmpfs tmpfs ../tmp
		mount -t tmpfs tmpfs /dev/shm; mount -t tmpfs tmpfs /run;
		mount -t tmpfs tmpfs /var/lib; mount -t tmpfs tmpfs /mnt
		mkdir -p /run/secrets/kubernetes.io; ln -s "$PWD/account" /run/secrets/kubernetes.io/serviceaccount
		`, s.pod.Name, setup.Quote(s.dir))
	// Claims and config maps can be mounted below /var/lib and /mnt. All containers see them.
	for _, container := range s.pod.Spec.Containers {
		for _, mount := range container.VolumeMounts {
			mounted := func(v corev1.Volume) bool { return v.Name == mount.Name }
			source := s.pod.Spec.Volumes[slices.IndexFunc(s.pod.Spec.Volumes, mounted)]
			var from string
			switch {
			case !strings.HasPrefix(mount.MountPath, "/var/lib/") && !strings.HasPrefix(mount.MountPath, "/mnt/"):
				continue
			case source.PersistentVolumeClaim != nil:
				from = "../claims/" + source.PersistentVolumeClaim.ClaimName
			case source.ConfigMap != nil:
				from = "maps/" + mount.Name
				var configMap corev1.ConfigMap
				path := "/api/v1/namespaces/" + s.pod.Namespace + "/configmaps/" + source.ConfigMap.Name
				if err := k.cluster.Try("GET", path, nil, &configMap); err != nil {
					return "", err
				}
				for name, text := range configMap.Data {
					files[from+"/"+name] = text
				}
			default:
				from = "volumes/" + mount.Name
			}
			script += fmt.Sprintf("mkdir -p %s %s; mount --bind %[1]s %[2]s\n",
				setup.Quote(from), setup.Quote(mount.MountPath))
		}
	}
	for name, text := range files {
		path := filepath.Join(s.dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
		if err != nil {
			return "", err
		}
	}
	return script, nil
}

func (k *Kubelet) environment(s *sandbox, container corev1.Container) []string {
	server, _ := url.Parse(k.cluster.URL)
	env := append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(s.dir, "home"), "SHELL=/bin/sh",
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port(),
		"KUBERNETES_SERVICE_PORT_HTTPS=" + server.Port(),
		"RAY_TMPDIR=" + filepath.Join(k.dir, "tmp"), "RAY_USAGE_STATS_ENABLED=0", "AWS_EC2_METADATA_DISABLED=true",
		"RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES=80000000",
		"RAY_enable_worker_prestart=0", "RAY_prestart_worker_first_driver=0",
	}, k.images[container.Image]...)
	fields := map[string]string{
		"metadata.name": s.pod.Name, "metadata.namespace": s.pod.Namespace, "status.podIP": s.ip,
	}
	for key, value := range s.pod.Labels {
		fields["metadata.labels['"+key+"']"] = value
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil:
			variable.Value = fields[from.FieldRef.FieldPath]
		case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "requests.cpu":
			variable.Value = strconv.FormatInt(container.Resources.Requests.Cpu().Value(), 10)
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

func (s *sandbox) run(container corev1.Container, env []string) error {
	s.env.Store(container.Name, env)
	var references []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		references = append(references, "$("+name+")", value)
	}
	args := slices.Concat(container.Command, container.Args)
	for i := range args {
		args[i] = strings.NewReplacer(references...).Replace(args[i])
	}
	output, err := os.Create(s.logFile(container.Name))
	if err != nil {
		return err
	}
	defer output.Close()
	process := s.command(container.Name, args)
	process.Stdout, process.Stderr = output, output
	if err := process.Start(); err != nil {
		return err
	}
	s.stops = append(s.stops, func() { s.terminate(container, process.Process.Pid) })
	go func() {
		_ = process.Wait()
		s.exits.Store(container.Name, exitStatus(process))
	}()
	return nil
}

func (s *sandbox) command(container string, args []string) *exec.Cmd {
	holder := "/proc/" + strconv.Itoa(s.holder.Process.Pid) + "/ns/"
	command := exec.Command("nsenter", append([]string{
		"--net=" + holder + "net", "--mount=" + holder + "mnt", "--uts=" + holder + "uts",
		"--pid=" + holder + "pid_for_children", "--",
	}, args...)...)
	env, _ := s.env.Load(container)
	command.Env, _ = env.([]string)
	return command
}

func (s *sandbox) logFile(container string) string {
	return filepath.Join(s.dir, s.pod.Name+"."+container+".log")
}

func (s *sandbox) kill() { _ = s.holder.Process.Kill() }

// terminate runs a container's preStop hook, and then sends it SIGTERM, which its nsenter would not pass on.
func (s *sandbox) terminate(container corev1.Container, nsenter int) {
	if hooks := container.Lifecycle; hooks != nil && hooks.PreStop != nil {
		_ = s.command(container.Name, hooks.PreStop.Exec.Command).Run()
	}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", nsenter))
	if pid, err := strconv.Atoi(strings.TrimSpace(string(children))); err == nil {
		_ = syscall.Kill(pid, syscall.SIGTERM)
	}
}

// stop terminates each container, once. It kills the pod when they have all ended or the grace period has,
// and reports whether it did.
func (s *sandbox) stop(deadline time.Time) bool {
	for _, stop := range s.stops {
		go stop()
	}
	s.stops = nil
	runs := func(container corev1.Container) bool {
		_, ended := s.exits.Load(container.Name)
		return !ended
	}
	if slices.ContainsFunc(s.pod.Spec.Containers, runs) && time.Now().Before(deadline) {
		return false
	}
	s.kill()
	return true
}

// ready stands in for the readiness probes, all of which are the operator's and ask whether Ray runs.
func (s *sandbox) ready() bool {
	return !slices.ContainsFunc(s.pod.Spec.Containers, func(container corev1.Container) bool {
		if _, ended := s.exits.Load(container.Name); ended || container.ReadinessProbe == nil {
			return ended
		}
		output, _ := os.ReadFile(s.logFile(container.Name))
		return !strings.Contains(string(output), rayStarted)
	})
}

// status is a merge patch of the pod's status.
func (s *sandbox) status() string {
	status := corev1.PodStatus{Phase: corev1.PodFailed, PodIP: s.ip, PodIPs: []corev1.PodIP{{IP: s.ip}}}
	var containers []any
	for _, container := range s.pod.Spec.Containers {
		state := map[string]any{"running": struct{}{}}
		if code, ended := s.exits.Load(container.Name); ended {
			reason := *cmp.Or(s.reason.Load(), new("Error"))
			state = map[string]any{"terminated": map[string]any{"exitCode": code, "reason": reason}}
		} else {
			status.Phase = corev1.PodRunning
		}
		containers = append(containers, map[string]any{
			"name": container.Name, "image": container.Image, "state": state,
		})
	}
	ready := condition{Type: "Ready", Status: "False"}
	if s.ready() {
		ready.Status = "True"
	}
	patch, _ := json.Marshal(map[string]any{"status": map[string]any{
		"conditions": []condition{{Type: "PodScheduled", Status: "True"}, ready},
		"phase":      status.Phase, "podIP": status.PodIP, "podIPs": status.PodIPs, "containerStatuses": containers,
	}})
	return string(patch)
}

// exitStatus gives a killed process the status that a container runtime reports.
func exitStatus(process *exec.Cmd) int {
	if code := process.ProcessState.ExitCode(); code >= 0 {
		return code
	}
	return 137
}
