//go:build system

package aws_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// site is moto and three sshd hosts, on which Ray's own launcher builds the cluster of testdata/cluster.yaml.tmpl.
type site struct {
	*ec2test.Layer
	t                   *testing.T
	head, first, second *sshhosts.Host
	file                string
	cluster             clusterFile
}

type clusterFile struct {
	Key, Data            string
	IdleMinutes          float64
	MinWorkers           int
	Tidelog, BreakSecond bool
}

func newSite(t *testing.T, cluster clusterFile) *site {
	network := sshhosts.NewNetwork(t)
	endpoint, moto := ec2test.StartMoto(t, sshhosts.Gateway)
	// The launcher talks to moto itself, so the layer's calls are those of the head.
	ec2test.SetEnvironment(t, endpoint)
	s := &site{Layer: ec2test.NewLayer(t, sshhosts.Gateway, moto), t: t, file: filepath.Join(t.TempDir(), "cluster.yaml"), cluster: cluster}
	createInstanceProfile(t, endpoint)
	s.cluster.Key, s.cluster.Data = network.Key, t.TempDir()
	write(t, filepath.Join(s.cluster.Data, "greeting"), "hello\n")

	start := func(ip string) *sshhosts.Host {
		return network.Start(t, sshhosts.Options{IP: ip, Env: []string{
			"AWS_ENDPOINT_URL=" + s.URL, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AUTOSCALER_UPDATE_INTERVAL_S=1",
			"SMALL_RAY=--node-ip-address=" + ip + " --object-store-memory=80000000 --disable-usage-stats",
		}})
	}
	s.head, s.first, s.second = start("172.31.0.10"), start("172.31.0.11"), start("172.31.0.12")
	// Ray asks the clouds' metadata addresses where it runs if HOME holds a full cluster file.
	s.head.Run(t, `mkdir quiet && echo {} > quiet/ray_bootstrap_config.yaml && ln -s ../ray_bootstrap_key.pem quiet/ &&
		echo 'ray() { HOME=~/quiet command ray "$@"; }' >> .bashrc`)
	keepSSHPrivate(t)
	s.writeFile()
	t.Cleanup(func() {
		if t.Failed() {
			output, _ := s.head.Command("tidelog status; tidelog timeline | tail -60; tail -n 30 .local/state/tidelog/*/*.log /tmp/ray/session_latest/logs/monitor.{log,err}").CombinedOutput()
			t.Logf("on the head:\n%s", output)
		}
	})
	return s
}

// keepSSHPrivate stops Ray's launcher from sharing connections through sockets in /tmp. A run of these tests in
// another clone has the same addresses, and its commands would reach this run's head.
func keepSSHPrivate(t *testing.T) {
	ssh, err := exec.LookPath("ssh")
	must(t, err)
	folder := t.TempDir()
	wrapper := "#!/bin/sh\nexec " + ssh + ` -o ControlPath=none "$@"`
	must(t, os.WriteFile(filepath.Join(folder, "ssh"), []byte(wrapper), 0o700))
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
}

func createInstanceProfile(t *testing.T, endpoint string) {
	form := url.Values{"Action": {"CreateInstanceProfile"}, "Version": {"2010-05-08"}, "InstanceProfileName": {"head"}}
	request, err := http.NewRequest(http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/iam/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("creating the instance profile: %s", response.Status)
	}
}

func (s *site) writeFile() {
	s.t.Helper()
	var text strings.Builder
	must(s.t, template.Must(template.ParseFiles("testdata/cluster.yaml.tmpl")).Execute(&text, s.cluster))
	write(s.t, s.file, text.String())
}

// launcher runs `ray up` or `ray down` as a user would, on the cluster file as it is now.
func (s *site) launcher(args ...string) {
	s.t.Helper()
	if status := testbed.Start(s.t, exec.Command("ray", append(args, "--yes", s.file)...)).Wait(s.t); status != 0 {
		s.t.Fatalf("ray %s exited with status %d", args[0], status)
	}
}

// python prepares a script for the head's interpreter that has Ray.
func (s *site) python(script string, args ...string) *exec.Cmd {
	return s.head.Command(`exec "$(dirname "$(readlink -f "$(command -v ray)")")/python3" -u -c ` + setup.Quote(script) + " " + strings.Join(args, " "))
}

func (s *site) startDriver(script string) *testbed.Process {
	return testbed.Start(s.t, s.python(fmt.Sprintf("import pathlib, time, ray\nray.init(address=%q)\n%s", s.head.IP+":6379", script)))
}

func (s *site) decode(command *exec.Cmd, result any) {
	s.t.Helper()
	var complaint bytes.Buffer
	command.Stderr = &complaint
	output, err := command.Output()
	if err == nil {
		err = json.Unmarshal(output, result)
	}
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", command.Args[len(command.Args)-1], err, output, &complaint)
	}
}

func (s *site) tidelog(args string) string {
	s.t.Helper()
	return s.head.Run(s.t, "tidelog "+args)
}

// waitForNode waits until `why`, with these arguments, gives the state and the reason. "" matches any.
func (s *site) waitForNode(args, state, reason string) {
	s.t.Helper()
	testbed.Wait(s.t, fmt.Sprintf("%s to be %s for the reason %q", args, state, reason), func() bool {
		var node testbed.Node
		output, _ := s.head.Command("tidelog why --json " + args).Output()
		return json.Unmarshal(output, &node) == nil && node.State == state && (reason == "" || node.Reason == reason)
	})
}

// waitForInstance returns the instance at a host's address, once it is in that state.
func (s *site) waitForInstance(host *sshhosts.Host, state string) (found ec2test.Instance) {
	s.t.Helper()
	testbed.Wait(s.t, "the instance at "+host.IP+" to be "+state, func() bool {
		for _, found = range s.Instances() {
			if found.IP == host.IP && found.State == state {
				return true
			}
		}
		return false
	})
	return found
}

func (s *site) waitForSetup(host *sshhosts.Host) (found ec2test.Instance) {
	s.t.Helper()
	testbed.Wait(s.t, host.IP+" to be tagged as set up", func() bool {
		found = s.waitForInstance(host, "running")
		return found.Tag("ray-node-status") == "up-to-date"
	})
	return found
}

// waitForRayStatus waits until `ray status` counts one node of each type, and none as pending.
func (s *site) waitForRayStatus(nodeTypes ...string) {
	s.t.Helper()
	testbed.Wait(s.t, fmt.Sprint("`ray status` to show ", nodeTypes), func() bool {
		output, _ := s.head.Command("ray status").Output()
		for _, each := range nodeTypes {
			if !bytes.Contains(output, []byte(" 1 "+each+"\n")) {
				return false
			}
		}
		return bytes.Contains(output, []byte("(no pending nodes)"))
	})
}

// waitForListings lets whichever autoscaler runs on the head go through more rounds.
func (s *site) waitForListings(more int) {
	s.t.Helper()
	target := len(s.Calls("DescribeInstances")) + more
	testbed.Wait(s.t, "more listings", func() bool { return len(s.Calls("DescribeInstances")) >= target })
}

// changes counts the head's calls that begin or end an instance.
func (s *site) changes() (count int) {
	for _, action := range []string{"RunInstances", "StartInstances", "StopInstances", "TerminateInstances"} {
		count += len(s.Calls(action))
	}
	return count
}

func (s *site) raylet(host *sshhosts.Host) string {
	s.t.Helper()
	return strings.Join(host.PIDs(s.t, "raylet"), " ")
}

// expectRayTags compares a worker's tags with what Ray's own functions make of the head's config.
func (s *site) expectRayTags(host *sshhosts.Host, nodeType string) {
	s.t.Helper()
	script, err := os.ReadFile("testdata/ray_tags.py")
	must(s.t, err)
	var want map[string]string
	s.decode(s.python(string(script), nodeType), &want)
	instance := s.waitForSetup(host)
	for key, value := range want {
		if got := instance.Tag(key); got != value || value == "" {
			s.t.Errorf("the tag %s is %q, and Ray expects %q", key, got, value)
		}
	}
}

func (s *site) expectOneSetup(host *sshhosts.Host) {
	s.t.Helper()
	if runs := host.Run(s.t, "cat setup-runs"); runs != "hello\n" {
		s.t.Errorf("the setup command on %s has left %q, want one run", host.IP, runs)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
