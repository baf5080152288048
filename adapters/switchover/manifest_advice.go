package switchover

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

func (m *manifest) advise() {
	if m.options.Mode == Off && m.result.Was == Off {
		return
	}
	defer m.explainHeadPod()
	for _, r := range m.resources {
		m.adviseOnImage(r)
		if m.options.Mode == Scale {
			m.adviseOnLog(r)
		}
		if m.options.Mode == Observe {
			m.adviseOnAccess(r)
		}
	}
	apply := "kubectl apply -f " + shellescape.Quote(m.name)
	if slices.ContainsFunc(m.resources, func(r resource) bool { return m.metadata(r, "name") == "" }) {
		apply = "kubectl create -f " + shellescape.Quote(m.name) // apply refuses generateName
	}
	if m.options.Mode == Observe && m.result.Was != Scale {
		m.adviseOnObserver(apply)
		return
	}
	m.step("Apply the file. It takes effect with the next head pod.", apply)
	for _, r := range m.resources {
		switch {
		case m.hasOneHead(r) && (m.options.Mode != Off || m.result.Was == Scale):
			m.step("If "+m.describe(r)+" is running, replace its head. This ends its jobs.",
				m.kubectl(r, "delete pod -l "+m.headSelector(r)))
		case r.kind == "RayService":
			m.note("Applying the file upgrades %s: the operator starts a second cluster, and then ends the first.",
				m.describe(r))
		}
	}
	for _, r := range m.resources {
		if m.options.Mode == Scale {
			m.askForStatus(r, "autoscaler")
		}
		if m.options.Mode == Off && m.result.Was == Observe {
			m.note("An observer that `kubectl debug` started runs until its pod goes. To end it now: %s",
				m.kubectl(r, "exec HEAD_POD -c "+observerName+" -- tidelog stop"))
		}
	}
}

func (m *manifest) askForStatus(r resource, container string) {
	m.step("See what tidelog makes of "+m.describe(r)+".",
		m.kubectl(r, "exec HEAD_POD -c "+container+" -- tidelog status"))
}

func (m *manifest) explainHeadPod() {
	if !strings.Contains(fmt.Sprint(m.result.Notes, m.result.Steps), "HEAD_POD") {
		return
	}
	for _, r := range m.resources {
		m.note("In place of HEAD_POD, write a name that this shows: %s",
			m.kubectl(r, "get pod -l ray.io/node-type=head"))
	}
}

func (m *manifest) kubectl(r resource, rest string) string {
	if namespace := m.metadata(r, "namespace"); namespace != "" {
		return "kubectl -n " + shellescape.Quote(namespace) + " " + rest
	}
	return "kubectl " + rest
}

func (m *manifest) headSelector(r resource) string {
	return shellescape.Quote("ray.io/node-type=head,ray.io/cluster=" + m.metadata(r, "name"))
}

func (m *manifest) adviseOnImage(r resource) {
	for _, image := range []string{m.Text(r.options().To("image")), m.Text(r.observer().To("image"))} {
		if strings.HasPrefix(image, localImage) {
			m.note("%s is in no registry. Build it with `make image`, and either load it on the nodes, or push it "+
				"and give its name with --image. A head pod that lacks the image never becomes ready.", image)
		}
	}
}

func (m *manifest) adviseOnLog(r resource) {
	archive, own := m.setting(r, clusteryaml.ArchiveKey), m.claimAt(r, logDir)
	switch {
	case strings.HasPrefix(archive, "s3://"):
		m.note("The history is copied to %s and outlives the head, but for its last minute. "+
			"The autoscaler's container needs credentials to list, read, write and delete there.", archive)
	case archive != "" && m.claimAt(r, archive) != "":
		m.note("The history is copied to the claim %s, and outlives each cluster. Nothing removes old logs from it.",
			m.claimAt(r, archive))
		m.askForSharedClaim(r, m.claimAt(r, archive))
	case archive != "":
		m.note("The history is copied to %s: see that the autoscaler has a lasting volume there.", archive)
	case own != "":
		m.note("The log is on the claim %s. It survives the head pod and the RayCluster, but not the deletion of "+
			"the claim, as by `kubectl delete -f` on a file that has it.", own)
	}
}

func (m *manifest) askForSharedClaim(r resource, name string) {
	if name != sharedClaim || m.findClaim(r, name) != nil {
		return
	}
	claim := yamledit.JSON(claimObject(yamledit.Pairs("name", name), "ReadWriteMany", "20Gi"))
	command := "echo " + shellescape.Quote(claim) + " | " + m.kubectl(r, "create -f -")
	if !slices.ContainsFunc(m.result.Steps, func(s Step) bool { return slices.Contains(s.Commands, command) }) {
		m.step("Make the claim "+name+", unless the namespace has it. No head starts without it. Its storage class "+
			"must allow ReadWriteMany; if none does, use --archive s3://BUCKET/PREFIX.", command)
	}
}

// adviseOnUndo is called while the file still has the claim.
func (m *manifest) adviseOnUndo(r resource) {
	name := m.claimAt(r, logDir)
	if claim := m.findClaim(r, name); name != "" && claim != nil && m.Changed(claim) {
		m.note("The claim %s holds the history. It leaves the file unless you have edited it. `kubectl apply` keeps "+
			"it, but `kubectl apply --prune` and GitOps tools that prune DELETE it. To save the history first: %s",
			name, m.kubectl(r, "exec HEAD_POD -c autoscaler -- tidelog export -o - > history.tlog"))
	}
}
