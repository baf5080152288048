//go:build system

package archive

import (
	"errors"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/s3test"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

func TestArchiveInMoto(t *testing.T) {
	testbed.Need(t, "moto_server")
	if !testbed.Isolate(t) {
		return
	}
	const endpoint = "http://127.0.0.1:5000"
	testbed.Start(t, exec.Command("moto_server", "-H", "127.0.0.1", "-p", "5000"))
	s3test.UseEndpoint(t, endpoint)
	put := func(path, body string) bool {
		request, err := http.NewRequest(http.MethodPut, endpoint+path, strings.NewReader(body))
		must(t, err)
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request")
		reply, err := http.DefaultClient.Do(request)
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	}
	testbed.Wait(t, "the bucket exists", func() bool { return put("/logs", "") })

	const location = "s3://logs/ray heads/"
	log, w := new(memory), newWriter(t, location, "prod.eu")
	must(t, w.Ship(t.Context(), log.grow(500)))
	early := openArchive(t, location, "")
	for range 5 {
		must(t, w.Ship(t.Context(), log.grow(6)))
	}
	must(t, w.Ship(t.Context(), log.checkpoint(2, nil).grow(10)))
	must(t, log.compare(early, 1, 500))
	log.expect(t, openArchive(t, location, "prod.eu"), 1)
	must(t, log.compare(openArchive(t, location+"prod=2eeu", ""), 400, 400))
	if files, _, err := w.folder.list(t.Context()); err != nil || len(files) != 2 {
		t.Errorf("the bucket holds %q, %v", files, err)
	}

	if !put("/logs/ray%20heads/prod=2eeu/"+segment{1, 530, true}.name(), "overwritten") {
		t.Fatal("the segment could not be overwritten")
	}
	for _, reader := range []*Archive{early, openArchive(t, location, "")} {
		if err := log.compare(reader, 400, 400); !errors.Is(err, events.ErrDamaged) {
			t.Errorf("a damaged object gave %v", err)
		}
	}
	if mended, err := w.Secure(t.Context(), log, 1, log.last()); err != nil || len(mended) != 1 {
		t.Errorf("securing mended %v, %v", mended, err)
	}
	log.expect(t, openArchive(t, location, ""), 1)

	if err := newWriter(t, "s3://absent/x", "c").Ship(t.Context(), log); err == nil || !strings.Contains(err.Error(), "NoSuchBucket") {
		t.Errorf("a missing bucket gave %v", err)
	}
}
