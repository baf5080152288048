//go:build bench

package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const firstRelease = "12b2bdd4790f4581a3e6029cdd60825d1533f69a"

// A release is a build of tidelog, and the source that it is from.
type release struct{ name, binary, source string }

// releases returns this tree and the commit that BESIDE names, which is the first release unless it is set.
func releases(t *testing.T) []release {
	root := testbed.Root(t)
	all := []release{{"now", testbed.Binary(t), root}}
	commit := cmp.Or(os.Getenv("BESIDE"), firstRelease)
	if commit == "none" {
		return all
	}
	const build = `set -euo pipefail
		commit=$(git rev-parse --verify "$0^{commit}") && source=$PWD/.tools/releases/$commit
		if [[ ! -x $source/tidelog ]]; then
			mkdir -p "$source" && git archive "$commit" | tar -x -C "$source"
			go build -C "$source" -buildvcs=false ./cmd/tidelog
		fi
		printf %s "$source"`
	command := exec.Command("bash", "-c", build, commit)
	command.Dir, command.Stderr = root, os.Stderr
	source, err := command.Output()
	if err != nil {
		t.Fatalf("building %s: %v; fetch the whole history, or set BESIDE=none", commit, err)
	}
	return append(all, release{fmt.Sprintf("%.7s", commit), filepath.Join(string(source), "tidelog"), string(source)})
}

// A cost is what some work took. The peak of resident memory is in MiB, and 0 if it is not known.
type cost struct {
	cpu, wall time.Duration
	peak      float64
}

func (c cost) String() string {
	text := fmt.Sprintf("%.3g s", c.cpu.Seconds())
	if c.wall > 0 {
		text += fmt.Sprintf(" (wall %.3g s)", c.wall.Seconds())
	}
	if c.peak > 0 {
		text += fmt.Sprintf(", %.0f MiB", c.peak)
	}
	return text
}

// run measures one whole run of a command, which must succeed.
func (r release) run(t *testing.T, args ...string) (c cost) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "python3", append([]string{"-S", "testdata/measure.py", r.binary}, args...)...)
	output, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s: tidelog %q: %v\n%s", r.name, args, err, failed.Stderr)
	}
	check(t, err)
	must(fmt.Sscan(string(output), &c.cpu, &c.wall, &c.peak))
	c.peak /= 1024
	return c
}

// typical returns the median of five runs by their CPU time, or of as many as begin within three seconds.
func typical(run func() cost) cost {
	var costs []cost
	for began := time.Now(); len(costs) < 5 && time.Since(began) < 3*time.Second; {
		costs = append(costs, run())
	}
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.cpu, b.cpu) })
	return costs[len(costs)/2]
}

// atTwoSizes prints what each release takes for a size and for ten times that.
func atTwoSizes(t *testing.T, what string, size int, measure func(r release, size int) cost) {
	for _, r := range releases(t) {
		small, large := measure(r, size), measure(r, 10*size)
		figure(fmt.Sprintf("%s, %d and %d: %s", what, size, 10*size, r.name), "%s; %s; %.1f times the CPU",
			small, large, float64(large.cpu)/float64(small.cpu))
	}
}
