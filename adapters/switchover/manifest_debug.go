package switchover

import (
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

// adviseOnObserver gives each running head an ephemeral container, as a pod's own containers cannot be added to.
func (m *manifest) adviseOnObserver(apply string) {
	m.note("The observer changes nothing, and its log ends with the head pod.")
	if m.given.Archive != "" {
		m.note("The archive is remembered, and is used once tidelog scales the cluster.")
	}
	for _, r := range m.resources {
		if !m.autoscales(r) {
			m.note("%s has no autoscaler, so its head may not read its limits. The observer assumes no minimums and "+
				"an idle timeout of 5 minutes.", m.describe(r))
		}
		if slices.ContainsFunc(m.Children(r.observer().To("volumeMounts")), m.hasSubPath) {
			m.note("The observer of %s needs a mount with a subPath, which `kubectl debug` cannot give it. "+
				"So it starts only with the next head pod.", m.describe(r))
			continue
		}
		m.step("If "+m.describe(r)+" is running, start the observer in its head pod. This restarts nothing.",
			m.debugCommand(r))
		m.askForStatus(r, observerName)
	}
	if slices.ContainsFunc(m.resources, func(r resource) bool { return r.kind == "RayService" }) {
		m.step("To give later head pods an observer, apply the file. That makes the operator replace the cluster "+
			"of a RayService, so leave it for the next upgrade.", apply)
		return
	}
	m.step("To give later head pods an observer, apply the file. Running pods stay.", apply)
}

func (m *manifest) hasSubPath(mount yamledit.Path) bool {
	return m.Text(mount.To("subPath"))+m.Text(mount.To("subPathExpr")) != ""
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
	var mounts []any
	if slices.Contains(command, kubeRayFlag) {
		mounts = append(mounts, marker)
	}
	for _, mount := range m.Children(r.observer().To("volumeMounts")) {
		mounts = append(mounts, m.Get(mount))
	}
	var custom yamledit.Map
	if len(mounts) > 0 {
		custom = yamledit.Pairs("volumeMounts", mounts)
	}
	for _, key := range []string{"env", "envFrom", "securityContext"} {
		if m.Has(r.observer().To(key)) {
			custom = append(custom, yamledit.Pairs(key, m.Get(r.observer().To(key)))...)
		}
	}
	debug := m.kubectl(r, "debug HEAD_POD -c "+observerName+" --profile=baseline --image "+
		shellescape.Quote(m.Text(r.observer().To("image"))))
	if len(custom) == 0 {
		return debug + " -- " + shellescape.QuoteCommand(command)
	}
	input := shellescape.Quote(yamledit.JSON(custom))
	if slices.Contains(command, kubeRayFlag) {
		lookUp := m.kubectl(r, "get pod HEAD_POD -o jsonpath="+shellescape.Quote(tokenMount))
		input = strings.Replace(input, strconv.Quote(marker), `'"$(`+lookUp+`)"'`, 1)
	}
	return "printf %s " + input + " | " + debug + " --custom /dev/stdin -- " + shellescape.QuoteCommand(command)
}
