package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// maxSize bounds all the files of a directory together.
	maxSize = 2 << 30
	// maxUnused is how long the file of a log that nobody asks about is kept.
	maxUnused = 30 * 24 * time.Hour
)

// evict removes the files that have long been unused, and then the least recently used ones above maxSize. A query that
// has one open does not notice.
func evict(dir string) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() && filepath.Ext(entry.Name()) == extension {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var kept int64
	for _, file := range files {
		if kept+file.Size() > maxSize || time.Since(file.ModTime()) > maxUnused {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		} else {
			kept += file.Size()
		}
	}
}
