package archive

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/s3test"
	"github.com/tidelog/tidelog/events"
)

// Moto has neither of these faults.
func TestABucketInAnotherRegionBehindABadConnection(t *testing.T) {
	log := new(memory).grow(50)
	data, name := export(t, WriteOptions{Source: log}), segment{1, 50, true}.name()
	var cutOff atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/"):
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			w.WriteHeader(http.StatusMovedPermanently)
		case path.Base(r.URL.Path) != name:
			fmt.Fprintf(w, "<ListBucketResult><Contents><Key>%s</Key></Contents></ListBucketResult>", name)
		case cutOff.Load():
			w.Header().Set("Content-Length", fmt.Sprint(len(data)))
			_, _ = w.Write(data[headSize:500])
		default:
			http.ServeContent(w, r, name, time.Time{}, strings.NewReader(string(data)))
		}
	}))
	defer server.Close()
	s3test.UseEndpoint(t, server.URL)

	reader := openArchive(t, "s3://logs", "")
	log.expect(t, reader, 1)
	cutOff.Store(true)
	if err := log.compare(reader, 1, 50); err == nil || errors.Is(err, events.ErrDamaged) || errors.Is(err, errWrong) {
		t.Errorf("a dropped connection gave %v, and is not damage", err)
	}
}

func TestAStoreThatKnowsOneRegionAndNoChecksums(t *testing.T) {
	for _, each := range []struct{ own, cluster, environment string }{
		{"eu-west-1", "eu-west-1", ""}, {"us-east-1", "eu-west-1", ""}, {"us-east-1", "", ""}, {"auto", "eu-west-1", "auto"},
	} {
		var uploads atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !strings.Contains(r.Header.Get("Authorization"), "/"+each.own+"/"):
				w.WriteHeader(http.StatusBadRequest)
			case r.Header.Get("X-Amz-Checksum-Crc32")+r.Header.Get("X-Amz-Trailer") != "":
				w.WriteHeader(http.StatusNotImplemented)
			case r.Method == http.MethodPut:
				uploads.Add(1)
			default:
				fmt.Fprint(w, "<ListBucketResult/>")
			}
		}))
		t.Cleanup(server.Close)
		s3test.UseEndpoint(t, server.URL)
		t.Setenv("AWS_DEFAULT_REGION", "")
		t.Setenv("AWS_REGION", each.environment)
		w, err := NewWriter(t.Context(), Options{Location: "s3://logs", Region: each.cluster})
		must(t, err)
		err = errors.Join(w.Refresh(t.Context()), w.folder.put(t.Context(), "segment", func(to io.Writer) error {
			_, err := io.WriteString(to, "records")
			return err
		}))
		if err != nil || uploads.Load() != 1 {
			t.Errorf("%+v: %d uploads, and the error %v", each, uploads.Load(), err)
		}
	}
}
