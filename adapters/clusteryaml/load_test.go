package clusteryaml

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

// cloud is a small file to which tests add lines. Its last line, the tenth, is inside the type "gpu".
const cloud = `cluster_name: test
provider: {type: aws, region: us-west-2}
max_workers: 10
setup_commands: []
head_node_type: head
available_node_types:
  head: {resources: {CPU: 0}, node_config: {InstanceType: m5.large}}
  gpu:
    resources: {CPU: 4, GPU: 1}
    node_config: {InstanceType: g5.xlarge, SubnetIds: [subnet-0b, subnet-0a, subnet-0b]}
`

// edit replaces pairs of texts in cloud.
func edit(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cloud) }

// inProvider adds keys to the provider section of cloud.
func inProvider(keys string) string { return edit("region: us-west-2", "region: us-west-2, "+keys) }

func environment(pairs ...string) func(string) string {
	values := map[string]string{"HOME": "/home/ray"}
	for i := 0; i < len(pairs); i += 2 {
		values[pairs[i]] = pairs[i+1]
	}
	return func(name string) string { return values[name] }
}

var offline = Options{Offline: true, Getenv: environment()}

func parseWith(t testing.TB, text string, options Options) *Config {
	t.Helper()
	config, err := Parse("cluster.yaml", []byte(text), options)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func parse(t testing.TB, text string) *Config {
	t.Helper()
	return parseWith(t, text, offline)
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// shapes gives each type as "name resources min..max".
func shapes(c *Config) string {
	var parts []string
	for _, each := range c.Policy.Types {
		parts = append(parts, fmt.Sprintf("%s %s %d..%d", each.Name, each.Resources, each.MinWorkers, each.MaxWorkers))
	}
	return strings.Join(parts, "; ")
}

func TestACloudFileGetsRaysDefaults(t *testing.T) {
	c := parse(t, cloud)
	expect(t, "warnings", c.Warnings, nil)
	expect(t, "types", shapes(c), "gpu {CPU: 4, GPU: 1} 0..10; head {} 0..0")
	p := c.Policy
	expect(t, "identity", []string{p.Cluster, p.Provider, p.Scope, p.HeadType}, []string{"test", "aws", "us-west-2", "head"})
	expect(t, "speed", p.UpscalingSpeed, events.One)
	expect(t, "idle timeout", p.IdleTimeout, 5*time.Minute)
	expect(t, "flags", []bool{p.Updaters, p.CheckLiveness, p.CheckOutdated, c.Provider.CacheStoppedNodes, !p.ReadOnly}, []bool{true, true, true, true, true})
	expect(t, "subnets", p.Type("gpu").Subnets, []string{"subnet-0b", "subnet-0a"})
	expect(t, "instance type", p.Type("gpu").InstanceType, "g5.xlarge")
	expect(t, "user", c.Auth.SSHUser, "ubuntu")
	expect(t, "start commands", c.Type("gpu").StartCommands, []string{"ray stop", "ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076"})
	expect(t, "written resources", c.Type("head").Resources, map[string]float64{"CPU": 0})
}

func TestTheSmallestFiles(t *testing.T) {
	for text, want := range map[string]string{
		"provider: {type: process}":  "worker {CPU: 1} 0..2",
		"provider: {type: readonly}": "",
		"provider: {type: aws}":      "ray.head.default {} 0..0; ray.worker.default {} 0..2",
		"provider: {type: gcp}":      "ray_head_default {CPU: 2} 0..0; ray_worker_small {CPU: 2} 0..2",
		"provider: {type: process}\navailable_node_types: {a: {resources: {CPU: 2}, max_workers: 9}, b: {min_workers: 3}}": "a {CPU: 2} 0..9; b {} 3..3",
		"provider: {type: process}\nmax_workers: 5\navailable_node_types: {head: {}, a: {resources: {GPU: 0.5}}}":          "a {GPU: 0.5} 0..5; head {} 0..0",
	} {
		expect(t, text, shapes(parse(t, text)), want)
	}
}

func TestProviderFlags(t *testing.T) {
	c := parse(t, inProvider("disable_node_updaters: yes, worker_liveness_check: 'false', disable_launch_config_check: True, "+
		"cache_stopped_nodes: Off, availability_zone: 'us-west-2a, us-west-2b', aws_credentials: {aws_access_key_id: id}")+"no_restart: true\n")
	p := c.Policy
	expect(t, "flags", []bool{p.Updaters, p.CheckLiveness, p.CheckOutdated, c.Provider.CacheStoppedNodes, !p.NoRestart}, make([]bool, 5))
	expect(t, "zones", c.Provider.AvailabilityZones, []string{"us-west-2a", "us-west-2b"})
	expect(t, "credentials", c.Provider.AWSCredentials, map[string]string{"aws_access_key_id": "id"})

	readOnly, process := parse(t, "provider: {type: readonly}").Policy, parse(t, "provider: {type: process}").Policy
	expect(t, "readonly, process", []bool{readOnly.ReadOnly, readOnly.Updaters, process.ReadOnly, process.Updaters}, []bool{true, false, false, false})
}

func TestOnlySomeProvidersCanBeDriven(t *testing.T) {
	expect(t, "aws", parse(t, cloud).Drivable(), nil)
	c := parse(t, edit("aws", "kuberay"))
	if err := c.Drivable(); err == nil || !strings.Contains(fmt.Sprint(c.Warnings), "cluster.yaml:2: "+err.Error()) {
		t.Errorf("Drivable gives %v, and the warnings are %v", err, c.Warnings)
	}
}

func TestOwnSettingsBeatTheEnvironment(t *testing.T) {
	c := parseWith(t, inProvider(`tidelog: {outdated_grace_s: 3600, heartbeat_timeout_s: "45", conserve_gpu_nodes: no,
   node_types: {gpu: {priority: -1, price_per_hour: 0.12, start_timeout_s: 1200}}}`)+"    idle_timeout_s: 0\n",
		Options{Offline: true, Getenv: environment("AUTOSCALER_HEARTBEAT_TIMEOUT_S", "60", "AUTOSCALER_MAX_LAUNCH_BATCH", "inf",
			"AUTOSCALER_NODE_START_WAIT_S", "1800", "AUTOSCALER_METRIC_PORT", "9100", "AUTOSCALER_UPDATE_INTERVAL_S", "2")})
	p, gpu := c.Policy, c.Policy.Type("gpu")
	expect(t, "times", []time.Duration{*p.OutdatedGrace, p.HeartbeatTimeout, p.StartTimeout, c.NodeStartWait, p.ListInterval, *gpu.StartTimeout, *gpu.IdleTimeout},
		[]time.Duration{time.Hour, 45 * time.Second, 30 * time.Minute, 30 * time.Minute, 2 * time.Second, 20 * time.Minute, 0})
	expect(t, "numbers", []int{p.MaxLaunchBatch, c.MetricsPort, gpu.Priority, int(gpu.PricePerHour)}, []int{events.Unlimited, 9100, -1, 1200})
	expect(t, "conserve GPUs", p.ConserveGPUs, false)
}

func TestJobMetadataKeys(t *testing.T) {
	for setting, want := range map[string]string{
		"": "team user owner project", "job_metadata_keys: []": "", "job_metadata_keys: [cost-centre, 7]": "cost-centre 7",
	} {
		keys := parse(t, inProvider("tidelog: {"+setting+"}")).Policy.JobMetadataKeys
		expect(t, "the keys of "+setting, strings.Join(keys, " "), want)
	}
}

func TestAnObserverIsNotWarnedOfRaysAutoscaler(t *testing.T) {
	text := cloud + "head_start_ray_commands: [ray start --head, tidelog run]\n"
	for _, observe := range []bool{false, true} {
		warnings := fmt.Sprint(parseWith(t, text, Options{Offline: true, Observe: observe}).Warnings)
		expect(t, "advice to stop it", strings.Contains(warnings, "--no-monitor"), !observe)
	}
}

func TestPodsMayTakeAnHourToStart(t *testing.T) {
	const pods = "provider: {type: kubernetes, namespace: a}\nworker_nodes: {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}\n"
	for _, c := range []struct{ text, variable, want string }{
		{pods, "", "1h0m0s 15m0s"}, {pods, "900", "15m0s 15m0s"}, {cloud, "", "15m0s <nil>"},
	} {
		policy := parseWith(t, c.text, Options{Offline: true, Getenv: environment(startTimeoutVariable, c.variable)}).Policy
		expect(t, c.text+c.variable, fmt.Sprint(policy.StartTimeout, policy.SlowStart), c.want)
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	for _, name := range []string{"AUTOSCALER_MAX_LAUNCH_BATCH", "AUTOSCALER_NODE_SSH_INTERVAL_S", "AUTOSCALER_METRIC_PORT"} {
		if _, err := ReadEnvironment(environment(name, "-1")); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=-1 gives %v", name, err)
		}
	}
}

func TestQuotedNumbersAndUnquotedNamesMeanWhatTheySay(t *testing.T) {
	c := parse(t, edit("max_workers: 10", `max_workers: "10"`, "CPU: 4", "CPU: '4.0', memory: 8e9", "test", "1.10")+"    labels: {v: 1.10, spot: no}\n")
	expect(t, "types", shapes(c), "gpu {CPU: 4, GPU: 1, memory: 8000000000} 0..10; head {} 0..0")
	expect(t, "name", c.Policy.Cluster, "1.10")
	expect(t, "labels", c.Policy.Type("gpu").Labels, events.Labels{"v": "1.10", "spot": "no"})
}

func TestATypeOverridesCommandsAndDocker(t *testing.T) {
	c := parse(t, edit("setup_commands: []", "setup_commands: [shared]")+`    worker_setup_commands: [own]
    initialization_commands: []
    docker: {worker_image: cuda, worker_run_options: [--gpus=all]}
initialization_commands: [init]
worker_setup_commands: [worker]
docker: {image: ray, container_name: c, run_options: [--init], worker_run_options: [--tty], pull_before_run: false}
file_mounts: {~/b: ~/src, /a: /data}
`)
	head, gpu := c.Type("head"), c.Type("gpu")
	expect(t, "shared", [][]string{head.InitializationCommands, head.SetupCommands, head.SetupPlaces},
		[][]string{{"init"}, {"shared", "worker"}, {"setup_commands[0]", "worker_setup_commands[0]"}})
	expect(t, "own", [][]string{gpu.InitializationCommands, gpu.SetupCommands, gpu.SetupPlaces},
		[][]string{nil, {"own"}, {"available_node_types.gpu.worker_setup_commands[0]"}})
	expect(t, "shared docker", *head.Docker, Docker{ContainerName: "c", Image: "ray", RunOptions: []string{"--init", "--tty"}})
	expect(t, "own docker", *gpu.Docker, Docker{ContainerName: "c", Image: "cuda", RunOptions: []string{"--init", "--gpus=all"}})
	expect(t, "mounts", c.Mounts, []Mount{{"/a", "/data"}, {"~/b", "/home/ray/src"}})
}

func TestLegacyFiles(t *testing.T) {
	c := parse(t, `provider: {type: aws}
min_workers: 1
max_workers: 3
target_utilization_fraction: 0.8
worker_nodes: {InstanceType: c5.large, resources: {Custom: 2}, labels: kept}
`)
	expect(t, "types", shapes(c), "ray-legacy-head-node-type {} 0..0; ray-legacy-worker-node-type {Custom: 2} 1..3")
	expect(t, "node_config", string(c.Types[1].NodeConfig), `{"InstanceType": "c5.large", "labels": "kept"}`)
	expect(t, "the head's default", c.Policy.Types[0].InstanceType, "m5.large")
	expect(t, "speed", c.Policy.UpscalingSpeed, events.One/4)
	expect(t, "aggressive", parse(t, cloud+"autoscaling_mode: aggressive\n").Policy.UpscalingSpeed, 99999*events.One)

	mixed := parse(t, cloud+"worker_nodes: {ImageId: ami-1, InstanceType: t3.nano}\n")
	expect(t, "mixed styles", string(mixed.Type("head").NodeConfig), `{"ImageId": "ami-1", "InstanceType": "m5.large"}`)
}

func podFile(resources, rest string) string {
	return "provider: {type: kubernetes}\nworker_nodes:\n  spec: {containers: [{resources: " + resources + "}, {resources: {limits: {cpu: 99}}}]}\n" + rest
}

func TestPodsGiveTheirResources(t *testing.T) {
	for _, c := range []struct{ resources, rest, want string }{
		{"{requests: {cpu: 4000m, memory: 2Gi}, limits: {memory: 10Gi}}", "", "{CPU: 4, memory: 7516192768}"},
		{"{requests: {cpu: 1}, limits: {cpu: 2.5, nvidia.com/gpu: 2}}", "", "{CPU: 3, GPU: 2}"},
		{"{limits: {cpu: 100m, nvidia.com/gpu: 0}}", "", "{CPU: 1}"},
		{"{limits: {cpu: 8, amd.com/gpu: 1}}", "  resources: {CPU: 0, X: 1}\n", "{GPU: 1, X: 1}"},
	} {
		config := parse(t, podFile(c.resources, c.rest))
		expect(t, c.resources, config.Policy.Types[1].Resources.String(), c.want)
		expect(t, "scope", config.Policy.Scope, "default")
	}
}

const onPremises = "provider: {type: local, head_ip: 10.0.0.1, worker_ips: [10.0.0.2, node-3.example, 10.0.0.2, 10.0.0.1]}\n"

func TestLocalLimitsFollowTheHosts(t *testing.T) {
	for rest, want := range map[string]string{
		"": "2..2", "min_workers: 0": "0..2", "max_workers: 1": "1..1", "min_workers: 5\nmax_workers: 9": "2..2",
		"max_workers: 2\navailable_node_types: {local.cluster.node: {node_config: {}, resources: {}, min_workers: 1, max_workers: 2}}": "1..2",
	} {
		c := parse(t, onPremises+rest)
		expect(t, rest, shapes(c), "local.cluster.node {} "+want)
		expect(t, "hosts", c.Provider.WorkerIPs, []string{"10.0.0.2", "node-3.example"})
		expect(t, "the cluster's limit", c.Policy.MaxWorkers, c.Policy.Types[0].MaxWorkers)
	}
}

func TestManifests(t *testing.T) {
	const manifest = "kind: ConfigMap\n---\n---\napiVersion: ray.io/v1\nkind: RayCluster\nspec: {suspend: no}\n"
	documents, err := ReadDocuments("m.yaml", []byte(manifest))
	expect(t, "error", err, nil)
	expect(t, "documents", documents, []json.RawMessage{
		[]byte(`{"kind": "ConfigMap"}`), []byte(`{"apiVersion": "ray.io/v1", "kind": "RayCluster", "spec": {"suspend": false}}`),
	})
	_, err = ReadDocuments("m.yaml", []byte("a: 1\nb: .nan\n"))
	expect(t, "NaN", strings.HasPrefix(fmt.Sprint(err), "m.yaml:2: this number is not finite"), true)
	for text, want := range map[string]bool{manifest: true, "kind: List\nitems: [{kind: RayCluster}]": true, cloud + "# kind: RayCluster": false} {
		expect(t, text, IsManifest([]byte(text)), want)
	}
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		parse(b, cloud)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		cloud, onPremises, podFile("{limits: {cpu: 1, memory: 1Gi}}", ""), plantedSecrets, "provider: {type: process}",
		inProvider("tidelog: {backoff_min_s: 1, node_types: {gpu: {priority: 1}}}"),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Parse("f", data, offline)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f:") || strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Fatalf("a malformed error: %q", err)
			}
			return
		}
		total := 0
		for i, each := range c.Policy.Types {
			if total += each.MinWorkers; each.MinWorkers > each.MaxWorkers || total > c.Policy.MaxWorkers {
				t.Fatalf("limits that cannot be met: %s", shapes(c))
			}
			if c.Types[i].Name != each.Name || i > 0 && c.Types[i-1].Name >= each.Name {
				t.Fatalf("types out of order: %s", shapes(c))
			}
		}
		if !json.Valid(c.RecipeJSON()) || c.Policy.UpscalingSpeed <= 0 || !reflect.DeepEqual(c.Policy, parse(t, string(data)).Policy) {
			t.Fatalf("an unusable config: %+v", c)
		}
		Redact(string(data), c)
	})
}

func TestAPriceOfZeroIsAPrice(t *testing.T) {
	prices := "tidelog: {node_types: {head: {price_per_hour: 1}, gpu: {price_per_hour: 0}}}"
	expect(t, "warnings", parse(t, inProvider(prices)).Warnings, nil)
}
