// Package cache keeps values in a bbolt file that may be missing, locked or damaged at any time.
// None of that is an error: the cache then just has nothing.
package cache

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const extension = ".db"

// Cache is an open cache file, or none.
type Cache struct {
	path, layout string
	db           *bbolt.DB
	// file is the one that db has locked. A panic while opening leaves only this to close.
	file *os.File
	// unwritten buffers the latest values, as a transaction for each would take longer than computing them.
	unwritten     map[place][]byte
	unwrittenSize int
	// inherited says that an earlier query may have left values, and grown that this one has added some.
	inherited, grown bool
}

type place struct {
	shelf string
	key   uint64
}

// Open opens the named cache in dir. With no dir, or while another query has the file, it holds nothing.
// Values are stored without their types, so layout must change when those do. A file with another is emptied.
func Open(dir, name, layout string) *Cache {
	c := &Cache{path: filepath.Join(dir, name+extension), layout: layout, unwritten: map[place][]byte{}}
	if dir == "" || os.MkdirAll(dir, 0o700) != nil {
		return c
	}
	if err := c.open(); err != nil && !errors.Is(err, bolterrors.ErrTimeout) {
		c.startOver()
	}
	if c.db != nil && c.checkLayout() != nil {
		c.startOver()
	}
	_ = os.Chtimes(c.path, time.Time{}, time.Now())
	return c
}

func (c *Cache) checkLayout() error {
	return guarded(func() error {
		return c.db.View(func(tx *bbolt.Tx) error {
			return tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
				if !strings.HasPrefix(string(name), c.layout+"/") {
					return errors.New("the cache has another layout")
				}
				c.inherited = true
				return nil
			})
		})
	})
}

func (c *Cache) bucket(shelf string) []byte { return []byte(c.layout + "/" + shelf) }

func (c *Cache) open() error {
	return guarded(func() (err error) {
		c.db, err = bbolt.Open(c.path, 0o600, &bbolt.Options{
			Timeout: 100 * time.Millisecond, NoSync: true, NoGrowSync: true,
			OpenFile: func(path string, flag int, mode os.FileMode) (file *os.File, err error) {
				c.file, err = os.OpenFile(path, flag, mode)
				return c.file, err
			},
		})
		return err
	})
}

// startOver replaces a damaged file. Its database is not closed, as a panic may have left it locked.
func (c *Cache) startOver() {
	if c.file != nil {
		_ = c.file.Close()
	}
	c.db, c.inherited = nil, false
	if os.Remove(c.path) != nil || c.open() != nil {
		c.db = nil
	}
}

// guarded turns into errors the panics and memory faults with which bbolt meets a damaged file.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the cache is damaged: %v", cause)
		}
	}()
	return use()
}

// Forget drops all values, if any of them is from an earlier query.
func (c *Cache) Forget() {
	if !c.inherited {
		return
	}
	clear(c.unwritten)
	_ = guarded(c.db.Close)
	c.startOver()
}

// Get decodes a value into a zero result, and reports whether it was there and whole.
// The result's type may be that of the value's first field, which is then all that is read.
func (c *Cache) Get(shelf string, key uint64, result any) (found bool) {
	if c.db == nil {
		return false
	}
	err := guarded(func() error {
		return c.db.View(func(tx *bbolt.Tx) error {
			value, bucket := c.unwritten[place{shelf, key}], tx.Bucket(c.bucket(shelf))
			if value == nil && bucket != nil {
				value = bucket.Get(binary.BigEndian.AppendUint64(nil, key))
			}
			// bbolt does not notice a flipped bit, so each value carries a checksum.
			found = len(value) > crc32.Size && binary.BigEndian.Uint32(value) == checksum(shelf, value[crc32.Size:])
			if found {
				decode(value[crc32.Size:], result)
			}
			return nil
		})
	})
	if err != nil {
		c.startOver()
		return false
	}
	return found
}

// Put stores a value, if it can. The value may hold no interface, function or channel.
func (c *Cache) Put(shelf string, key uint64, value any) {
	const batchSize = 256 << 10
	if c.db == nil {
		return
	}
	data := encode(make([]byte, crc32.Size), value)
	binary.BigEndian.PutUint32(data, checksum(shelf, data[crc32.Size:]))
	c.unwritten[place{shelf, key}], c.grown = data, true
	c.unwrittenSize += len(data)
	if c.unwrittenSize >= batchSize {
		c.write()
	}
}

func (c *Cache) write() {
	err := guarded(func() error {
		return c.db.Update(func(tx *bbolt.Tx) error {
			for at, value := range c.unwritten {
				bucket, err := tx.CreateBucketIfNotExists(c.bucket(at.shelf))
				if err != nil {
					return err
				}
				if err := bucket.Put(binary.BigEndian.AppendUint64(nil, at.key), value); err != nil {
					return err
				}
			}
			return nil
		})
	})
	clear(c.unwritten)
	c.unwrittenSize = 0
	if err != nil {
		c.startOver()
	}
}

func checksum(shelf string, data []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(shelf)), crc32.IEEETable, data)
}

// Close releases the file, and keeps the directory within its bounds.
func (c *Cache) Close() {
	if c.db != nil && len(c.unwritten) > 0 {
		c.write()
	}
	if c.db != nil {
		_ = guarded(c.db.Close)
	}
	if c.grown {
		evict(filepath.Dir(c.path))
	}
}
