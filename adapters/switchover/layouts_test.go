package switchover

import (
	"flag"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

// writtenList writes a key with a list of commands, in any of the ways that YAML has.
func writtenList(t *rapid.T, key string, commands ...string) string {
	comment := func() string { return pick(t, "", "", "  # é, [x]: 'y") }
	indent := pick(t, "", "  ", "    ")
	text := key + ":" + pick(t, "", "", " !!seq", " &"+key)
	var items []string
	if len(commands) > 0 && pick(t, true, false) {
		for _, command := range commands {
			below := "\n" + indent + "   "
			folded := strings.ReplaceAll(command, " --", below+"--")
			item := pick(t, command, folded, strconv.Quote(command), "'"+folded+"'", "!!str "+command) + comment()
			item = pick(t, item, item, pick(t, "|", "|-", ">-", "|+")+comment()+below+command+pick(t, "", "\n"))
			items = append(items, pick(t, "", "", "\n", "# above\n")+indent+"- "+item)
		}
		text += comment() + "\n" + strings.Join(items, "\n")
	} else {
		for _, command := range commands {
			items = append(items, pick(t, strconv.Quote(command), "'"+command+"'", command))
		}
		gap := pick(t, "", " ", comment()+"\n  ")
		text += " [" + gap + strings.Join(items, pick(t, ","+gap, gap+","))
		if len(items) > 0 {
			text += pick(t, "", ",")
		}
		text += pick(t, "", gap) + "]" + comment()
	}
	if strings.Contains(text, "&"+key) && key == "head_setup_commands" {
		text += "\nworker_setup_commands: *" + key + comment()
	}
	return text
}

func drawFile(t *rapid.T) string {
	start := pick(t, "", "cd /é && ") + "ray start --head --autoscaling-config" + pick(t, "=", " ") + "~/ray_bootstrap_config.yaml"
	keys := []string{
		"cluster_name: c",
		pick(t, "provider: {type: aws, region: r}", "provider:\n    type: gcp  # here\n    # below"),
		pick(t, "", writtenList(t, "head_start_ray_commands", "ray stop", start+pick(t, "", " --block"))),
		pick(t, "", "head_setup_commands:", "head_setup_commands: ~ # none", writtenList(t, "head_setup_commands"),
			writtenList(t, "head_setup_commands", "make", "make --all")),
		pick(t, "", writtenList(t, "initialization_commands"), writtenList(t, "initialization_commands", "uptime")),
		pick(t, "", "file_mounts: {}", "file_mounts:   {}", "file_mounts: {\n# none\n}", "file_mounts:\n  /a: /b", "file_mounts: {/a: /b, }"),
		pick(t, "", "docker: {image: i, container_name: n}", "docker:\n  image: i\n  container_name: n\n  head_run_options:"),
	}
	text := pick(t, "", "---\n", "\ufeff") + strings.Join(rapid.Permutation(keys).Draw(t, "keys"), "\n") + "\n" + pick(t, "", "...\n", "# end")
	return strings.ReplaceAll(text, "\n", pick(t, "\n", "\r\n"))
}

func TestAnyLayoutComesBackAfterAnyModes(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		must(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		original := drawFile(t)
		text := original
		for _, mode := range rapid.SliceOfN(rapid.SampledFrom([]Mode{Scale, Observe, Off}), 1, 4).Draw(t, "modes") {
			options := Options{Mode: mode}
			if mode != Off {
				options.Wheel, options.Archive = pick(t, "", wheelURL), pick(t, "", "s3://a/b", "/mnt/a #b")
			}
			text = with(t, text, options)
			same(t, "a repeat", with(t, text, options), text)
			start := asJSON(meaningOf(t, text)["head_start_ray_commands"])
			if strings.Contains(start, "--no-monitor") != (mode == Scale) || strings.Contains(start, "tidelog run") != (mode != Off) {
				t.Fatalf("this is not in mode %s:\n%s", mode, text)
			}
			same(t, "the workers' setup", asJSON(meaningOf(t, text)["worker_setup_commands"]),
				asJSON(meaningOf(t, original)["worker_setup_commands"]))
		}
		same(t, "the undo", to(t, text, Off), original)
	})
}
