package clusteryaml

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestWhichDaemonsTheHeadStarts(t *testing.T) {
	for command, want := range map[string]struct{ scaler, observer bool }{
		"ray start --head":                                {},
		"tidelog stop; pip install tidelog":               {},
		"ray start --head\n# tidelog run --detach":        {},
		"tidelog run --detach":                            {scaler: true},
		`ulimit -n 65536; "$HOME/bin/tidelog" run`:        {scaler: true},
		"tidelog run --detach && echo --observe":          {scaler: true},
		"tidelog run --detach \\\n  --observe":            {observer: true},
		"tidelog run --observe --detach\n./tidelog run x": {scaler: true, observer: true},
	} {
		config := Config{origin: origin{headStart: []string{"ray stop", command}}}
		if config.StartsDaemon(false) != want.scaler || config.StartsDaemon(true) != want.observer {
			t.Errorf("%q does not start %+v", command, want)
		}
	}
}

func TestADaemonThatDoesNotFitRayIsWarnedOf(t *testing.T) {
	const (
		installs = "head_setup_commands: [pip install --target ~/.tidelog tidelog]\n"
		ray      = "ray start --head --no-monitor"
		run      = "; tidelog run --detach"
	)
	for _, each := range []struct{ setup, command, want string }{
		{"", ray + " --port 7001" + run + " --ray-address 127.0.0.1:7000", "7001, and tidelog looks for it on"},
		{"", ray + " --port=7000" + run, "port 7000, and tidelog looks for it on port 6379"},
		{"", ray + run + " --ray-address=head:7000", "port 6379, and tidelog looks for it on port 7000"},
		{"", ray + ` --port="7000"` + run + " --ray-address=head:7000", ""},
		{"", ray + " --port=$P" + run, ""},
		{"", ray + " $ARGS" + run + " --ray-address=head:7000", ""},
		{installs, ray, "no `tidelog run` that scales"},
		{installs, ray + run + " --observe", "no `tidelog run` that scales"},
		{installs, ray + run, ""},
		{"", ray, ""},
	} {
		command, _ := json.Marshal(each.command)
		got := ""
		for _, warning := range parse(t, cloud+each.setup+"head_start_ray_commands: ["+string(command)+"]").Warnings {
			if strings.HasPrefix(warning.Message, "head_start_ray_commands") {
				got += warning.Message
			}
		}
		if !strings.Contains(got, each.want) || each.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", each.command, got, each.want)
		}
	}
}
