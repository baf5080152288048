package pods

import (
	"archive/tar"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/tidelog/tidelog/adapters/internal/setup"
)

// pack writes what rsync would send: a file under its target's name, or a directory's contents.
func pack(to io.Writer, transfer setup.Transfer) error {
	archive := tar.NewWriter(to)
	var err error
	if transfer.Directory {
		err = packDirectory(archive, transfer, "", rules(nil).with("", transfer.Exclude))
	} else {
		var info fs.FileInfo
		info, err = os.Stat(transfer.Source)
		if err == nil {
			err = packEntry(archive, transfer.Source, path.Base(transfer.Target), info)
		}
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

// packDirectory packs the contents of dir, which is "" or a path below the source that ends in a slash.
func packDirectory(archive *tar.Writer, transfer setup.Transfer, dir string, excluded rules) error {
	local := filepath.Join(transfer.Source, dir)
	excluded, err := excluded.withFiles(local, dir, transfer.IgnoreFiles)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(local)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := dir + entry.Name()
		if excluded.match(name, entry.IsDir()) {
			continue
		}
		info, err := entry.Info()
		if err == nil {
			err = packEntry(archive, filepath.Join(local, entry.Name()), name, info)
		}
		if err == nil && entry.IsDir() {
			err = packDirectory(archive, transfer, name+"/", excluded)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func packEntry(archive *tar.Writer, source, name string, info fs.FileInfo) error {
	header := &tar.Header{Name: "./" + name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case fs.ModeSymlink:
		target, err := os.Readlink(source)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
		return archive.WriteHeader(header)
	case 0:
		file, err := os.Open(source)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = io.CopyN(archive, file, info.Size())
		return err
	}
	// Sockets, pipes and devices mean nothing on another machine.
	return nil
}
