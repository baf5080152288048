package switchover

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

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

func fromPod(variable, field string) yamledit.Map {
	return yamledit.Pairs("name", variable,
		"valueFrom", yamledit.Pairs("fieldRef", yamledit.Pairs("fieldPath", field)))
}

// values returns the items of a list.
func (m *manifest) values(list yamledit.Path) []any {
	items := []any{}
	for _, item := range m.Children(list) {
		items = append(items, m.Get(item))
	}
	return items
}

// debugCommand starts the observer as an ephemeral container. That inherits no variable or mount, and not the service
// account's token either, whose volume has a random name.
func (m *manifest) debugCommand(r resource) string {
	const (
		marker     = "TOKEN"
		tokenMount = `{.spec.containers[?(@.name=="autoscaler")]` +
			`.volumeMounts[?(@.mountPath=="/var/run/secrets/kubernetes.io/serviceaccount")]}`
	)
	var command []string
	for _, word := range m.Children(r.observer().To("command")) {
		command = append(command, m.Text(word))
	}
	debug := m.kubectl(r, "debug HEAD_POD -c "+observerName+" --profile=baseline --image "+
		shellescape.Quote(m.Text(r.observer().To("image"))))
	variables, mounts := m.values(r.observer().To("env")), m.values(r.observer().To("volumeMounts"))
	if len(variables)+len(mounts) == 0 {
		return debug + " -- " + shellescape.QuoteCommand(command)
	}
	custom := shellescape.Quote(yamledit.JSON(yamledit.Pairs("env", variables, "volumeMounts", mounts)))
	if slices.Contains(command, kubeRayFlag) {
		text := yamledit.JSON(yamledit.Pairs("volumeMounts", slices.Insert(mounts, 0, any(marker)), "env", variables))
		before, after, _ := strings.Cut(text, strconv.Quote(marker))
		lookUp := m.kubectl(r, "get pod HEAD_POD -o jsonpath="+shellescape.Quote(tokenMount))
		custom = shellescape.Quote(before) + `"$(` + lookUp + `)"` + shellescape.Quote(after)
	}
	return "printf %s " + custom + " | " + debug + " --custom /dev/stdin -- " + shellescape.QuoteCommand(command)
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
}
