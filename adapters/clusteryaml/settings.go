package clusteryaml

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// settingsKey holds tidelog's own settings. It is under provider, the one place where Ray allows unknown keys.
const settingsKey = "tidelog"

func (l *loader) readSettings() {
	const perTypeKey = "node_types"
	policy, s := &l.config.Policy, l.provider.section(settingsKey)
	if s.node == nil {
		return
	}
	// A setting that Ray has too stays where Ray reads it, so that one file means the same to both.
	clusterSettings, typeSettings := events.SettingNames()
	clusterSettings = slices.DeleteFunc(clusterSettings, func(key string) bool { return slices.Contains(topKeys, key) })
	typeSettings = slices.DeleteFunc(typeSettings, func(key string) bool { return slices.Contains(typeKeys, key) })

	s.allow(append(clusterSettings, perTypeKey, ArchiveKey, EphemeralKey))
	l.readLogSettings(s)
	s.each(func(entry section, key string) {
		if slices.Contains(clusterSettings, key) {
			entry.set(policy, key, key)
		}
	})
	if policy.BackoffMin > policy.BackoffMax {
		l.failAt(max(s.line("backoff_min_s"), s.line("backoff_max_s")), "%sbackoff_min_s %g is above backoff_max_s %g",
			s.prefix, policy.BackoffMin.Seconds(), policy.BackoffMax.Seconds())
	}
	s.section(perTypeKey).each(func(types section, name string) {
		nodeType := policy.Type(name)
		if nodeType == nil {
			types.refuse(name, "is not a node type: %s", l.typeAdvice(name))
			return
		}
		own := types.section(name)
		own.each(func(entry section, key string) {
			if slices.Contains(typeKeys, key) {
				entry.refuse(key, "belongs in the node type under %s", typesKey)
			}
			entry.allow(typeSettings)
			if l.err == nil {
				entry.setOnType(nodeType, key)
			}
		})
	})
}
