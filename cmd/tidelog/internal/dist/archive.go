package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"time"
)

// member is a file of an archive or a wheel. It has no owner or time, so that the same source gives the same bytes.
type member struct {
	name string
	mode fs.FileMode
	data []byte
}

const (
	plain      fs.FileMode = 0o644
	executable fs.FileMode = 0o755
)

// packedAt is the time of every member. Zip has no date before 1980, in any time zone.
var packedAt = time.Date(1980, time.February, 1, 0, 0, 0, 0, time.UTC)

// writeArchive packs the binary with the manual and the examples.
func (p program) writeArchive(folder string) error {
	notices, err := p.notices()
	if err != nil {
		return err
	}
	members := []member{{"tidelog", executable, p.binary}, {noticesName, plain, notices}}
	for _, name := range []string{"LICENSE", "README.md", "docs", "examples"} {
		found, err := readTree(name)
		if err != nil {
			return err
		}
		members = append(members, found...)
	}

	top := fmt.Sprintf("tidelog_%s_%s_%s", p.version, p.system, p.processor)
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, m := range members {
		err := archive.WriteHeader(&tar.Header{
			Name: path.Join(top, m.name), Mode: int64(m.mode), Size: int64(len(m.data)), ModTime: packedAt,
		})
		if err == nil {
			_, err = archive.Write(m.data)
		}
		if err != nil {
			return err
		}
	}
	err = errors.Join(archive.Close(), compressor.Close())
	if err != nil {
		return err
	}
	return write(folder, top+".tar.gz", packed.Bytes())
}

// readTree returns a file, or all files under a folder. It follows links, as their targets may not be packed.
func readTree(name string) ([]member, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		mode := plain
		if info.Mode()&0o100 != 0 {
			mode = executable
		}
		data, err := os.ReadFile(name)
		return []member{{name, mode, data}}, err
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return nil, err
	}
	var members []member
	for _, entry := range entries {
		found, err := readTree(path.Join(name, entry.Name()))
		if err != nil {
			return nil, err
		}
		members = append(members, found...)
	}
	return members, nil
}
