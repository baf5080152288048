package clusteryaml

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func at(home string) Options {
	return Options{Getenv: environment("HOME", home)}
}

// The hashes are Ray's own, for the same values.
func TestTheHeadsFileGivesRaysHashes(t *testing.T) {
	const bootstrap = `{"cluster_name": "c", "provider": {"type": "aws"}, "head_node_type": "n", "no_restart": false,
"auth": {"ssh_user": "ubuntu", "ssh_private_key": "~/key.pem"}, "file_mounts": {},
"available_node_types": {"n": {"node_config": {"InstanceType": "m5.large"}, "resources": {}}},
"setup_commands": ["echo a"], "worker_setup_commands": ["echo a"],
"worker_start_ray_commands": ["ray stop", "ray start --address=$RAY_HEAD_IP:6379"]}`
	home := t.TempDir()
	writeFile(t, filepath.Join(home, "key.pem"), "KEY\r\n")
	unmerged := strings.NewReplacer(`"no_restart": false,`, "", `"worker_setup_commands": ["echo a"],`, "").Replace(bootstrap)
	for _, text := range []string{bootstrap, unmerged} {
		c := parseWith(t, text, at(home))
		expect(t, "setup commands", c.Types[0].SetupCommands, []string{"echo a"})
		expect(t, "launch", c.Types[0].LaunchHash.SHA256, "68ctuv0d1opt7s9vaiifgqt2smsp4bdc82gtfnb77rvmfpq46bgg")
		expect(t, "launch in the policy", c.Policy.Types[0].LaunchHash, c.Types[0].LaunchHash.SHA256)
		expect(t, "runtime", c.RuntimeHash.SHA256, "nbgftkoh39ch4ruj4vvhn7ouot8069afvf1g51tm2nj4v0iqmbr0")
		expect(t, "runtime, merged twice", c.RuntimeHashV2.SHA256, "b4g06bktrb7gdj3jcedishrl8n08n816b8q0gdonnrgeesqhlnog")
		expect(t, "contents", c.ContentsHash.SHA256, "seoc8gkovge196nruj49irtp4gjqsgf4cidp6j54imchmu2in1ag")
	}
}

// changes names the hashes of the policy that differ, looking at its first type.
func changes(before, after *Config) string {
	var names []string
	a, b := before.Policy, after.Policy
	for _, each := range [][3]string{
		{"launch", a.Types[0].LaunchHash, b.Types[0].LaunchHash}, {"setup", a.Types[0].SetupHash, b.Types[0].SetupHash},
		{"recipe", a.RecipeHash, b.RecipeHash}, {"files", a.FilesHash, b.FilesHash},
	} {
		if each[1] != each[2] {
			names = append(names, each[0])
		}
	}
	return strings.Join(names, " ")
}

func TestAnEditChangesOnlyTheHashesThatItShould(t *testing.T) {
	for text, want := range map[string]string{
		cloud + "# a comment\nidle_timeout_minutes: 1\nhead_setup_commands: [ls]\n": "",
		inProvider("tidelog: {heartbeat_timeout_s: 9}"):                             "",
		edit("CPU: 4", "CPU: 3"):                                                    "",
		edit("m5.large", "m5.xlarge"):                                               "recipe",
		edit("g5.xlarge", "g5.2xlarge"):                                             "launch recipe",
		cloud + "auth: {ssh_user: admin}\n":                                         "launch recipe",
		cloud + "    worker_setup_commands: [ls]\n":                                 "setup recipe",
		cloud + "    initialization_commands: [ls]\n":                               "setup recipe",
		cloud + "worker_start_ray_commands: [ls]\n":                                 "setup recipe",
		cloud + "docker: {image: ray, container_name: c}\n":                         "setup recipe",
		cloud + "file_mounts: {/a: /b}\n":                                           "setup recipe",
	} {
		expect(t, text, changes(parse(t, cloud), parse(t, text)), want)
	}
	const process = "provider: {type: process}\navailable_node_types: {a: {resources: {CPU: "
	expect(t, "a process's resources", changes(parse(t, process+"1}}}"), parse(t, process+"2}}}")), "launch")
}

func TestNewContentsCountOnlyWhenSyncedContinuously(t *testing.T) {
	for continuous, want := range map[string]string{"false": "", "true": "files"} {
		home, text := t.TempDir(), cloud+"file_mounts: {/code: ~/code}\nfile_mounts_sync_continuously: "+continuous
		writeFile(t, filepath.Join(home, "code"), "one")
		before := parseWith(t, text, at(home))
		writeFile(t, filepath.Join(home, "code"), "two")
		expect(t, "continuous "+continuous, changes(before, parseWith(t, text, at(home))), want)
	}
}

func TestMissingFilesMatterOnlyToAnUpdater(t *testing.T) {
	home := t.TempDir()
	for rest, want := range map[string]string{
		"auth: {ssh_private_key: ~/hunter2}\n": "cluster.yaml:11: auth.ssh_private_key names a file that cannot be read: no such file or directory",
		"file_mounts:\n  /a: ~/hunter2\n":      "cluster.yaml:12: file_mounts: the local path of this entry cannot be read: no such file or directory",
	} {
		if _, err := Parse("cluster.yaml", []byte(cloud+rest), at(home)); err == nil || err.Error() != want {
			t.Errorf("\n got %v\nwant %s", err, want)
		}
		parse(t, cloud+rest)
		parseWith(t, inProvider("disable_node_updaters: true")+rest, at(home))
	}
}
