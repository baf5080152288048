package switchover

import (
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

const (
	settingsAnnotation = "tidelog/settings"
	// sharedClaim holds the archive of clusters that come and go. It is not put in their manifests, where deleting
	// one job would delete the history of all.
	sharedClaim = "tidelog-history"
	historyDir  = "/mnt/history"
	// imageGroup is the group of the image's user.
	imageGroup = "100"
)

// hasOneHead reports whether a resource never has two heads at once, and has a name to give its claim.
func (m *manifest) hasOneHead(r resource) bool {
	return r.kind == "RayCluster" && m.metadata(r, "name") != ""
}

// keepLog gives the log a lasting place, unless the file names one. A file that was switched gets only what is asked.
func (m *manifest) keepLog(r resource, switched bool) {
	archive := m.setting(r, clusteryaml.ArchiveKey)
	if m.given.Archive != "" || m.options.Archive != "" && !switched {
		archive = m.options.Archive
		m.setArchive(r, archive)
	}
	flags := m.Text(r.options().To("env", flagsName, "value"))
	isSettled := m.setting(r, clusteryaml.EphemeralKey) == "true" || strings.Contains(flags, "--nats") ||
		strings.Contains(flags, "--archive") || strings.Contains(flags, "--data-dir")
	if switched || isSettled || m.volumeAt(r, logDir) != nil {
		return
	}
	if archive == "" && m.hasOneHead(r) {
		m.mount(r, "tidelog", logDir, m.ownClaim(r))
		return
	}
	m.mount(r, "tidelog", logDir, "")
	if archive == "" {
		archive = historyDir
		m.setArchive(r, archive)
	}
	if archive == historyDir && m.volumeAt(r, historyDir) == nil {
		m.mount(r, sharedClaim, historyDir, sharedClaim)
	}
}

// volumeAt returns the volume that the autoscaler has at a directory, or nil.
func (m *manifest) volumeAt(r resource, dir string) yamledit.Path {
	for _, mount := range m.Children(r.options().To("volumeMounts")) {
		if strings.TrimSuffix(m.Text(mount.To("mountPath")), "/") == dir {
			return r.pod().To("volumes", m.Text(mount.To("name")))
		}
	}
	return nil
}

// claimAt names the claim that the autoscaler has at a directory, or is "".
func (m *manifest) claimAt(r resource, dir string) string {
	volume := m.volumeAt(r, dir)
	if volume == nil {
		return ""
	}
	return m.Text(volume.To("persistentVolumeClaim", "claimName"))
}

// mount gives the autoscaler a claim, or else a directory that ends with the pod.
func (m *manifest) mount(r resource, name, dir, claim string) {
	for m.Has(r.pod().To("volumes", name)) {
		name += "-log"
	}
	volume := yamledit.Pairs("name", name, "emptyDir", yamledit.Map{})
	if claim != "" {
		volume = yamledit.Pairs("name", name, "persistentVolumeClaim", yamledit.Pairs("claimName", claim))
		m.Provide(r.pod().To("securityContext", "fsGroup"), yamledit.Plain(imageGroup))
	}
	// Neither may stay without the other.
	m.Claim(m.Add(r.pod().To("volumes"), volume))
	m.Claim(m.Add(r.options().To("volumeMounts"), yamledit.Pairs("name", name, "mountPath", dir)))
}

func claimObject(metadata yamledit.Map, accessMode, size string) yamledit.Map {
	return yamledit.Pairs("apiVersion", "v1", "kind", "PersistentVolumeClaim", "metadata", metadata,
		"spec", yamledit.Pairs("accessModes", []any{accessMode},
			"resources", yamledit.Pairs("requests", yamledit.Pairs("storage", size))))
}

// listOfClaims returns where a resource's claim stands: beside it, unless its List holds only one kind.
func (m *manifest) listOfClaims(r resource) yamledit.Path {
	list := r.at.Parent()
	if len(list) > 1 && list.Last() == "items" && m.Text(list.Parent().To("kind")) != "List" {
		return nil
	}
	return list
}

// findClaim returns the file's claim of a name in the resource's namespace, or nil.
func (m *manifest) findClaim(r resource, name string) yamledit.Path {
	for _, at := range slices.Concat(m.Children(m.listOfClaims(r)), m.Children(nil)) {
		claim := resource{kind: m.Text(at.To("kind")), at: at}
		if claim.kind == "PersistentVolumeClaim" && m.metadata(claim, "name") == name &&
			m.metadata(claim, "namespace") == m.metadata(r, "namespace") {
			return at
		}
	}
	return nil
}

// ownClaim adds a claim for one cluster to the file, and returns its name.
func (m *manifest) ownClaim(r resource) string {
	name := m.metadata(r, "name") + "-tidelog"
	metadata := yamledit.Pairs("name", name)
	if namespace := m.metadata(r, "namespace"); namespace != "" {
		metadata = yamledit.Pairs("name", name, "namespace", namespace)
	}
	if m.findClaim(r, name) == nil {
		m.Add(m.listOfClaims(r), claimObject(metadata, "ReadWriteOnce", "10Gi"))
	}
	return name
}

// settingsPlaces returns the annotations with settings, the one that wins first.
func (m *manifest) settingsPlaces(r resource) []yamledit.Path {
	inTemplate := r.template().To("metadata", "annotations", settingsAnnotation)
	if r.kind == "RayCronJob" {
		return []yamledit.Path{inTemplate}
	}
	return []yamledit.Path{r.at.To("metadata", "annotations", settingsAnnotation), inTemplate}
}

// settingsAt returns nil for an annotation that is absent or empty.
func (m *manifest) settingsAt(place yamledit.Path) *yamledit.File {
	text := []byte(m.Text(place))
	documents, err := clusteryaml.ReadDocuments("annotation "+settingsAnnotation, text)
	if err != nil {
		m.Refuse(place, "%v", err)
	}
	if len(documents) == 0 {
		return nil
	}
	settings, err := yamledit.Open("annotation "+settingsAnnotation, text)
	if err != nil {
		m.Refuse(place, "%v", err)
	}
	return settings
}

func (m *manifest) setting(r resource, key string) string {
	for _, place := range m.settingsPlaces(r) {
		if settings := m.settingsAt(place); settings != nil && settings.Has(top.To(key)) {
			return settings.Text(top.To(key))
		}
	}
	return ""
}

// setArchive writes to the annotation that the file has, or else to the head's template, which every kind passes on.
func (m *manifest) setArchive(r resource, archive string) {
	if m.setting(r, clusteryaml.ArchiveKey) == archive {
		return
	}
	places := m.settingsPlaces(r)
	for _, place := range places {
		settings := m.settingsAt(place)
		if settings == nil {
			continue
		}
		settings.Set(top.To(clusteryaml.ArchiveKey), archive)
		text, err := settings.Bytes()
		if err != nil {
			m.Refuse(place, "%v", err)
		}
		m.Put(place, string(text))
		return
	}
	m.Put(places[len(places)-1], yamledit.Block(yamledit.Pairs(clusteryaml.ArchiveKey, archive)))
}
