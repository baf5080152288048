package clusteryaml

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/events"
)

// allow refuses any other key, with the likeliest cure.
func (s section) allow(keys []string) {
	for _, field := range s.node.Entries() {
		if !slices.Contains(keys, field.Key) {
			s.failAt(field.Line, "%s: %s", s.unknown(field.Key), cmp.Or(cure(field.Key, keys), choices(keys)))
			return
		}
	}
}

// allowLater is allow for Ray's own sections, to which a later Ray may add keys. It refuses only a typo or a
// costly misplacement, and nothing in a file that `ray up` has checked.
func (s section) allowLater(keys []string) {
	fields := slices.DeleteFunc(slices.Clone(s.node.Entries()), func(field tree.Field) bool {
		return slices.Contains(keys, field.Key)
	})
	for i, field := range fields {
		advice := cure(field.Key, keys)
		switch {
		case s.checkedByRay():
		case s.isTypo(field.Key, keys), looksMisplaced(field), i >= maxWarnings:
			s.failAt(field.Line, "%s: %s", s.unknown(field.Key), cmp.Or(advice, choices(keys)))
			return
		}
		if i < maxWarnings {
			s.warnAt(field.Line, "%s has no effect: %s", s.unknown(field.Key),
				cmp.Or(advice, "remove it, unless it is for a later Ray"))
		}
	}
}

func (s section) unknown(key string) string {
	place := ""
	if s.prefix != "" {
		place = strings.TrimRight(s.prefix, ".: ") + ": "
	}
	return place + "unknown key " + tree.QuoteKey(key)
}

// isTypo reports whether a key is a mistyped form of one that the section lacks.
func (s section) isTypo(key string, known []string) bool {
	meant := typoOf(key, known)
	return meant != "" && !s.has(meant)
}

// checkedByRay recognises the copy that `ray up` leaves on the head. Ray adds no_restart to it, fills in auth and
// file_mounts, and points any private key at its own copy.
func (l *loader) checkedByRay() bool {
	if !l.top.has("no_restart") {
		return false
	}
	if key := l.top.node.Get("auth", "ssh_private_key"); key != nil {
		return key.Scalar() == "~/ray_bootstrap_key.pem"
	}
	return l.top.has("auth") && l.top.has("file_mounts")
}

var rayKeyForm = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// vitalKeys are refused in the wrong section. Without them a cluster has other limits, machines, addresses or
// records than its owner meant.
var vitalKeys = []string{
	"cluster_name", "provider", "head_node_type", typesKey, "node_config", "resources",
	"min_workers", "max_workers", "idle_timeout_minutes", "idle_timeout_s", events.Memory, events.ObjectStoreMemory,
	"region", "availability_zone", "cache_stopped_nodes", "use_internal_ips", "head_ip", "worker_ips",
	settingsKey, ArchiveKey, JobMetadataKey, "max_cost_per_hour", "max_resources", "schedules",
}

// looksMisplaced recognises a vital key, one of the cloud's, a lost space after a colon and a whole node type.
func looksMisplaced(field tree.Field) bool {
	return slices.Contains(vitalKeys, field.Key) || !rayKeyForm.MatchString(field.Key) ||
		field.Value.Get("node_config") != nil || field.Value.Get("resources") != nil
}

// cure says where an unknown key belongs or what it resembles, if either is known.
func cure(key string, allowed []string) string {
	clusterSettings, typeSettings := events.SettingNames()
	for _, home := range []struct {
		keys  []string
		place string
	}{
		{topKeys, "at the top level"},
		{typeKeys, "in a node type under available_node_types"},
		{providerKeys, "under provider"},
		{authKeys, "under auth"},
		{dockerKeys, "under the top-level docker"},
		{append(clusterSettings, ArchiveKey, EphemeralKey, JobMetadataKey), "under provider.tidelog"},
		{typeSettings, "under provider.tidelog.node_types.TYPE"},
	} {
		if slices.Contains(home.keys, key) {
			return "it belongs " + home.place
		}
	}
	if guess := cmp.Or(typoOf(key, allowed), sharingWords(key, allowed), Suggest(key, allowed)); guess != "" {
		return fmt.Sprintf("did you mean %q?", guess)
	}
	return ""
}

func choices(allowed []string) string {
	if len(allowed) > mostListed {
		return "remove it, or check its indentation"
	}
	return "use one of " + strings.Join(allowed, ", ")
}
