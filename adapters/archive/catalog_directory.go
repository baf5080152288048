package archive

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A stamp is a directory's inode, modification time and change time. Adding, renaming or removing a file changes it,
// and so does copying the directory or setting its time. So a catalog with the directory's current stamp is up to date.
type stamp [3]uint64

func (d directory) stamp() (stamp, error) {
	var info unix.Stat_t
	err := unix.Stat(string(d), &info)
	return stamp{info.Ino, uint64(info.Mtim.Nano()), uint64(info.Ctim.Nano())}, err
}

func (s stamp) modified() time.Time { return time.Unix(0, int64(s[1])) }

// current returns the catalog's segments, if nothing has changed since it was written.
func (d directory) current(ctx context.Context) (listing, bool) {
	c, ok := readCatalog(ctx, d)
	now, err := d.stamp()
	return c.segments, ok && err == nil && now == c.stamp
}

func (d directory) glance(ctx context.Context) (contents, error) {
	if segments, ok := d.current(ctx); ok {
		return contents{segments: segments, byCatalog: true}, nil
	}
	return listContents(ctx, d)
}

var errNoStamps = errors.New("the file system does not keep a directory's time")

// renew lists the directory itself, after taking its stamp. It writes in place, as a rename would change that.
func (d directory) renew(ctx context.Context, _ listing, _ bool) error {
	if _, ok := d.current(ctx); ok {
		return nil
	}
	before, err := d.backdate()
	if err != nil {
		return err
	}
	if err := d.remove(ctx, catalogFile); err != nil {
		return err
	}
	file, err := os.OpenFile(d.path(catalogFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// On some mounted buckets a new file does not change the directory's time. A stale catalog could not be detected
	// there, so it is left empty.
	after, err := d.stamp()
	if err != nil || !after.modified().After(before.modified()) {
		return errors.Join(err, errNoStamps)
	}
	var c catalog
	c.stamp, err = d.backdate()
	if err != nil {
		return err
	}
	listed, err := listContents(ctx, d)
	if err != nil {
		return err
	}
	c.segments = listed.segments
	_, err = file.Write(c.encode())
	return err
}

// backdate sets the directory's time back, so that even a change within the same tick of its clock changes the stamp.
func (d directory) backdate() (stamp, error) {
	const coarsestTick = 2 * time.Second
	before, err := d.stamp()
	if err != nil {
		return before, err
	}
	if err := os.Chtimes(string(d), time.Time{}, before.modified().Add(-coarsestTick)); err != nil {
		return before, err
	}
	after, err := d.stamp()
	if err == nil && !after.modified().Before(before.modified()) {
		err = errNoStamps
	}
	return after, err
}
