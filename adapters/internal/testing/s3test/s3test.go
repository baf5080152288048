// Package s3test serves a directory as a bucket, as far as an archive needs one, and counts the requests.
package s3test

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// Bucket is a running stand-in. It answers to any bucket's name.
type Bucket struct {
	// Requests counts all of them, and Listed the names that listings have given.
	Requests, Listed atomic.Int64

	dir string
}

// Serve starts a bucket, and points the test's AWS settings at it.
func Serve(t *testing.T, dir string) *Bucket {
	b := &Bucket{dir: dir}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	UseEndpoint(t, server.URL)
	return b
}

// UseEndpoint gives a test AWS settings that lead only to one server.
func UseEndpoint(t *testing.T, endpoint string) {
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": endpoint, "AWS_ENDPOINT_URL_S3": endpoint, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION": "us-east-1", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_MAX_ATTEMPTS": "1",
	} {
		t.Setenv(name, value)
	}
}

func (b *Bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.Requests.Add(1)
	_, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	var err error
	switch path := filepath.Join(b.dir, key); {
	case key == "":
		err = b.list(w, r)
	case r.Method == http.MethodPut:
		data, readErr := io.ReadAll(r.Body)
		err = errors.Join(readErr, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
	case r.Method == http.MethodDelete:
		err = os.RemoveAll(path)
	default:
		http.ServeFile(w, r, path)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

type page struct {
	XMLName               xml.Name `xml:"ListBucketResult"`
	Contents              []object
	CommonPrefixes        []folder
	IsTruncated           bool
	NextContinuationToken string `xml:",omitempty"`
}

type (
	object struct{ Key string }
	folder struct{ Prefix string }
)

// list takes the prefix for a folder, and the delimiter for a slash.
func (b *Bucket) list(w io.Writer, r *http.Request) error {
	const pageSize = 1000
	query := r.URL.Query()
	prefix, after := query.Get("prefix"), cmp.Or(query.Get("continuation-token"), query.Get("start-after"))
	limit, _ := strconv.Atoi(query.Get("max-keys"))
	entries, _ := os.ReadDir(filepath.Join(b.dir, prefix))
	var reply page
	count := 0
	for _, entry := range entries {
		key := prefix + entry.Name()
		if key <= after {
			continue
		}
		if count == cmp.Or(limit, pageSize) {
			reply.IsTruncated, reply.NextContinuationToken = true, after
			break
		}
		if entry.IsDir() {
			reply.CommonPrefixes = append(reply.CommonPrefixes, folder{key + "/"})
		} else {
			reply.Contents = append(reply.Contents, object{key})
		}
		count, after = count+1, key
	}
	b.Listed.Add(int64(count))
	return xml.NewEncoder(w).Encode(reply)
}
