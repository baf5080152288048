//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// figure prints one result in the form that scripts/bench.sh collects.
func figure(what, format string, args ...any) {
	fmt.Printf("FIGURE %-58s %s\n", what, fmt.Sprintf(format, args...))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setting returns a number from the environment, for longer or shorter runs.
func setting(t *testing.T, name string, least, otherwise int) int {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < least {
		t.Fatalf("%s=%s: write a whole number of at least %d", name, text, least)
	}
	return value
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2].Round(10 * time.Microsecond)
}

func spread(seconds []float64) string {
	var sum float64
	for _, each := range seconds {
		sum += each
	}
	return fmt.Sprintf("%.2f s (%.2f to %.2f, %d trials)", sum/float64(len(seconds)), slices.Min(seconds), slices.Max(seconds), len(seconds))
}

// memory returns a field of a process's status, such as VmRSS, in MiB.
func memory(pid int, field string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), field+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}

// cpuTime adds up the time that a process's threads have run.
func cpuTime(pid int) (total time.Duration) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		if data, err := os.ReadFile(path); err == nil {
			total += time.Duration(must(strconv.ParseInt(strings.Fields(string(data))[0], 10, 64)))
		}
	}
	return total
}

// usage watches a process for a time. It returns the share of a core that it used, and its mean resident MiB.
func usage(pid int, length time.Duration) (share, resident float64) {
	const samples = 100
	before, began := cpuTime(pid), time.Now()
	for range samples {
		time.Sleep(length / samples)
		resident += memory(pid, "VmRSS") / samples
	}
	return float64(cpuTime(pid)-before) / float64(time.Since(began)), resident
}

func writeConfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
