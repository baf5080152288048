package clusteryaml

import (
	"fmt"
	"os"
	"strings"
)

// pythonKey is the setting that names a Python provider's interpreter.
const pythonKey = "python"

// whereaboutsKeys decide which nodes a Python provider lists. After an edit to one, the workers would look gone,
// and would run on unseen.
var whereaboutsKeys = []string{
	"module", "project_id", "availability_zone", "subscription_id", "resource_group", "coordinator_address",
}

func (l *loader) readPythonProvider() {
	s, c := l.provider, l.config
	c.origin.environment, c.origin.whereabouts = os.Environ(), map[string]string{}
	for _, key := range whereaboutsKeys {
		// Azure lists a resource group whatever the zones.
		if key != "availability_zone" || c.Provider.Type == "gcp" {
			c.origin.whereabouts[key] = s.node.Get(key).Scalar()
		}
	}
	l.warnOfCloudKeys()
	if c.Provider.Type != "external" {
		return
	}
	c.Provider.Module = s.text("module")
	if !strings.Contains(strings.Trim(c.Provider.Module, "."), ".") {
		s.refuse("module", "must name the provider's class, as in my_package.my_module.MyProvider")
	}
}

// warnOfCloudKeys finds what would keep Ray's class from listing or launching anything.
func (l *loader) warnOfCloudKeys() {
	s, name := l.provider, l.config.Provider.Type
	if s.has(pythonKey) {
		s.warn(pythonKey, "does not choose tidelog's Python: for that, move it under provider.%s", settingsKey)
	}
	needed := map[string][]string{
		googleCloud: {"project_id", "availability_zone"}, "azure": {"location", "resource_group"},
	}
	for _, key := range needed[name] {
		if !s.has(key) {
			s.warn(key, "is missing, and Ray's provider for %s needs it", name)
		}
	}
	if name == googleCloud && len(l.config.Provider.AvailabilityZones) > 1 {
		s.warn("availability_zone", "names several zones, and Ray's provider for gcp takes one")
	}
}

func (l *loader) readInterpreter(s section) {
	if !s.has(pythonKey) {
		return
	}
	l.config.Python = l.expandHome(strings.TrimSpace(s.text(pythonKey)))
	if !l.dialect.Python {
		s.warn(pythonKey, "has no effect: tidelog drives provider %q without Python", l.dialect.Name)
	}
}

func (c *Config) checkWhereabouts(next *Config) error {
	for _, key := range whereaboutsKeys {
		if c.origin.whereabouts[key] != next.origin.whereabouts[key] {
			return fmt.Errorf("provider.%s has changed, and the running workers would no longer be found: "+
				"undo the edit, or remove the workers and restart tidelog", key)
		}
	}
	return nil
}
