package clusteryaml

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
)

func TestMistakesAreRefusedWithTheirLineAndCure(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{cloud + "    min_workers: 4\n    max_workers: 2\n", `:11: node type "gpu": min_workers 4 is above max_workers 2`},
		{cloud + "    min_workers: 11\n    max_workers: 20\n", `:11: node type "gpu": min_workers 11 brings the minimum of all types to 11, above the cluster's max_workers 10`},
		{cloud + "idle_timeout_minute: 1\n", `:11: unknown key "idle_timeout_minute": did you mean "idle_timeout_minutes"?`},
		{cloud + "    maxWorkers: 1\n", `:11: node type "gpu": unknown key "maxWorkers": did you mean "max_workers"?`},
		{cloud + "    lables: {}\n", `:11: node type "gpu": unknown key "lables": did you mean "labels"?`},
		{cloud + "    max_wrokers: 1\n", `:11: node type "gpu": unknown key "max_wrokers": did you mean "max_workers"?`},
		{cloud + "    idle_timeout_minutes: 1\n", `:11: node type "gpu": unknown key "idle_timeout_minutes": it belongs at the top level`},
		{cloud + "cache_stopped_nodes: false\n", `:11: unknown key "cache_stopped_nodes": it belongs under provider`},
		{cloud + "    priority: high\n", `:11: node type "gpu": priority must be a whole number such as 4, without a unit or a comma, and is "high"`},
		{cloud + "    max_workers: many\n", `:11: node type "gpu": max_workers must be a whole number such as 4,`},
		{cloud + "target_utilization_fraction: 80%\n", `:11: target_utilization_fraction must be a number such as 0.8,`},
		{cloud + "big: {resources: {CPU: 4}}\n", `:11: unknown key "big": remove it, or check its indentation`},
		{cloud + "    GPU: 1\n", `:11: node type "gpu": unknown key "GPU"`},
		{cloud + "    memory: 1\n", `:11: node type "gpu": unknown key "memory"`},
		{cloud + "no_restart: true\nupscaling_sped: 1\n", `:12: unknown key "upscaling_sped"`},
		{cloud + "region: x\n", `:11: unknown key "region": it belongs under provider`},
		{cloud + "  max_workers: 3\n", `:11: max_workers is indented as if it were a node type`},
		{cloud + "  cpu:\n", `:11: node type "cpu" is empty`},
		{cloud + "auth: {password:hunter2}\n", `:11: auth: unknown key "password:...": use one of ssh_user,`},
		{cloud + "    max_workers:\n", `:11: node type "gpu": max_workers has no value`},
		{cloud + "    max_workers: -1\n", `:11: node type "gpu": max_workers -1 is too small: use 0 or more`},
		{cloud + "    max_workers: 1.5\n", `:11: node type "gpu": max_workers 1.5 is not a whole number`},
		{cloud + "idle_timeout_minutes: 1,5\n", `:11: idle_timeout_minutes must be a number such as 4 or 0.5, without a unit or a comma, and is "1,5"`},
		{cloud + "upscaling_speed: .nan\n", `:11: upscaling_speed must be a number`},
		{cloud + "no_restart: maybe\n", `:11: no_restart must be true or false`},
		{cloud + "worker_setup_commands: echo hunter2\n", `:11: worker_setup_commands must be a list, and is text`},
		{cloud + "worker_setup_commands:\n- ls\n- echo hunter2: x\n", `:13: worker_setup_commands: entry 2 is a mapping: quote`},
		{cloud + "file_mounts: {/hunter2: }\n", ":11: file_mounts: an entry must have the form"},
		{cloud + "docker: {image: ray}\n", `:11: docker.container_name is missing`},
		{cloud + "docker: {container_name: c}\n", `:11: docker.container_name needs an image`},
		{cloud + "---\na: 1\n", `:12: a second document begins here`},
		{edit("GPU: 1", "GPU: -1"), `:9: node type "gpu": resources.GPU is negative`},
		{edit("GPU: 1", "GPU: .inf"), `:9: node type "gpu": resources.GPU is above the limit`},
		{edit("GPU: 1", "GPU:1"), `:9: node type "gpu": resources."GPU:..." has no amount: put a space after the colon`},
		{edit("GPU: 1", "memory: 8Gi"), `:9: node type "gpu": resources.memory must be a number`},
		{edit("g5.xlarge", "g5.xlarge, X: .inf"), `:10: this number is not finite`},
		{edit("type: head", "type: heed"), `:5: head_node_type "heed" is not a node type: did you mean "head"?`},
		{edit("head_node_type: head", ""), `:6: head_node_type is missing: use one of head, gpu`},
		{edit("type: aws", "type: AWS"), `:2: provider.type "AWS" is unknown: did you mean "aws"?`},
		{edit("type: aws,", ""), `:2: provider.type is missing`},
		{edit("test", `"a\e[2J"`), `:1: cluster_name holds a control character`},
		{inProvider("tidelog: {heartbeat_timeout: 5}"), `:2: provider.tidelog: unknown key "heartbeat_timeout": did you mean "heartbeat_timeout_s"?`},
		{inProvider("tidelog: {max_workers: 5}"), `:2: provider.tidelog: unknown key "max_workers": it belongs at the top level`},
		{inProvider("tidelog: {node_types: {gpu: {min_workers: 1}}}"), `:2: provider.tidelog.node_types.gpu.min_workers belongs in the node type`},
		{inProvider("tidelog: {node_types: {GPU: {priority: 1}}}"), `:2: provider.tidelog.node_types.GPU is not a node type: did you mean "gpu"?`},
		{inProvider("tidelog: {job_metadata_keys: team}"), `:2: provider.tidelog.job_metadata_keys must be a list such as [team, user], or []`},
		{inProvider("tidelog: {job_metadata_keys: }"), `:2: provider.tidelog.job_metadata_keys must be a list such as`},
		{inProvider("tidelog: {job_metadata_keys: [a, a]}"), `:2: provider.tidelog.job_metadata_keys names "a" twice`},
		{inProvider("tidelog: {job_metadata_keys: [a, '']}"), `:2: provider.tidelog.job_metadata_keys has nothing as entry 2`},
		{inProvider("tidelog: {job_metadata_keys: [" + strings.Repeat("a,", 17) + "]}"), `:2: provider.tidelog.job_metadata_keys has 17 keys`},
		{cloud + "job_metadata_keys: []\n", `:11: unknown key "job_metadata_keys": it belongs under provider.tidelog`},
		{inProvider("tidelog: {backoff_min_s: 1000}"), `:2: provider.tidelog.backoff_min_s 1000 is above backoff_max_s 900`},
		{"provider: {type: local, head_ip: a}", `:1: provider.worker_ips is missing`},
		{"provider: {type: local, head_ip: a, worker_ips: [-oProxyCommand]}", `:1: an entry of provider.worker_ips must be one address or host name`},
		{onPremises + "available_node_types: {a: {}}", `:2: available_node_types cannot be used with the local provider`},
		{podFile("{limits: {cpu: 1e999999999}}", ""), `:3: node type "ray-legacy-worker-node-type": the container's cpu is not a Kubernetes quantity`},
		{"provider: {type: kubernetes}\nworker_nodes: {kind: Pod}", `:2: node type "ray-legacy-worker-node-type": its pod has no spec.containers`},
		{"apiVersion: ray.io/v1\nkind: RayCluster\n", ":1: this is a Kubernetes manifest"},
		{"apiVersion: ray.io/v1\nkind: Rayjob\n", `:2: this Kubernetes manifest has the kind "Rayjob": did you mean "RayJob"?`},
		{"provider: {type: ｌｏｃａｌ}", `:1: provider.type "ｌｏｃａｌ" is unknown: set it to aws,`},
		{"- a\n", ":1: the file holds a list"},
		{"# nothing\n", ": the file is empty"},
		{manyTypes(maxNodeTypes+1, ""), ":2: available_node_types has more than the limit of 1000 types"},
		{manyTypes(maxNodeTypes, "worker_nodes: {"+emptyEntries(101)+"}"), ":3: worker_nodes comes to more than the limit of 100000 values"},
		{manyTypes(40, "setup_commands: ["+strings.Repeat("x", 1<<20)+"]"), ":2: with their shared commands, the node types come to more than the limit of 32 MiB"},
	} {
		_, err := Parse("cluster.yaml", []byte(c.text), offline)
		if err == nil || !strings.HasPrefix(err.Error(), "cluster.yaml"+c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("\n got %v\nwant cluster.yaml%s", err, c.want)
		}
	}
}

func manyTypes(count int, rest string) string {
	return "provider: {type: process}\navailable_node_types: {" + emptyEntries(count) + "}\n" + rest
}

func emptyEntries(count int) (text string) {
	for i := range count {
		text += fmt.Sprintf("t%d: {}, ", i)
	}
	return text
}

func TestLikelyMistakesAreWarnedOf(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{cloud + "upscaling_speed: 0\n", ":11: upscaling_speed 0 means 1"},
		{cloud + "    max_workers: 20\n", `:11: node type "gpu": max_workers 20 is held down by the cluster's max_workers 10`},
		{edit("max_workers: 10", "") + "    max_workers: 4\n", `:11: node type "gpu": max_workers 4 is held down by the cluster's max_workers 2 (the default`},
		{edit("cluster_name: test", ""), `: cluster_name is not set, so it is "default"`},
		{cloud + "min_workers: 1\n", ":11: min_workers has no effect at the top level"},
		{cloud + "max_workers: 3\n", `:3: "max_workers" is set again further on`},
		{edit("max_workers: 10", "max_workers: 010"), ":3: max_workers is 010, which YAML reads as 8"},
		{edit("max_workers: 10", "max_workers: 0"), ":3: no worker can be launched"},
		{cloud + "idle_timeout_minutes: 1:30\n", ":11: idle_timeout_minutes is 1:30, which YAML reads as 90"},
		{inProvider("cache_stoped_nodes: false"), `:2: provider.cache_stoped_nodes has no effect: did you mean "cache_stopped_nodes"?`},
		{inProvider("heartbeat_timeout_s: 5"), ":2: provider.heartbeat_timeout_s has no effect: it belongs under provider.tidelog"},
		{edit("aws", "kubernetes", "InstanceType", "spec: {containers: [{}]}, x", "region: us-west-2", "tidelog: {node_types: {head: {price_per_hour: 1}}}"), `:2: node type "gpu" has no price_per_hour`},
		{edit("aws", "kubernetes", "InstanceType", "spec: {containers: [{}]}, x", "region: us-west-2", "tidelog: {node_types: {head: {price_per_hour: 0}}}"), `:2: node type "gpu" has no price`},
		{edit("GPU: 1", "gpu: 1"), `:9: node type "gpu": resources.gpu is a custom resource: did you mean "GPU"?`},
		{edit("GPU: 1", "GPU: 0.5"), `:9: node type "gpu": resources.GPU is not a whole number`},
		{edit("GPU: 1", "memory: 16"), `:9: node type "gpu": resources.memory is counted in bytes`},
		{edit("CPU: 4, GPU: 1", ""), `:8: node type "gpu": the resources that are not written here will come from EC2`},
		{edit("g5.xlarge", "g5.xlarge, resources: {}"), `:10: node type "gpu": resources has no effect inside node_config`},
		{edit("InstanceType: g5.xlarge,", ""), `:8: node type "gpu": node_config has neither an InstanceType nor a LaunchTemplate`},
		{edit("aws", "gcp") + "  other: {resources: {CPU: 4, GPU: 1}}\n", `:11: node type "other": it has the same resources and labels as "gpu"`},
		{edit("[]", "[a]") + "    worker_setup_commands: [b]\n", `:11: node type "gpu": worker_setup_commands replaces setup_commands too`},
		{edit("setup_commands: []", ""), ": setup_commands is not set"},
		{cloud + "head_start_ray_commands: [ray start --head, tidelog run --detach]\n", ":11: head_start_ray_commands starts tidelog beside Ray's own autoscaler"},
		{cloud + "worker_start_ray_commands:\n", ":11: worker_start_ray_commands is empty"},
		{onPremises + "max_workers: 7\n", ":2: max_workers 7 is above the 2 host(s) in provider.worker_ips, so it is 2"},
		{"provider: {type: local, head_ip: YOUR_HEAD, worker_ips: []}", `:1: provider.head_ip, "YOUR_HEAD", looks like a placeholder`},
		{"provider: {type: process}\nsetup_commands: [ls]\n", ":2: setup_commands has no effect"},
	} {
		warnings := parse(t, c.text).Warnings
		if !slices.ContainsFunc(warnings, func(w Warning) bool { return strings.HasPrefix(w.String(), "cluster.yaml"+c.want) }) {
			t.Errorf("\n got %v\nwant cluster.yaml%s", warnings, c.want)
		}
	}
	expect(t, "a speed of 0", parse(t, cloud+"upscaling_speed: 0\n").Policy.UpscalingSpeed, events.One)
	expect(t, "a key of the provider's own", parse(t, inProvider("partition_name: x")).Warnings, nil)
}
