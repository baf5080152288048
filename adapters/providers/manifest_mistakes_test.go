package providers

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const rayJobText = `apiVersion: ray.io/v1
kind: RayJob
metadata: {name: nightly}
spec:
  entrypoint: python job.py
  rayClusterSpec:
    enableInTreeAutoscaling: true
    headGroupSpec:
      template: {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}
    workerGroupSpecs:
    - groupName: a
      maxReplicas: 7
      template: {spec: {priority: 1, containers: [{resources: {limits: {cpu: 1}}}]}}
`

// editedJob is the RayJob with pairs of old and new text replaced.
func editedJob(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(rayJobText) }

func readText(t *testing.T, text string) (Configs, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "m.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return ReadOffline(path)
}

func expectErrors(t *testing.T, wants map[string]string) {
	t.Helper()
	for text, want := range wants {
		_, err := readText(t, text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func expectWarnings(t *testing.T, wants map[string]string) {
	t.Helper()
	for text, want := range wants {
		configs, err := readText(t, text)
		if err != nil {
			t.Errorf("\n got the error %v\nwant %s", err, want)
		} else if got := configs[0].Warnings; len(got) != 1 || !strings.Contains(got[0].String(), want) {
			t.Errorf("\n got %v\nwant %s", got, want)
		}
	}
}

func expectSamePolicy(t *testing.T, clean string, forms map[string]string) {
	t.Helper()
	want, err := readText(t, clean)
	check(t, err)
	for name, text := range forms {
		got, err := readText(t, text)
		if err != nil || len(got) != 1 || len(got[0].Warnings) > 0 || !reflect.DeepEqual(got[0].Policy, want[0].Policy) {
			t.Errorf("%s: %v %+v", name, err, got)
		}
	}
}

func TestAWholeNumberMayHaveADecimalPoint(t *testing.T) {
	with := func(fields string) string { return editedJob("maxReplicas: 7", fields) }
	expectSamePolicy(t, with("maxReplicas: 70\n      idleTimeoutSeconds: 60"), map[string]string{
		"points":      with("maxReplicas: 70.0\n      idleTimeoutSeconds: 60.0\n      minReplicas: 0.0"),
		"an exponent": with("maxReplicas: 7.0e+1\n      idleTimeoutSeconds: 60"),
	})
}

func TestAValueOfTheWrongTypeIsShownWithItsCure(t *testing.T) {
	most := func(value string) string { return editedJob("maxReplicas: 7", "maxReplicas: "+value) }
	expectErrors(t, map[string]string{
		most(`"7"`):                             `:12: spec.rayClusterSpec.workerGroupSpecs[0].maxReplicas must be a whole number, and is the text "7": remove the quotes`,
		most("${MAX}"):                          `is the text "${MAX}": fill in the variable first`,
		most("many"):                            `is the text "many": write it in digits`,
		most("7.5"):                             "must be a whole number, and is 7.5: round it",
		most("99999999999"):                     "maxReplicas 99999999999 is out of range: use at most 2147483647",
		most("-99999999999"):                    "maxReplicas -99999999999 is out of range: use 0 or more",
		most(strings.Repeat("9", 350)):          "m.yaml:1: the resource cannot be decoded",
		editedJob("true", `"true"`):             `must be true or false, and is the text "true": remove the quotes`,
		editedJob("Name: a", "Name: 1"):         "groupName must be text, and is 1: put it in quotes",
		editedJob("- groupName", "  groupName"): "workerGroupSpecs must be a list, and is a mapping: begin each entry with `- `",
		editedJob("true", "true\n    autoscalerOptions: {env: KEY=hunter2}"): "env must be a list, and is text",
	})
}

func TestAKeyThatKubernetesWouldDropIsWarnedOf(t *testing.T) {
	inCluster := func(field string) string { return editedJob("true", "true\n    "+field) }
	inGroup := func(field string) string { return editedJob("maxReplicas: 7", field) }
	expectWarnings(t, map[string]string{
		inGroup("maxWorkers: 7"):                                                   `:12: spec.rayClusterSpec.workerGroupSpecs[0]: "maxWorkers" is ignored; did you mean "maxReplicas"?`,
		inGroup("max_workers: 7"):                                                  `"max_workers" is ignored; did you mean "maxReplicas"?`,
		inGroup("minSize: 1"):                                                      `"minSize" is ignored; did you mean "minReplicas"?`,
		inGroup("idle_timeout_minutes: 1"):                                         `did you mean "idleTimeoutSeconds"?`,
		inGroup("upscalingMode: Default"):                                          `"upscalingMode" is ignored; it belongs under autoscalerOptions`,
		inGroup("rayStartParams: {maxReplicas: 7}"):                                `rayStartParams: "maxReplicas" is misplaced; it belongs in a worker group`,
		inCluster("idleTimeoutSeconds: 600"):                                       `:8: spec.rayClusterSpec: "idleTimeoutSeconds" is ignored; it belongs under autoscalerOptions or in a worker group`,
		inCluster("maxWorkers: 7"):                                                 `"maxWorkers" is ignored; did you mean "maxReplicas"? It belongs in a worker group`,
		inCluster("autoscalingOptions: {}"):                                        `did you mean "autoscalerOptions"?`,
		editedJob("entrypoint: python job.py", "autoscalerOptions: {}"):            `:5: spec: "autoscalerOptions" is ignored; it belongs beside headGroupSpec`,
		editedJob("headGroupSpec:", "headGroupSpec:\n      idleTimeoutSeconds: 5"): `headGroupSpec: "idleTimeoutSeconds" is ignored; it belongs under`,
	})
	expectSamePolicy(t, rayJobText, map[string]string{"a newer operator's": inGroup("maxReplicas: 7\n      maxSurge: 1")})
}

func TestAClusterInTheWrongPlaceIsPointedOut(t *testing.T) {
	nested := strings.ReplaceAll(editedJob("RayJob", "RayCronJob", "\nspec:", "\nspec:\n jobTemplate:\n  spec:"), "\n  ", "\n    ")
	expectErrors(t, map[string]string{
		editedJob("rayClusterSpec", "rayClusterConfig"):                   ":6: spec.rayClusterSpec is missing: a RayJob has its cluster there, so rename or move spec.rayClusterConfig",
		editedJob("RayJob", "RayService"):                                 ":6: spec.rayClusterConfig is missing: a RayService has its cluster there, so rename or move spec.rayClusterSpec",
		strings.Replace(nested, "\n    spec:", "\n  spec:", 1):            "spec.jobTemplate.rayClusterSpec is missing: a RayCronJob has its cluster there, so rename or move spec.jobTemplate.spec.rayClusterSpec",
		editedJob("RayJob", "RayCluster"):                                 "spec.headGroupSpec is missing: a RayCluster has its cluster in spec, so move there what is in spec.rayClusterSpec",
		editedJob("  entrypoint: python job.py\n  rayClusterSpec:\n", ""): "spec.rayClusterSpec is missing: a RayJob has its cluster there, so move spec.headGroupSpec and the keys beside it",
		"{kind: RayJob, metadata: {name: a}}":                             "spec.rayClusterSpec is missing: describe the RayJob's cluster there",
	})
}

func TestANameThatTheFileLacksIsRepeated(t *testing.T) {
	configs, err := readText(t, rayJobText)
	check(t, err)
	_, err = configs.Named("other")
	if got := fmt.Sprint(err); !strings.Contains(got, `has no cluster "other": it describes RayJob "nightly" (default), so correct --cluster`) {
		t.Error(got)
	}
}

func TestADocumentThatIsNearlyRaysIsWarnedOf(t *testing.T) {
	second := func(pairs ...string) string { return rayJobText + "---\n" + editedJob(pairs...) }
	expectWarnings(t, map[string]string{
		second("RayJob", "Rayjob"):                                `:16: this document is skipped, as it has the kind "Rayjob": did you mean "RayJob"?`,
		second("RayJob", "RayJobs"):                               `did you mean "RayJob"?`,
		second("RayJob", "rayjob", "apiVersion: ray.io/v1\n", ""): `did you mean "RayJob"?`,
		second("RayJob", "RayPipeline"):                           `the kind "RayPipeline": tidelog reads only the kinds RayCluster,`,
		second("kind: RayJob\n", ""):                              ":15: this document is skipped, as it has no kind: write `kind: RayJob`",
	})
	expectSamePolicy(t, rayJobText, map[string]string{
		"beside other kinds": rayJobText + "---\n{apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {}}}\n" +
			"---\n{apiVersion: ray.io/v1, kind: RayClusterList, items: []}",
	})
}

func TestAManifestWithNothingToReadSaysWhy(t *testing.T) {
	const configMap = "apiVersion: v1\nkind: ConfigMap\n"
	expectErrors(t, map[string]string{
		editedJob("kind: RayJob\n", ""):                                       ":1: this Kubernetes manifest has no kind: write `kind: RayJob`",
		editedJob("kind: RayJob\n", "", "rayClusterSpec", "rayClusterConfig"): "write `kind: RayService`",
		configMap + "---\n" + editedJob("RayJob", "Rayjob"):                   `:5: this Kubernetes manifest has the kind "Rayjob": did you mean "RayJob"?`,
		"apiVersion: v1\nkind: List\nitems: []\n":                             ":1: this List is empty: check the namespace",
		"{apiVersion: ray.io/v1, kind: RayJobList, items: null}":              ":1: this RayJobList is empty",
		"{apiVersion: v1, kind: List, items: [{kind: Pod}]}":                  `manifest of kind "Pod"`,
		`[{"apiVersion": "v1", "kind": "Pod"}]`:                               `manifest of kind "Pod"`,
		rayJobText + configMap:                                                `:15: "kind" is repeated, which replaces the RayJob of line 2: put a line of --- between the two resources`,
	})
}

func TestManifestsAreReadAsToolsSaveThem(t *testing.T) {
	configs, err := readText(t, rayJobText)
	check(t, err)
	const other, mark = `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "\ud83d\ude00"}}`, "\ufeff"
	job := string(configs[0].manifest)
	item := strings.NewReplacer(`"apiVersion": "ray.io/v1", `, "", `"kind": "RayJob", `, "").Replace(job)
	expectSamePolicy(t, rayJobText, map[string]string{
		"a JSON array":             "[" + other + ",\n" + job + "]",
		"JSON objects in a row":    other + "\n" + job + other,
		"the API server's list":    `{"apiVersion": "ray.io/v1", "kind": "RayJobList", "items": [` + item + "]}",
		"joined files with a mark": mark + "kind: ConfigMap\r\n" + mark + "---\r\n" + rayJobText,
		"joined JSON with a mark":  mark + other + "\n" + mark + job,
	})
	expectErrors(t, map[string]string{
		other + "\n\n" + strings.Replace(job, `"maxReplicas": 7`, `"maxReplicas": -7`, 1): "m.yaml:3: ",
		mark + `{"kind": "Pod"}` + mark + job:                                             ":1: not valid YAML: this line holds a byte order mark",
	})
}
