package archive

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"

	"github.com/tidelog/tidelog/events"
)

// File is an open .tlog file. It is an [events.Source].
type File struct {
	file   *os.File
	reader *reader
}

// OpenFile opens a .tlog file. One that is cut short is refused with an error that wraps [events.ErrDamaged].
func OpenFile(ctx context.Context, path string) (*File, error) {
	// Opening a named pipe would block, so the kind of file is checked first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file: save the .tlog to one first", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return openSized(ctx, file, info.Size())
}

// Excerpt returns an export that is open for reading, and leaves no file behind.
func Excerpt(ctx context.Context, options WriteOptions) (*File, error) {
	file, err := temporaryFile()
	if err != nil {
		return nil, err
	}
	err = errors.Join(os.Remove(file.Name()), Write(ctx, file, options))
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, seekErr); err != nil {
		file.Close()
		return nil, err
	}
	return openSized(ctx, file, size)
}

// temporaryFile is os.CreateTemp with advice in its error, for a container whose root is read-only.
func temporaryFile() (*os.File, error) {
	file, err := os.CreateTemp("", "tidelog-")
	if err != nil {
		return nil, fmt.Errorf("%w: set TMPDIR to a directory that can be written", err)
	}
	return file, nil
}

func openSized(ctx context.Context, file *os.File, size int64) (*File, error) {
	section := func(_ context.Context, offset, size int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(file, offset, size)), nil
	}
	reader, err := newReader(ctx, file.Name(), size, section)
	if err != nil {
		file.Close()
		return nil, err
	}
	return &File{file: file, reader: reader}, nil
}

// Bounds implements [events.Source].
func (f *File) Bounds(context.Context) (first, last events.Seq, err error) {
	first, last = f.reader.index.bounds()
	return first, last, nil
}

// Read implements [events.Source].
func (f *File) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return f.reader.read(ctx, from, to)
}

// Attachment returns what [WriteOptions] attached under name. It returns false if there is none,
// or if it is damaged, which [File.CheckAttachments] tells apart.
func (f *File) Attachment(name string) ([]byte, bool) {
	for _, each := range f.reader.index.Attachments {
		if string(each.Name) == name {
			data, err := f.load(each)
			return data, err == nil
		}
	}
	return nil, false
}

// CheckAttachments returns an error for the first attachment that is not as it was written.
func (f *File) CheckAttachments() error {
	for _, each := range f.reader.index.Attachments {
		if _, err := f.load(each); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) load(entry attachment) ([]byte, error) {
	data, err := f.reader.bytes(context.Background(), entry.Offset, entry.Size)
	if err == nil && crc32.Checksum(data, castagnoli) != entry.Checksum {
		return nil, f.reader.damaged(fmt.Sprintf("has an attachment, %.80q, that fails its checksum", entry.Name))
	}
	return data, err
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }
