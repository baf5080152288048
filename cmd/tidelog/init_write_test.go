package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestInitKeepsTheOwner(t *testing.T) {
	const owner, group = 1234, 5678
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(path, []byte("old"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := os.Chown(path, owner, group); err != nil {
		t.Skip("only root can give a file away:", err)
	}
	if err := overwrite(t.Context(), path, []byte("new")); err != nil {
		t.Fatal(err)
	}
	var stat syscall.Stat_t
	err := syscall.Stat(path, &stat)
	if err != nil || stat.Uid != owner || stat.Gid != group {
		t.Errorf("the file belongs to %d:%d, want %d:%d (%v)", stat.Uid, stat.Gid, owner, group, err)
	}
}
