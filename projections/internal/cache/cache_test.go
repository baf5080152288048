package cache

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"
)

type sample struct {
	Head       [2]uint8
	Flag       bool
	Small      int8
	Share      float64
	Texts      []string
	Nil, Empty []int
	Map        map[[2]string]*sample
}

func TestAValueComesBackAsItWas(t *testing.T) {
	dir := t.TempDir()
	want := sample{
		Head: [2]uint8{1, 255}, Flag: true, Small: -7, Share: 0.1, Texts: []string{"a", "", "\xff", "a"}, Empty: []int{},
		Map: map[[2]string]*sample{{"a", "b"}: {Small: 1}, {"b"}: nil, {}: {Texts: []string{"b"}}},
	}
	for run := range 2 {
		c := Open(dir, "log", "one")
		if run == 0 {
			c.Put("shelf", 1, want)
		}
		var got sample
		var head [2]uint8
		if !c.Get("shelf", 1, &got) || !c.Get("shelf", 1, &head) || !reflect.DeepEqual(got, want) || head != want.Head {
			t.Errorf("run %d: got %+v and %v", run, got, head)
		}
		c.Close()
	}
}

func TestAnotherLayoutIsDropped(t *testing.T) {
	dir := t.TempDir()
	for _, layout := range []string{"one", "two", "one"} {
		c := Open(dir, "log", layout)
		if c.Get("shelf", 1, new(int)) {
			t.Errorf("layout %s has a value already", layout)
		}
		c.Put("shelf", 1, 7)
		c.Close()
	}
}

func TestTheFilesThatWereUsedLastAreKept(t *testing.T) {
	dir := t.TempDir()
	for name, file := range map[string]struct {
		size int64
		age  time.Duration
	}{
		"recent.db": {maxSize / 2, time.Hour}, "crowded.db": {maxSize / 2, 2 * time.Hour}, "small.db": {1, 3 * time.Hour},
		"unused.db": {1, maxUnused + time.Hour}, "foreign": {1, 2 * maxUnused},
	} {
		path, used := filepath.Join(dir, name), time.Now().Add(-file.age)
		if os.WriteFile(path, nil, 0o600) != nil || os.Truncate(path, file.size) != nil || os.Chtimes(path, used, used) != nil {
			t.Fatal("cannot make", path)
		}
	}
	c := Open(dir, "log", "one")
	c.Put("shelf", 1, 7)
	c.Close()
	var kept []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		kept = append(kept, entry.Name())
	}
	if !slices.Equal(kept, []string{"foreign", "log.db", "recent.db", "small.db"}) {
		t.Errorf("kept %q", kept)
	}
}
