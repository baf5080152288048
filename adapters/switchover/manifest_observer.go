package switchover

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

// kubeRayFlag has the kubelet fill in the RayCluster's name, which for a job or a service is not known before.
const kubeRayFlag = "--kuberay=$(RAY_CLUSTER_NAMESPACE)/$(RAY_CLUSTER_NAME)"

// addObserver puts a container beside Ray's.
func (m *manifest) addObserver(r resource) {
	if m.Has(r.observer()) {
		if m.image(r) != r.image {
			m.Set(r.observer().To("image"), m.image(r))
		}
		return
	}
	command := []any{entryProgram, "--observe"}
	if flag := m.addressFlag(r); flag != "" {
		command = append(command, flag)
	}
	var variables, mounts []any
	// Only a head that scales may read its RayCluster.
	if m.autoscales(r) {
		command = append(command, kubeRayFlag)
		variables = append(variables, fromPod("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
			fromPod("RAY_CLUSTER_NAME", "metadata.labels['ray.io/cluster']"))
	}
	container := yamledit.Pairs("name", observerName, "image", m.image(r), "command", command,
		"resources", yamledit.Pairs(
			"requests", yamledit.Pairs("cpu", "100m", "memory", "128Mi"),
			"limits", yamledit.Pairs("cpu", "500m", "memory", "512Mi")))
	for _, variable := range m.accessVariables(r) {
		variables = append(variables, m.Get(variable))
	}
	for _, mount := range m.Children(m.rayContainer(r).To("volumeMounts")) {
		if slices.ContainsFunc(m.accessVariables(r), func(v yamledit.Path) bool { return m.holds(r, mount, v) }) {
			mounts = append(mounts, m.Get(mount))
		}
	}
	if restrictions := m.restrictions(r); len(restrictions) > 0 {
		container = append(container, yamledit.Pairs("securityContext", restrictions)...)
	}
	if len(variables) > 0 {
		container = append(container, yamledit.Pairs("env", variables)...)
	}
	if len(mounts) > 0 {
		container = append(container, yamledit.Pairs("volumeMounts", mounts)...)
	}
	m.Claim(m.Add(r.pod().To("containers"), container))
}

func fromPod(variable, field string) yamledit.Map {
	return yamledit.Pairs("name", variable,
		"valueFrom", yamledit.Pairs("fieldRef", yamledit.Pairs("fieldPath", field)))
}

// restrictions returns what Ray's container forbids itself, without which a namespace may refuse a pod that has another
// container. It leaves out what Ray is granted, and a read-only root, where the log could not be written.
func (m *manifest) restrictions(r resource) (kept yamledit.Map) {
	rays := m.rayContainer(r).To("securityContext")
	for _, key := range []string{
		"runAsUser", "runAsGroup", "runAsNonRoot", "allowPrivilegeEscalation", "seccompProfile", "appArmorProfile",
	} {
		if m.Has(rays.To(key)) {
			kept = append(kept, yamledit.Pairs(key, m.Get(rays.To(key)))...)
		}
	}
	if dropped := rays.To("capabilities", "drop"); m.Has(dropped) {
		kept = append(kept, yamledit.Pairs("capabilities", yamledit.Pairs("drop", m.Get(dropped)))...)
	}
	return kept
}

// rayContainer is the first, as for the operator.
func (m *manifest) rayContainer(r resource) yamledit.Path {
	containers := m.Children(r.pod().To("containers"))
	if len(containers) == 0 {
		return r.pod().To("containers", "0")
	}
	return containers[0]
}

var (
	accessVariable = regexp.MustCompile(`^RAY_(USE_TLS$|TLS_|AUTH_)`)
	namesFile      = regexp.MustCompile(`^RAY_(TLS_|AUTH_TOKEN_PATH$)`)
)

// accessVariables returns those of Ray's container without which a client cannot talk to it, and those that they refer
// to as $(NAME).
func (m *manifest) accessVariables(r resource) (needed []yamledit.Path) {
	var values string
	for _, variable := range slices.Backward(m.Children(m.rayContainer(r).To("env"))) {
		name := m.Text(variable.To("name"))
		if accessVariable.MatchString(name) || strings.Contains(values, "$("+name+")") {
			needed = slices.Insert(needed, 0, variable)
			values += m.Text(variable.To("value"))
		}
	}
	return needed
}

// expanded is the value of a variable of Ray's container, with those of the earlier ones filled in.
func (m *manifest) expanded(r resource, variable yamledit.Path) string {
	value := m.Text(variable.To("value"))
	for _, other := range slices.Backward(m.accessVariables(r)) {
		value = strings.ReplaceAll(value, "$("+m.Text(other.To("name"))+")", m.Text(other.To("value")))
	}
	return value
}

// holds reports whether a mount has the file that a variable names.
func (m *manifest) holds(r resource, mount, variable yamledit.Path) bool {
	dir := strings.TrimSuffix(m.Text(mount.To("mountPath")), "/") + "/"
	return strings.HasPrefix(m.expanded(r, variable)+"/", dir)
}

// adviseOnAccess says what the observer lacks to reach a Ray that has TLS or a token.
func (m *manifest) adviseOnAccess(r resource) {
	mounts := m.Children(r.observer().To("volumeMounts"))
	for _, variable := range m.accessVariables(r) {
		name := m.Text(variable.To("name"))
		isMounted := slices.ContainsFunc(mounts, func(mount yamledit.Path) bool { return m.holds(r, mount, variable) })
		switch {
		case !yamledit.Equal(m.Get(r.observer().To("env", name)), m.Get(variable)):
			m.note("The container %s of %s lacks Ray's value of %s: copy it there.", observerName, m.describe(r), name)
		case namesFile.MatchString(name) && !isMounted:
			m.note("The container %s of %s needs the file that %s names: mount it there.",
				observerName, m.describe(r), name)
		}
	}
	if m.Has(m.rayContainer(r).To("envFrom")) && !m.Has(r.observer().To("envFrom")) {
		m.note("If envFrom gives Ray RAY_USE_TLS, RAY_TLS_* or RAY_AUTH_*, give the same to the container %s of %s.",
			observerName, m.describe(r))
	}
	if m.Text(r.spec().To("authOptions", "mode")) == "token" && !m.Has(r.observer().To("env", "RAY_AUTH_TOKEN")) {
		m.note("%s has authOptions, so give the container %s RAY_AUTH_TOKEN, from the Secret that Ray's container "+
			"has it from in a running head pod.", m.describe(r), observerName)
	}
}
