// Dist builds and packs tidelog for the Makefile. It runs in the repository's top folder, and needs only Go.
//
//	dist version               prints the version: VERSION, or else that of the source
//	dist build                 builds bin/tidelog
//	dist all                   fills dist/ with an archive and a wheel for each of PLATFORMS, and their checksums
//	dist wheel BINARY FOLDER   packs a tidelog that was built for this machine
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

func main() {
	err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	version, err := chooseVersion()
	if err != nil {
		return err
	}
	switch {
	case slices.Equal(args, []string{"version"}):
		fmt.Println(version)
		return nil
	case slices.Equal(args, []string{"build"}):
		fmt.Println("Building bin/tidelog", version)
		return goBuild(nil, "-ldflags", stampFlag+version, "-o", "bin/tidelog")
	case slices.Equal(args, []string{"all"}):
		return packAll(version, "dist")
	case len(args) == 3 && args[0] == "wheel":
		binary, err := os.ReadFile(args[1])
		if err != nil {
			return err
		}
		return program{version, platform{runtime.GOOS, runtime.GOARCH}, binary}.writeWheel(args[2])
	}
	return errors.New("usage: dist version | build | all | wheel BINARY FOLDER")
}

// stampFlag tells the linker the version that follows it.
const stampFlag = "-X github.com/tidelog/tidelog/cmd/tidelog/internal/release.stamp="

func goBuild(env []string, flags ...string) error {
	args := slices.Concat([]string{"build", "-buildvcs=false"}, flags, []string{"./cmd/tidelog"})
	build := exec.Command("go", args...)
	build.Env, build.Stdout, build.Stderr = append(os.Environ(), env...), os.Stdout, os.Stderr
	err := build.Run()
	if err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	return nil
}

// platform is a system and a processor, in Go's names.
type platform struct{ system, processor string }

// environment has Go build a static binary for the oldest processors of the kind, whatever the user's variables say.
func (p platform) environment() []string {
	return []string{"CGO_ENABLED=0", "GOOS=" + p.system, "GOARCH=" + p.processor, "GOAMD64=v1", "GOARM64=v8.0"}
}

func choosePlatforms() ([]platform, error) {
	const supported = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64"
	var platforms []platform
	for name := range strings.FieldsSeq(cmp.Or(strings.TrimSpace(os.Getenv("PLATFORMS")), supported)) {
		if !slices.Contains(strings.Fields(supported), name) {
			return nil, fmt.Errorf("PLATFORMS: %q is not one of %s", name, supported)
		}
		system, processor, _ := strings.Cut(name, "/")
		platforms = append(platforms, platform{system, processor})
	}
	return platforms, nil
}

// program is a built tidelog.
type program struct {
	version string
	platform
	binary []byte
}

func compile(version string, target platform) (program, error) {
	scratch, err := os.MkdirTemp("", "tidelog-dist")
	if err != nil {
		return program{}, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "tidelog")
	err = goBuild(target.environment(), "-trimpath", "-ldflags", "-s -w "+stampFlag+version, "-o", path)
	if err != nil {
		return program{}, err
	}
	binary, err := os.ReadFile(path)
	return program{version, target, binary}, err
}

func packAll(version, folder string) error {
	platforms, err := choosePlatforms()
	if err != nil {
		return err
	}
	err = os.RemoveAll(folder)
	if err != nil {
		return err
	}
	for _, target := range platforms {
		fmt.Printf("Building tidelog %s for %s/%s\n", version, target.system, target.processor)
		built, err := compile(version, target)
		if err != nil {
			return err
		}
		err = errors.Join(built.writeArchive(folder), built.writeWheel(folder))
		if err != nil {
			return err
		}
	}
	return writeChecksums(folder)
}

func writeChecksums(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), entry.Name())
	}
	return write(folder, "SHA256SUMS", sums)
}

func write(folder, name string, data []byte) error {
	err := os.MkdirAll(folder, 0o755)
	if err != nil {
		return err
	}
	path := filepath.Join(folder, name)
	fmt.Println(" ", path)
	return os.WriteFile(path, data, 0o644)
}
