package clusteryaml

import (
	"slices"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/events"
)

// settingsKey holds tidelog's own settings. It is under provider, the one place where Ray allows unknown keys.
const settingsKey = "tidelog"

// JobMetadataKey takes a list of keys, and is not one of [events.SettingNames].
const JobMetadataKey = "job_metadata_keys"

// JobMetadataForm says how to write it, as the rest of a sentence that begins with the key.
const JobMetadataForm = "must be a list such as [team, user], or [] to log no metadata"

func (l *loader) readJobMetadataKeys(s section) {
	switch {
	case !s.has(JobMetadataKey):
	case s.node.Get(JobMetadataKey).Kind != tree.List:
		s.refuse(JobMetadataKey, JobMetadataForm)
	default:
		if err := l.config.Policy.SetJobMetadataKeys(s.texts(JobMetadataKey)); err != nil {
			s.refuse(JobMetadataKey, "%v", err)
		}
	}
}

// everyRayKnows leaves out priority, which `ray up` refuses in a node type up to 2.54.
func everyRayKnows(typeKey string) bool {
	return slices.Contains(typeKeys, typeKey) && typeKey != "priority"
}

func (l *loader) readSettings() {
	const perTypeKey = "node_types"
	policy, s := &l.config.Policy, l.provider.section(settingsKey)
	if s.node == nil {
		return
	}
	// A setting that Ray has too stays where Ray reads it, so that one file means the same to both.
	clusterSettings, typeSettings := events.SettingNames()
	clusterSettings = slices.DeleteFunc(clusterSettings, func(key string) bool { return slices.Contains(topKeys, key) })
	typeSettings = slices.DeleteFunc(typeSettings, everyRayKnows)

	s.allow(append(clusterSettings, perTypeKey, ArchiveKey, EphemeralKey, JobMetadataKey, pythonKey))
	l.readInterpreter(s)
	l.readLogSettings(s)
	l.readJobMetadataKeys(s)
	s.each(func(entry section, key string) {
		switch {
		case events.IsStructured(key):
			entry.setStructured(key)
		case !slices.Contains(clusterSettings, key):
		case events.IsUnset(entry.node.Get(key).Scalar()):
			entry.pass(policy, key, key, "none")
		default:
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
			if everyRayKnows(key) {
				entry.refuse(key, "belongs in the node type under %s", typesKey)
			}
			entry.allow(typeSettings)
			if l.err == nil {
				entry.setOnType(nodeType, key)
			}
		})
	})
	if l.err == nil {
		l.followScheduledLimit()
		l.reviewSettings(s)
	}
}
