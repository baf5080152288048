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
	"time"

	"github.com/fxamacker/cbor/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Cache is an open cache file, or none.
type Cache struct {
	path string
	db   *bbolt.DB
	// file is the one that db has locked. A panic while opening leaves only this to close.
	file *os.File
}

// Open opens the named cache in dir. With no dir, or while another query has the file, it holds nothing.
func Open(dir, name string) *Cache {
	c := &Cache{path: filepath.Join(dir, name+".db")}
	if dir == "" || os.MkdirAll(dir, 0o700) != nil {
		return c
	}
	if err := c.open(); err != nil && !errors.Is(err, bolterrors.ErrTimeout) {
		c.startOver()
	}
	return c
}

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
	c.db = nil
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

// Get decodes a value into result, and reports whether it was there and whole.
func (c *Cache) Get(shelf string, key uint64, result any) (found bool) {
	if c.db == nil {
		return false
	}
	err := guarded(func() error {
		return c.db.View(func(tx *bbolt.Tx) error {
			if bucket := tx.Bucket([]byte(shelf)); bucket != nil {
				// bbolt does not notice a flipped bit, so each value carries a checksum.
				value := bucket.Get(binary.BigEndian.AppendUint64(nil, key))
				found = len(value) > crc32.Size &&
					binary.BigEndian.Uint32(value) == checksum(shelf, value[crc32.Size:]) &&
					cbor.Unmarshal(value[crc32.Size:], result) == nil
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

// Put stores a value, if it can.
func (c *Cache) Put(shelf string, key uint64, value any) {
	if c.db == nil {
		return
	}
	data, err := cbor.Marshal(value)
	if err != nil {
		return
	}
	err = guarded(func() error {
		return c.db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists([]byte(shelf))
			if err != nil {
				return err
			}
			value := append(binary.BigEndian.AppendUint32(nil, checksum(shelf, data)), data...)
			return bucket.Put(binary.BigEndian.AppendUint64(nil, key), value)
		})
	})
	if err != nil {
		c.startOver()
	}
}

func checksum(shelf string, data []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(shelf)), crc32.IEEETable, data)
}

// Close releases the file.
func (c *Cache) Close() {
	if c.db != nil {
		_ = guarded(c.db.Close)
	}
}
