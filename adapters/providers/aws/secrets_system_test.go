//go:build system

package aws_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// Every part of the recipe holds a secret, and EC2 quotes them all in its error. The updater then tries a machine that is not there.
func TestNoSecretLeavesTheRecipe(t *testing.T) {
	testbed.Need(t, "moto_server", "ssh")
	if !testbed.Isolate(t) {
		return
	}
	_, moto := ec2test.StartMoto(t, "127.0.0.1")
	a, dir := newAccount(t, moto), t.TempDir()
	var secrets []string
	secret := func(part string) string {
		secrets = append(secrets, "PLANTED"+part+"x7Kq29")
		return secrets[len(secrets)-1]
	}
	key, mounted, config := filepath.Join(dir, secret("keypath")), filepath.Join(dir, secret("localpath")), filepath.Join(dir, "cluster.yaml")
	write(t, key, secret("key"))
	write(t, mounted, secret("contents"))
	userData := "#!/bin/sh\nexport TOKEN=" + secret("userdata")
	write(t, config, fmt.Sprintf(`
cluster_name: %s
max_workers: 1
provider:
  {type: aws, region: %s, aws_credentials: {aws_access_key_id: %s, aws_secret_access_key: %s}, tidelog: {backoff_min_s: 0.1, start_timeout_s: 2}}
auth: {ssh_user: %s, ssh_private_key: %s, ssh_proxy_command: "false %s"}
docker: {image: ray, container_name: ray, run_options: ["-e TOKEN=%s"]}
file_mounts: {/%s: %s}
initialization_commands: ["login %s"]
setup_commands: ["pip install --password %s x"]
worker_start_ray_commands: ["ray start --redis-password=%s"]
head_node_type: head
available_node_types:
  head: {resources: {}, node_config: %s}
  worker:
    resources: {CPU: 1}
    min_workers: 1
    worker_setup_commands: ["export KEY=%s"]
    node_config: {InstanceType: m5.large, ImageId: %s, UserData: %q, TagSpecifications: [{ResourceType: instance, Tags: [{Key: token, Value: %s}]}]}
`, a.cluster, ec2test.Region, secret("keyid"), secret("accesskey"), secret("user"), key, secret("proxy"), secret("docker"), secret("remotepath"), mounted,
		secret("init"), secret("setup"), secret("start"), onDemand, secret("typesetup"), image, userData, secret("tag")))
	encoded := base64.StdEncoding.EncodeToString([]byte(userData))
	quotable := strings.NewReplacer("PLANTEDkeyx7Kq29", "", "PLANTEDcontentsx7Kq29", "", "PLANTEDkeypathx7Kq29", key, "PLANTEDlocalpathx7Kq29", mounted, "PLANTEDremotepathx7Kq29", "/PLANTEDremotepathx7Kq29")
	a.Fail("RunInstances", 1, ec2test.Fault{Code: "InvalidParameterValue", Message: "Invalid: " + encoded + " " + quotable.Replace(strings.Join(secrets, " "))})

	gcs := fakegcs.Start(t)
	gcs.SetNode(fakegcs.Node{Head: true})
	const metrics = "127.0.0.1:44217"
	daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{config, "--ray-address", gcs.Address, "--metrics-listen", metrics}})
	from := []string{"--from", daemon.Options.DataDir}
	testbed.Wait(t, "a refused launch and a failed set-up", func() bool {
		story := testbed.Tidelog(t, append([]string{"log"}, from...)...)
		return strings.Contains(story, "InvalidParameterValue") && strings.Contains(story, "updater started") && strings.Contains(story, "terminated: ")
	})
	response, err := http.Get("http://" + metrics + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	scraped, _ := io.ReadAll(response.Body)
	export := filepath.Join(t.TempDir(), "incident.tlog")
	testbed.Tidelog(t, append([]string{"export", "-o", export}, from...)...)
	exported, _ := os.ReadFile(export)
	report, _, lines := gcs.Reported()
	for place, text := range map[string]string{
		"the log": testbed.Tidelog(t, append([]string{"log", "--json"}, from...)...), "the export's events": testbed.Tidelog(t, "log", "--json", "--from", export),
		"the export's bytes": string(exported), "the metrics": string(scraped), "the daemon's output": daemon.Output(), "Ray": fmt.Sprint(report, lines),
	} {
		if at := strings.Index(text, "PLANTED"); at >= 0 {
			t.Errorf("%s has a secret: %.60s", place, text[at:])
		}
		if text == "" || strings.Contains(text, encoded) {
			t.Errorf("%s is empty or has the encoded UserData", place)
		}
	}
}
