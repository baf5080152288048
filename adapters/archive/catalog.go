package archive

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/tidelog/tidelog/events"
)

const (
	catalogFile  = "catalog"
	catalogMagic = "TLOG-CATALOG-1"
	// minCatalogued is the number of segments from which a catalog is quicker than a listing.
	minCatalogued  = 128
	maxCatalogSize = 64 << 20
)

// A catalog is a copy of a listing, which spares queries the listing of a long history. It is only a shortcut: each
// kind of folder verifies its bounds, a read that fails is repeated after a full listing, and the writer never relies
// on it. Each checkpoint begins a segment, so a year of 1,000 nodes has some 41,000.
type catalog struct {
	// stamp is that of a directory at the time of the listing.
	stamp    stamp
	segments listing
}

// A catalogued folder can keep a catalog.
type catalogued interface {
	// glance is a listing that may use the catalog.
	glance(ctx context.Context) (contents, error)
	// renew writes the catalog. moved says that there is a new base since it was last written.
	renew(ctx context.Context, segments listing, moved bool) error
}

// contents are a folder's segments and subfolders. Subfolders are not known if the segments came from the catalog.
type contents struct {
	segments  listing
	folders   []string
	byCatalog bool
}

func listContents(ctx context.Context, place folder) (contents, error) {
	files, folders, err := place.list(ctx)
	segments, _ := arrange(files)
	return contents{segments: segments, folders: folders}, err
}

func glance(ctx context.Context, place folder) (contents, error) {
	if quick, ok := place.(catalogued); ok {
		return quick.glance(ctx)
	}
	return listContents(ctx, place)
}

// renewCatalog is called after each change to the folder. If it fails, queries list the folder.
func (w *Writer) renewCatalog(ctx context.Context) {
	// Renewing writer.json calls this too, and must not wait for a slow upload.
	if !w.cataloguing.TryLock() {
		return
	}
	defer w.cataloguing.Unlock()
	place, ok := w.folder.(catalogued)
	segments := w.listing()
	if !ok || len(segments) < minCatalogued {
		return
	}
	base := segments.lastBase()
	if place.renew(ctx, segments, base != w.catalogued) == nil {
		w.catalogued = base
	}
}

// lastBase returns the first record of the last segment that begins with a base.
func (l listing) lastBase() events.Seq {
	at := len(l) - 1
	for !l[at].base {
		at--
	}
	return l[at].first
}

func (c catalog) encode() []byte {
	data := []byte(catalogMagic)
	for _, part := range c.stamp {
		data = binary.AppendUvarint(data, part)
	}
	data = binary.AppendUvarint(data, uint64(len(c.segments)))
	var first events.Seq
	for _, s := range c.segments {
		step := uint64(s.first-first) << 1
		if s.base {
			step |= 1
		}
		data, first = binary.AppendUvarint(binary.AppendUvarint(data, step), uint64(s.last-s.first)), s.first
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// decodeCatalog reports false for one that is damaged, or that no listing could give.
func decodeCatalog(data []byte) (c catalog, ok bool) {
	end := len(data) - crc32.Size
	if end < len(catalogMagic) || string(data[:len(catalogMagic)]) != catalogMagic ||
		binary.BigEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return c, false
	}
	data, ok = data[len(catalogMagic):end], true
	number := func() uint64 {
		n, size := binary.Uvarint(data)
		data, ok = data[max(0, size):], ok && size > 0
		return n
	}
	for i := range c.stamp {
		c.stamp[i] = number()
	}
	c.segments = make(listing, min(number(), uint64(len(data)/2)))
	var before segment
	for i := range c.segments {
		step := number()
		s := segment{first: before.first + events.Seq(step>>1), base: step&1 == 1}
		s.last = s.first + events.Seq(number())
		ok = ok && before.first < s.first && s.first <= s.last && before.last < s.last && s.last <= maxSeq
		c.segments[i], before = s, s
	}
	return c, ok && len(data) == 0 && len(c.segments) > 0 && c.segments[0].base
}

func readCatalog(ctx context.Context, place folder) (catalog, bool) {
	body, err := place.open(ctx, catalogFile, 0, maxCatalogSize)
	if err != nil {
		return catalog{}, false
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return catalog{}, false
	}
	return decodeCatalog(data)
}
