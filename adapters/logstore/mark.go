package logstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"github.com/tidelog/tidelog/adapters/files"
	"github.com/tidelog/tidelog/events"
)

// mark names the last record acknowledged. A hash chain cannot show that its own tail is gone; this can.
type mark struct {
	Seq  events.Seq
	Hash events.Hash
	// Closed says that the daemon stopped in good order, so the stream holds nothing later.
	Closed bool
}

// The file holds the mark twice, each with a checksum, within one disk sector. It is overwritten in
// place, which needs no free room.
var markSize = binary.Size(mark{}) + crc32.Size

func readMark(path string) (mark, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(data) == 0) {
		return mark{}, nil
	} else if err != nil {
		return mark{}, err
	}
	for ; len(data) >= markSize; data = data[markSize:] {
		var m mark
		if _, err := binary.Decode(data, binary.BigEndian, &m); err == nil && bytes.Equal(m.encode(), data[:markSize]) {
			return m, nil
		}
	}
	return mark{}, fmt.Errorf("%w: %s, which says where the log ends, fails its checksum", events.ErrDamaged, path)
}

func (m mark) encode() []byte {
	// Append fails only for types without a fixed size.
	data, _ := binary.Append(nil, binary.BigEndian, m)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func writeMark(path string, m mark) error {
	data := bytes.Repeat(m.encode(), 2)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return files.Write(path, data, 0o600)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}
