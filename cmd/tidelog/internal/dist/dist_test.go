package main

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/release"
)

const repository = "../../../.."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func execute(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// standIn is packed in place of a real build, which takes minutes. That for macOS is a header that asks for 12.0.
func standIn(target platform) program {
	content := []byte("#!/bin/sh\necho stand-in\n")
	if target.system == "darwin" {
		words := []uint32{0xfeedfacf, 0, 0, 2, 1, 24, 0, 0, 0x32, 24, 1, 12 << 16, 12 << 16, 0}
		content, _ = binary.Append(nil, binary.LittleEndian, words)
	}
	return program{"1.2.0+ours.1", target, content}
}

// packStandIns returns a folder like dist/.
func packStandIns(t *testing.T) string {
	t.Setenv("PLATFORMS", "")
	platforms, err := choosePlatforms()
	must(t, err)
	folder := t.TempDir()
	for _, target := range platforms {
		must(t, standIn(target).writeArchive(folder))
		must(t, standIn(target).writeWheel(folder))
	}
	must(t, writeChecksums(folder))
	return folder
}

func TestPackingTwiceGivesTheSameBytes(t *testing.T) {
	t.Chdir(repository)
	first, err := os.ReadFile(filepath.Join(packStandIns(t), "SHA256SUMS"))
	must(t, err)
	second, err := os.ReadFile(filepath.Join(packStandIns(t), "SHA256SUMS"))
	must(t, err)
	wheels, archives := bytes.Count(first, []byte(".whl\n")), bytes.Count(first, []byte(".gz\n"))
	if !bytes.Equal(first, second) || wheels != 4 || archives != 4 {
		t.Errorf("the checksums are\n%s\nand then\n%s", first, second)
	}
}

func TestAnArchiveHoldsTheProgramItsLicencesAndLinkedExamples(t *testing.T) {
	t.Chdir(repository)
	folder := t.TempDir()
	must(t, standIn(platform{"linux", "amd64"}).writeArchive(folder))
	top := filepath.Join(folder, "tidelog_1.2.0+ours.1_linux_amd64")
	execute(t, "tar", "-xzf", top+".tar.gz", "-C", folder)
	execute(t, filepath.Join(top, "tidelog"))
	notices, err := os.ReadFile(filepath.Join(top, noticesName))
	if !bytes.Contains(notices, []byte("==== github.com/nats-io/nats-server/v2: LICENSE\n")) {
		t.Errorf("the archive lacks the licence of the embedded NATS server: %v", err)
	}
	incidents, err := os.ReadDir(filepath.Join(top, "examples/incidents"))
	if len(incidents) == 0 {
		t.Errorf("the archive has no incidents: %v", err)
	}
}

func TestTheVersionFollowsGit(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, value := range map[string]string{
		"VERSION": "", "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_COMMITTER_DATE": "2026-03-02T02:04:05+01:00",
	} {
		t.Setenv(name, value)
	}
	expect := func(situation, want string) {
		t.Helper()
		got, err := chooseVersion()
		if got != want {
			t.Errorf("%s: got %q (%v), want %s", situation, got, err, want)
		}
	}
	number := release.Commit{}.Version()
	expect("with no repository", number)
	execute(t, "git", "init")
	expect("with no commit", number)
	execute(t, "git", "-c", "user.name=test", "-c", "user.email=", "commit", "--allow-empty", "--message", "Begin")
	commit := "+20260302010405.g" + execute(t, "git", "rev-parse", "HEAD")[:7]
	expect("with no tag", number+commit)
	execute(t, "git", "tag", release.Tag())
	expect("at the tag", number)
	must(t, os.MkdirAll("unpacked", 0o755))
	must(t, os.WriteFile("unpacked/new", nil, 0o644))
	expect("with a new file", number+commit+".dirty")
	t.Chdir("unpacked")
	expect("inside another repository", number)
	t.Setenv("VERSION", "v1.2.0")
	expect("with VERSION", "1.2.0")
}

func TestABadSettingIsNamedBeforeAnythingIsDeleted(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("dist", 0o755))
	for _, variable := range []string{"PLATFORMS", "VERSION"} {
		t.Setenv(variable, "newest")
		err := run([]string{"all"})
		if err == nil || !strings.HasPrefix(err.Error(), variable+`: "newest" is not`) {
			t.Errorf("a bad %s gives %v", variable, err)
		}
	}
	_, err := os.Stat("dist")
	must(t, err)
}
