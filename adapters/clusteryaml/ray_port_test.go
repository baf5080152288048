package clusteryaml

import (
	"encoding/json"
	"testing"

	"github.com/tidelog/tidelog/adapters/providers/table"
)

func TestTheRayPortIsKnownOnlyIfTheStartCommandsSpellItOut(t *testing.T) {
	for command, want := range map[string]int{
		`ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6380 --object-manager-port=8076`: 6380,

		`ray start --address "${RAY_HEAD_IP}:7000"`:                 7000,
		`bash -c 'ray start --address=[::1]:7000'`:                  7000,
		"ray start \\\n  --address=head:7000":                       7000,
		"# ray start --address=h:1\nray start --address=h:7000":     7000,
		`ray start --address=h:7000 || ray start --address=h:7000`:  7000,
		`ray start --address=h:7000 || ray start --address=h:7001`:  0,
		`ray start --address=h:7000 || ray start --address=h:$PORT`: 0,
		`ray start --address=h:${PORT:-6379}`:                       0,
		`ray start --address=h:70$N`:                                0,
		`ray start --address=h:70000`:                               0,
		`ray start --address=auto; proxy --address=h:80`:            0,
		`./join.sh --address=h:7000`:                                0,
	} {
		quoted, _ := json.Marshal(command)
		config := parse(t, cloud+"worker_start_ray_commands: [ray stop, "+string(quoted)+"]")
		expect(t, command, config.Policy.RayPort, want)
	}
	expect(t, "by default", parse(t, cloud).Policy.RayPort, 6379)
	expect(t, "without updaters", parse(t, inProvider("disable_node_updaters: true")).Policy.RayPort, 0)
}

func TestOnlyListedHostsAreAPool(t *testing.T) {
	local := parse(t, "provider: {type: local, head_ip: h, worker_ips: [b, a, h, b]}")
	expect(t, "on premises", local.Policy.Type(table.LocalType).Pool, []string{"b", "a"})
	expect(t, "in a cloud", parse(t, cloud).Policy.Type("gpu").Pool, nil)
}
