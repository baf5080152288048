package archive

import (
	"context"
	"fmt"
	"io"
	"slices"
)

// glance lists both ends of a long history, and takes only what lies between them from the catalog.
func (f s3Folder) glance(ctx context.Context) (contents, error) {
	start, err := f.listPart(ctx, "", minCatalogued)
	if err != nil {
		return contents{}, err
	}
	oldest, _ := arrange(start.files)
	if !start.more {
		return contents{segments: oldest, folders: start.folders}, nil
	}
	segments, ok := f.after(ctx, oldest)
	if ok {
		return contents{segments: segments, byCatalog: true}, nil
	}
	return listContents(ctx, f)
}

// after returns the oldest segments with all that follow them, if the catalog can tell.
func (f s3Folder) after(ctx context.Context, oldest listing) (listing, bool) {
	if len(oldest) == 0 {
		return nil, false
	}
	c, ok := readCatalog(ctx, f)
	if !ok {
		return nil, false
	}
	// Segments after a base may have been merged into it since. Those before it never change.
	from, to := oldest.lastBase(), c.segments.lastBase()
	end, err := f.listPart(ctx, fmt.Sprintf("%016d", max(from, to)), 0)
	newest, _ := arrange(end.files)
	if err != nil || len(newest) == 0 {
		return nil, false
	}
	segments, _ := arrangeSegments(slices.Concat(
		slices.DeleteFunc(oldest, func(s segment) bool { return s.first > from }),
		slices.DeleteFunc(c.segments, func(s segment) bool { return s.first <= from || s.first >= to }),
		newest,
	))
	return segments, true
}

// renew uploads the catalog only when there is a new base, as glance lists the segments after the latest one anyway.
func (f s3Folder) renew(ctx context.Context, segments listing, moved bool) error {
	if !moved {
		return nil
	}
	return f.put(ctx, catalogFile, func(w io.Writer) error {
		_, err := w.Write(catalog{segments: segments}.encode())
		return err
	})
}
