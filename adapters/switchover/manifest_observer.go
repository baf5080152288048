package switchover

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

// addObserver puts a container beside Ray's. It is given no RayCluster to read, as only a head that scales may do so.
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
	container := yamledit.Pairs("name", observerName, "image", m.image(r), "command", command,
		"resources", yamledit.Pairs(
			"requests", yamledit.Pairs("cpu", "100m", "memory", "128Mi"),
			"limits", yamledit.Pairs("cpu", "500m", "memory", "512Mi")))
	var variables, mounts []any
	for _, variable := range m.accessVariables(r) {
		variables = append(variables, m.Get(variable))
	}
	for _, mount := range m.Children(m.rayContainer(r).To("volumeMounts")) {
		if slices.ContainsFunc(m.accessVariables(r), func(v yamledit.Path) bool { return m.holds(mount, v) }) {
			mounts = append(mounts, m.Get(mount))
		}
	}
	if len(variables) > 0 {
		container = append(container, yamledit.Pairs("env", variables)...)
	}
	if len(mounts) > 0 {
		container = append(container, yamledit.Pairs("volumeMounts", mounts)...)
	}
	m.Claim(m.Add(r.pod().To("containers"), container))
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

// accessVariables returns those of Ray's container without which a client cannot talk to it.
func (m *manifest) accessVariables(r resource) []yamledit.Path {
	return slices.DeleteFunc(m.Children(m.rayContainer(r).To("env")), func(variable yamledit.Path) bool {
		return !accessVariable.MatchString(m.Text(variable.To("name")))
	})
}

// holds reports whether a mount has the file that a variable names.
func (m *manifest) holds(mount, variable yamledit.Path) bool {
	dir := strings.TrimSuffix(m.Text(mount.To("mountPath")), "/") + "/"
	return strings.HasPrefix(m.Text(variable.To("value"))+"/", dir)
}

// adviseOnAccess says what the observer lacks to reach a Ray that has TLS or a token.
func (m *manifest) adviseOnAccess(r resource) {
	mounts := m.Children(r.observer().To("volumeMounts"))
	for _, variable := range m.accessVariables(r) {
		name := m.Text(variable.To("name"))
		isMounted := slices.ContainsFunc(mounts, func(mount yamledit.Path) bool { return m.holds(mount, variable) })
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
	if m.Has(r.observer().To("env")) {
		m.note("`kubectl debug` passes on no variables or mounts. Put the env and volumeMounts of the container %s "+
			"in a JSON file, and add --custom FILE to that command.", observerName)
	}
}
