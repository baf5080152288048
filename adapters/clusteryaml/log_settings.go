package clusteryaml

import (
	"errors"
	"path/filepath"
	"strings"
)

// LogSettings say where the history is kept. No decision reads them, so they are not part of the policy.
type LogSettings struct {
	Archive string `json:"archive,omitempty"`
	// Ephemeral accepts that the history ends with the head.
	Ephemeral bool `json:"ephemeral_log,omitempty"`
}

// The keys of [LogSettings].
const (
	ArchiveKey   = "archive"
	EphemeralKey = "ephemeral_log"
)

// Set stores the value of [ArchiveKey] or [EphemeralKey]. An error is the rest of a sentence that begins with the key.
func (s *LogSettings) Set(key, value string) (err error) {
	if key == EphemeralKey {
		s.Ephemeral, err = parseFlag(value)
		return err
	}
	value = expandHome(value, "")
	rest, inS3 := strings.CutPrefix(value, "s3://")
	bucket, _, _ := strings.Cut(rest, "/")
	if !filepath.IsAbs(value) && (!inS3 || bucket == "" || strings.ContainsAny(bucket, "@:? ")) {
		return errors.New("must be a directory's full path, or s3://BUCKET/PREFIX")
	}
	s.Archive = value
	return nil
}

func (l *loader) readLogSettings(s section) {
	l.config.Log.Ephemeral = s.flag(EphemeralKey, false)
	if !s.has(ArchiveKey) {
		return
	}
	if err := l.config.Log.Set(ArchiveKey, l.expandHome(s.text(ArchiveKey))); err != nil {
		s.refuse(ArchiveKey, "%v", err)
	}
}
