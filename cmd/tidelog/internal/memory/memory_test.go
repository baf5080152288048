package memory

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"testing"
	"testing/fstest"
)

const mebibyte = 1 << 20

func cgroup(group, limit, stat string) fstest.MapFS {
	return fstest.MapFS{
		"memory.oom.group": {Data: []byte(group + "\n")}, "memory.max": {Data: []byte(limit + "\n")},
		"memory.stat": {Data: []byte(stat)},
	}
}

// softLimit returns the garbage collector's limit in MiB, and lifts it.
func softLimit() int64 { return debug.SetMemoryLimit(math.MaxInt64) / mebibyte }

func TestOnlyALimitedContainerThatEndsAsAWholeCounts(t *testing.T) {
	for _, files := range []fstest.MapFS{{}, cgroup("0", "1000", ""), cgroup("1", "max", "")} {
		if found := Find(files); found != nil {
			t.Errorf("found %+v", found)
		}
	}
}

func TestTheDaemonCollectsWithinTheLimitUnlessTheUserSetsOne(t *testing.T) {
	container := Find(cgroup("1", fmt.Sprint(512*mebibyte), "anon 100000000\n"))
	for variable, want := range map[string]int64{"": 384, "1GiB": math.MaxInt64 / mebibyte} {
		t.Setenv("GOMEMLIMIT", variable)
		container.Claim()
		if got := softLimit(); got != want {
			t.Errorf("with GOMEMLIMIT=%s the limit is %d MiB, want %d", variable, got, want)
		}
	}
}

func TestALargeQueryGivesUpInAFullContainer(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	// This process has a few MiB, which is much of 20 and little of 20,000.
	for name, c := range map[string]struct {
		limit, anon, shmem, file, collectsAt int64
		givesUp                              bool
	}{
		"room":          {limit: 20, anon: 4, collectsAt: 12},
		"cached files":  {limit: 20, anon: 4, file: 16, collectsAt: 12},
		"full":          {limit: 20, anon: 10, shmem: 8, collectsAt: 1, givesUp: true},
		"a small query": {limit: 20_000, anon: 20_001, collectsAt: 1500},
	} {
		stat := fmt.Sprintf("anon %d\nfile %d\nshmem %d\nanon_thp %[1]d\n", c.anon*mebibyte, c.file*mebibyte, c.shmem*mebibyte)
		err := Find(cgroup("1", fmt.Sprint(c.limit*mebibyte), stat)).Share(ended)
		if got := softLimit(); (err != nil) != c.givesUp || got != c.collectsAt {
			t.Errorf("%s: collects at %d MiB, and ends with %v", name, got, err)
		}
	}
}
