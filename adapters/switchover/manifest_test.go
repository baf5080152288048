package switchover

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTheExamplesAreSwitchedAlready(t *testing.T) {
	for _, name := range []string{"raycluster.yaml", "raycluster-nats.yaml", "rayjob.yaml", "rayservice.yaml"} {
		text := readText(t, filepath.Join("..", "..", "examples", "kubernetes", name))
		same(t, name, to(t, text, Scale), text)
		undone := to(t, text, Off)
		lacks(t, undone, "/tidelog:")
		contains(t, undone, "enableInTreeAutoscaling: true", "volumes:")
		// Its image is the only one that the cluster is known to be able to pull.
		same(t, name+" after observe", asJSON(meaningOf(t, to(t, text, Observe, Scale))), asJSON(meaningOf(t, text)))
		lacks(t, to(t, text, Observe), "image: tidelog:")
	}
}

func TestTheImage(t *testing.T) {
	text := readText(t, "testdata/manifests/raycluster.yaml")
	contains(t, adviceOf(t, text, Options{Mode: Scale}), "tidelog:1.0-g1 is in no registry")
	newer := Options{Mode: Scale, Self: Program{Version: "2.0"}}
	same(t, "an upgrade", with(t, to(t, text, Scale), newer), with(t, text, newer))

	named := with(t, text, Options{Mode: Observe, Image: "example.com/scaler:1"})
	contains(t, to(t, named, Scale, Scale), "image: example.com/scaler:1", "imagePullPolicy: Always")
	edited := strings.Replace(to(t, named, Scale), "image: example.com/scaler:1", "image: example.com/scaler:2", 1)
	same(t, "a repeat", to(t, edited, Scale), edited)
	contains(t, to(t, edited, Observe), "image: example.com/scaler:2")
	same(t, "the undo", to(t, edited, Off), text)
}

func TestTheUndoWarnsOfPruningAndKeepsAnEditedClaim(t *testing.T) {
	switched := to(t, readText(t, "testdata/manifests/raycluster.yaml"), Scale)
	contains(t, adviceOf(t, switched, Options{Mode: Off}), "train-tidelog holds the history", "--prune")
	undone := to(t, strings.Replace(switched, "10Gi", "50Gi", 1), Off)
	contains(t, undone, "50Gi")
	lacks(t, undone, "claimName", "volumeMounts")
}

func TestTheUndoFindsARenamedCluster(t *testing.T) {
	text := readText(t, "testdata/manifests/raycluster.yaml")
	rename := strings.NewReplacer("name: train\n", "name: tune\n").Replace
	same(t, "the undo", to(t, rename(to(t, text, Scale)), Off), rename(text))
}

func TestAMisspeltKindIsNotPassedOverInSilence(t *testing.T) {
	text := strings.Replace(readText(t, "testdata/manifests/jobs.yaml"), "RayJob", "Rayjob", 1)
	contains(t, adviceOf(t, text, Options{Mode: Scale}), `line 2 stays as it is, as it has the kind "Rayjob": did you mean`)
}

func TestAnArchiveTakesThePlaceOfTheSharedClaim(t *testing.T) {
	text := readText(t, "testdata/manifests/jobs.yaml")
	contains(t, adviceOf(t, text, Options{Mode: Scale}), `"accessModes": ["ReadWriteMany"]`, `RayJob "guest" runs on a cluster`)
	inS3 := Options{Mode: Scale, Archive: "s3://logs/ray"}
	lacks(t, with(t, text, inS3), "claimName", "/mnt/history")
	// The first advice offers this to those who have no such storage, and the claim would keep their head from starting.
	same(t, "a later --archive", with(t, to(t, text, Scale), inS3), with(t, text, inS3))
}

func TestAnImageOutlastsAFormatter(t *testing.T) {
	text := readText(t, "testdata/manifests/raycluster.yaml")
	for _, image := range []string{"example.com/scaler:1", "tidelog:ours"} {
		switched := formatted(with(t, text, Options{Mode: Scale, Image: image}))
		same(t, "a repeat", to(t, switched, Scale), switched)
		lacks(t, to(t, switched, Off), image)
	}
	rays := formatted(with(t, text, Options{Mode: Scale, Image: "rayproject/ray:2.54.0"}))
	contains(t, to(t, rays, Scale), "image: tidelog:1.0-g1")
}

const securedJob = `kind: RayJob
metadata: {generateName: job-}
spec:
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          containers:
          - name: ray
            env:
            - {name: OTHER, value: /data/x}
            - {name: RAY_USE_TLS, value: "1"}
            - {name: RAY_TLS_CA_CERT, value: /etc/tls/ca.crt}
            - {name: RAY_TLS_SERVER_KEY, value: /etc/tls-in-image/key}
            - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}
            volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
`

func TestTheObserverGetsRaysTLSAndToken(t *testing.T) {
	observed := to(t, securedJob, Observe)
	_, observer, _ := strings.Cut(formatted(observed), observerName)
	contains(t, observer, "RAY_USE_TLS", "/etc/tls/ca.crt", "secretKeyRef", "mountPath: /etc/tls", "readOnly: true")
	lacks(t, observer, "/data")
	same(t, "the undo", to(t, observed, Observe, Off), securedJob)

	advice := adviceOf(t, securedJob, Options{Mode: Observe})
	contains(t, advice, "needs the file that RAY_TLS_SERVER_KEY names", "secretKeyRef", "--custom /dev/stdin", "kubectl create -f f.yaml")
	lacks(t, advice, "that RAY_TLS_CA_CERT names", "lacks Ray's value", "kubectl apply")
	edited := strings.Replace(observed, "name: s,", "name: t,", 1)
	contains(t, adviceOf(t, edited, Options{Mode: Observe}), "lacks Ray's value of RAY_AUTH_TOKEN")
}

func TestTheObserverReadsTheRayClusterWhereItMay(t *testing.T) {
	lacks(t, to(t, securedJob, Observe), "--kuberay")
	scaled := strings.Replace(securedJob, "    headGroupSpec:", "    enableInTreeAutoscaling: true\n    headGroupSpec:", 1)
	contains(t, to(t, scaled, Observe), kubeRayFlag, "ray.io/cluster", "RAY_USE_TLS")
	contains(t, adviceOf(t, scaled, Options{Mode: Observe}), "kubernetes.io/serviceaccount", "/etc/tls")
	same(t, "the undo", to(t, scaled, Observe, Off), scaled)
}

func TestANewContainerGetsRaysRestrictionsAndNoneOfItsGrants(t *testing.T) {
	text := securedJob + `            securityContext:
              runAsNonRoot: true
              readOnlyRootFilesystem: true
              privileged: true
              capabilities: {drop: [ALL], add: [IPC_LOCK]}
`
	for _, mode := range []Mode{Observe, Scale} {
		changed := to(t, text, mode)
		for word, want := range map[string]int{"runAsNonRoot": 2, "ALL": 2, "IPC_LOCK": 1, "privileged": 1, "readOnlyRoot": 1} {
			if got := strings.Count(changed, word); got != want {
				t.Errorf("to %s, %s stands %d times in:\n%s", mode, word, got, changed)
			}
		}
		same(t, "the undo", to(t, changed, Off), text)
	}
	contains(t, adviceOf(t, text, Options{Mode: Observe}), `"runAsNonRoot": true`)
}

func TestTheObserverGetsTheVariablesThatRaysReferTo(t *testing.T) {
	text := strings.NewReplacer("/etc/tls/ca.crt", "$(CERTS)/ca.crt",
		"- {name: OTHER,", "- {name: ROOT, value: /etc}\n            - {name: CERTS, value: $(ROOT)/tls}\n            - {name: OTHER,",
	).Replace(securedJob)
	_, observer, _ := strings.Cut(formatted(to(t, text, Observe)), observerName)
	contains(t, observer, "name: ROOT", "name: CERTS", "mountPath: /etc/tls")
	lacks(t, observer, "OTHER")
}

func TestAdviceOnObservers(t *testing.T) {
	observe := Options{Mode: Observe}
	contains(t, adviceOf(t, securedJob, observe), "has no autoscaler", "In place of HEAD_POD")
	contains(t, adviceOf(t, securedJob, Options{Mode: Observe, Archive: "s3://b/p"}), "once tidelog scales")
	contains(t, adviceOf(t, to(t, securedJob, Observe), Options{Mode: Off}), "tidelog stop")

	two := securedJob + "---\n" + strings.Replace(securedJob, "generateName: job-", "name: b, namespace: ml", 1)
	contains(t, adviceOf(t, two, observe), "| kubectl debug", "| kubectl -n ml debug")

	advice := adviceOf(t, strings.Replace(securedJob, "readOnly: true", "subPath: certs", 1), observe)
	contains(t, advice, "only with the next head pod")
	lacks(t, advice, "debug HEAD_POD")
}
