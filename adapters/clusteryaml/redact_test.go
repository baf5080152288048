package clusteryaml

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// plantedSecrets has a word that begins with "hush" in every part of the recipe.
const plantedSecrets = `cluster_name: research
provider:
  type: aws
  region: us-west-2
  aws_credentials: {aws_access_key_id: hushid, aws_secret_access_key: hush/access+key}
  extra: {token: hushtok}
auth: {ssh_user: hushusername, ssh_private_key: /keys/hush9path.pem, ssh_proxy_command: "sshpass -p hushproxy ssh gate"}
docker: {image: "rayproject/ray:2.54.0", container_name: ray, run_options: ["-e API_TOKEN=hushenv"], head_run_options: ["-e X=hushhead"]}
file_mounts: {/remote/hush1mount: /local/hush2mount}
initialization_commands: ["docker login --password hushlogin registry.example"]
setup_commands:
  - "pip install --index-url https://me:hushindex@pypi.example/simple pkg"
  - "curl -H 'Authorization: Bearer hushbearer' example.org"
head_setup_commands: ["echo hushHeadOnly > .netrc"]
worker_start_ray_commands: ["ray stop", "ray start --redis-password='hushredis'"]
head_node_type: gpu_worker
available_node_types:
  gpu_worker:
    worker_setup_commands: ["export WANDB=hushwandb; wandb sync"]
    node_config:
      InstanceType: g5.12xlarge
      ImageId: ami-0123456789abcdef0
      SubnetIds: [subnet-0abc1234]
      IamInstanceProfile: {Name: ray-worker-profile}
      UserData: "#!/bin/sh\nexport DB_PASS=hushdb\nmount.sh subnet-0abc1234 g5.12xlarge\n"
      TagSpecifications: [{ResourceType: instance, Tags: [{Key: owner, Value: hushtagvalue}]}]
      spec: {containers: [{env: [{name: HF_TOKEN, value: hush5}, {name: DEBUG, value: "1"}], args: [--key=hushargument]}]}
`

func TestNoSecretSurvivesRedactionOrReachesThePolicy(t *testing.T) {
	c := parse(t, plantedSecrets)
	planted := regexp.MustCompile(`[\w/]*hush[\w/+.]*`).FindAllString(plantedSecrets, -1)
	expect(t, "secrets planted", len(planted), 20)
	for _, secret := range planted {
		if got := Redact("value '"+secret+"' is invalid", c); got != "value '[redacted]' is invalid" {
			t.Errorf("%s gives %q", secret, got)
		}
	}
	policy, err := json.Marshal(c.Policy)
	expect(t, "error", err, nil)
	for what, text := range map[string]string{"policy": string(policy), "warnings": fmt.Sprint(c.Warnings), "whole file": Redact(plantedSecrets, c)} {
		if strings.Contains(text, "hush") {
			t.Errorf("a secret is in the %s: %s", what, text)
		}
	}
}

func TestRedactionKnowsOtherFormsOfASecret(t *testing.T) {
	c := parse(t, plantedSecrets)
	userData := "#!/bin/sh\nexport DB_PASS=hushdb\nmount.sh subnet-0abc1234 g5.12xlarge\n"
	for text, want := range map[string]string{
		base64.StdEncoding.EncodeToString([]byte(userData)): "[redacted]",
		"Key=hush%2Faccess%2Bkey&Action=Run":                "Key=[redacted]&Action=Run",
		"https://you:elsewhere@example.org":                 "https://you:[redacted]@example.org",
		"key AKIAIOSFODNN7EXAMPLE expired":                  "key [redacted] expired",
	} {
		expect(t, text, Redact(text, c), want)
	}
}

func TestRedactionLeavesWhatAnOperatorNeeds(t *testing.T) {
	const message = "InvalidAMIID.NotFound: ami-0123456789abcdef0 for 1 instance of g5.12xlarge (gpu_worker of research) in subnet-0abc1234, " +
		"us-west-2a, as ray-worker-profile: cannot pull rayproject/ray:2.54.0, so install docker or run ray stop"
	expect(t, "message", Redact(message, parse(t, plantedSecrets)), message)
}

func TestAConfigMadeByHandIsRedactedToo(t *testing.T) {
	c := Config{Recipe: Recipe{Provider: Provider{AWSCredentials: map[string]string{"aws_session_token": "abcd"}}}}
	expect(t, "text", Redact("bad abcd", new(Config).WithRecipe(c.Recipe)), "bad [redacted]")
}
