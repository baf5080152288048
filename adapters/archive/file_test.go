package archive

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/tidelog/tidelog/events"
)

func openBytes(data []byte) (*File, error) {
	reader, err := newReader(context.Background(), "file", int64(len(data)), func(_ context.Context, offset, size int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(data), offset, size)), nil
	})
	return &File{reader: reader}, err
}

func TestAnExportStartsAtTheBaseOfItsRange(t *testing.T) {
	log := new(memory).grow(10).checkpoint(3, nil).grow(2000)
	path := filepath.Join(t.TempDir(), "incident.tlog")
	attachments := map[string][]byte{"output/7": []byte("pip: not found"), "\xff": {}}
	must(t, os.WriteFile(path, export(t, WriteOptions{Source: log, From: 500, Attachments: attachments}), 0o600))

	file, err := OpenFile(t.Context(), path)
	must(t, err)
	defer file.Close()
	log.expect(t, file, 11)
	for seq := events.Seq(11); seq <= log.last(); seq++ {
		must(t, log.compare(file, seq, seq))
	}
	for name, want := range attachments {
		if got, ok := file.Attachment(name); !ok || !bytes.Equal(got, want) {
			t.Errorf("attachment %q is %q, %v", name, got, ok)
		}
	}
	if _, ok := file.Attachment("other"); ok {
		t.Error("found an attachment that was never written")
	}
	// The first part of this file's checkpoint names base 1, which the file does not hold.
	again, err := openBytes(export(t, WriteOptions{Source: file}))
	must(t, err)
	log.expect(t, again, 11)
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := export(t, WriteOptions{Source: new(memory).grow(8)})
	for size := range data {
		if _, err := openBytes(data[:size]); !errors.Is(err, events.ErrDamaged) {
			t.Fatalf("the first %d of %d bytes gave %v", size, len(data), err)
		}
	}
}

func TestEveryFlippedBitIsFound(t *testing.T) {
	log := new(memory).grow(4)
	data := export(t, WriteOptions{Source: log, Attachments: map[string][]byte{"a": []byte("output")}})
	for bit := range 8 * len(data) {
		damaged := slices.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		file, err := openBytes(damaged)
		if err == nil {
			err = errors.Join(log.compare(file, 1, log.last()), file.CheckAttachments())
		}
		if !errors.Is(err, events.ErrDamaged) && !errors.Is(err, events.ErrNewerFormat) {
			t.Fatalf("bit %d of byte %d gave %v", bit%8, bit/8, err)
		}
	}
}

func TestOnlyARepairedHoleIsExported(t *testing.T) {
	log := new(memory).grow(10).checkpoint(1, nil)
	log.records[7], log.records[8], log.records[9] = nil, nil, nil
	if err := Write(t.Context(), io.Discard, WriteOptions{Source: log}); !errors.Is(err, events.ErrDamaged) {
		t.Fatalf("an unexplained hole gave %v", err)
	}
	log.add(&events.Repaired{From: 8, To: 10})
	file, err := openBytes(export(t, WriteOptions{Source: log}))
	must(t, err)
	must(t, log.compare(file, 11, 12))
	var hole *events.MissingError
	if err := log.compare(file, 1, 12); !errors.As(err, &hole) || hole.From != 8 || hole.To != 10 {
		t.Errorf("reading across the hole gave %v", err)
	}
}

func TestABrokenLinkIsNotExported(t *testing.T) {
	log := new(memory).grow(5)
	log.records[2] = new(memory).checkpoint(2, nil).grow(1).records[2]
	if err := Write(t.Context(), io.Discard, WriteOptions{Source: log}); !errors.Is(err, events.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

// withIndex gives any index a valid trailer, as a hostile writer would.
func withIndex(body, encoded []byte) []byte {
	data := slices.Concat([]byte(magic), []byte{version}, body, encoded)
	data = binary.BigEndian.AppendUint32(data, uint32(len(encoded)))
	data = binary.BigEndian.AppendUint32(data, crc32.Checksum(encoded, castagnoli))
	return append(data, endMagic...)
}

func TestImpossibleFilesAreRefusedByName(t *testing.T) {
	crafted := func(x index) []byte {
		encoded, err := cbor.Marshal(x)
		must(t, err)
		return withIndex(make([]byte, 100), encoded)
	}
	whole := block{First: 1, Last: 1, Offset: headSize, Size: 100}
	newer := crafted(index{Blocks: []block{whole}})
	newer[len(magic)] = version + 1
	for name, each := range map[string]struct {
		data []byte
		want string
	}{
		"text":                {[]byte(strings.Repeat("cluster_name: x\n", 9)), "not a .tlog file"},
		"newer layout":        {newer, "upgrade"},
		"no records":          {crafted(index{}), "lists no records"},
		"more than fit":       {crafted(index{Blocks: []block{{First: 1, Last: 1 << 60, Offset: headSize, Size: 100}}}), "impossible"},
		"beyond the file":     {crafted(index{Blocks: []block{{First: 1, Last: 1, Offset: headSize, Size: 1 << 62}}}), "impossible"},
		"out of order":        {crafted(index{Blocks: []block{whole, whole}}), "impossible"},
		"a huge attachment":   {crafted(index{Blocks: []block{whole}, Attachments: []attachment{{Offset: 108, Size: 1 << 40}}}), "16 MiB"},
		"a huge list claimed": {withIndex(nil, []byte{0xa1, 1, 0x9a, 0x7f, 0xff, 0xff, 0xff}), "unusable index"},
	} {
		if _, err := openBytes(each.data); err == nil || !strings.Contains(err.Error(), each.want) {
			t.Errorf("%s: got %v, want %q", name, err, each.want)
		}
	}
}

// readAnyhow uses a file in every way. Whatever it holds, that must end, and give only the records asked for.
func readAnyhow(t *testing.T, data []byte) {
	file, err := openBytes(data)
	if err != nil {
		return
	}
	_ = file.CheckAttachments()
	first, last, _ := file.Bounds(t.Context())
	for next := first; next <= last; {
		for record, err := range file.Read(t.Context(), next, last) {
			var hole *events.MissingError
			if errors.As(err, &hole) && hole.From == next && hole.To >= next {
				next = hole.To + 1
				break
			} else if errors.Is(err, events.ErrNewerFormat) {
				return
			}
			must(t, err)
			if header, err := record.Header(); err != nil || header.Seq != next {
				t.Fatalf("asked for @%d and got @%d, %v", next, header.Seq, err)
			}
			_, _ = record.Open()
			next++
		}
	}
}

func FuzzFile(f *testing.F) {
	data := export(f, WriteOptions{Source: new(memory).grow(2).checkpoint(2, nil), Attachments: map[string][]byte{"a": {1}}})
	end := len(data) - int(trailerSize)
	start := end - int(binary.BigEndian.Uint32(data[end:]))
	f.Add(data[headSize:start], data[start:end])
	f.Add(data, []byte{})
	f.Fuzz(func(t *testing.T, body, encodedIndex []byte) {
		readAnyhow(t, body)
		// Mutations seldom get past the index's checksum unless it is made to fit.
		readAnyhow(t, withIndex(body, encodedIndex))
	})
}
