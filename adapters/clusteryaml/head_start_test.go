package clusteryaml

import "testing"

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
