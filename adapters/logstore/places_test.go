package logstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheStreamIsNotTrimmedAgainstAnArchiveThatHasLostAnyPart(t *testing.T) {
	for _, segment := range []string{"0000000000000001-0000000000000010", "0000000000000011-0000000000000020"} {
		shelf, log := t.TempDir(), &scribe{baseEvery: 10}
		s := open(t, Options{DataDir: t.TempDir(), Cluster: "c", Archive: shelf})
		log.append(t, s, 35)
		must(t, s.tend(t.Context()))
		path, aside := filepath.Join(shelf, "c", segment+".tlog"), filepath.Join(shelf, "aside")
		must(t, os.Rename(path, aside))
		log.append(t, s, 20)
		must(t, s.tend(t.Context()))
		wantError(t, s.Health(), "has lost records")
		log.expect(t, s.stream, 31)
		if _, shipped, _ := s.archive.Bounds(t.Context()); shipped != 55 {
			t.Errorf("the archive ends at @%d, so the new records have no second copy", shipped)
		}

		must(t, os.Rename(aside, path))
		must(t, errors.Join(s.tend(t.Context()), s.Health()))
		log.expect(t, s.stream, 51)
		log.expect(t, s, 1)
	}
}

func TestWhatTheStreamStillHasIsPutBackUnaided(t *testing.T) {
	dir, log := t.TempDir(), &scribe{}
	s := open(t, Options{DataDir: dir})
	log.append(t, s, 5)
	must(t, s.tend(t.Context()))
	remove(t, filepath.Join(dir, "archive"))
	must(t, errors.Join(s.tend(t.Context()), s.Health()))
	log.expect(t, openSource(t, filepath.Join(dir, "archive"), SourceOptions{}), 1)
}

func TestPruningIsLoggedAndIsNoLoss(t *testing.T) {
	var said transcript
	s := open(t, Options{DataDir: t.TempDir(), MaxLogSize: 50_000, Logger: said.logger()})
	log := &scribe{baseEvery: 10, padding: 2000}
	for range 3 {
		log.append(t, s, 35)
		must(t, errors.Join(s.tend(t.Context()), s.Examine(t.Context())))
	}
	if got := strings.Count(said.String(), "trimming the oldest history"); got != 3 {
		t.Errorf("%d of 3 were logged:\n%s", got, &said)
	}
}

func TestANATSURLIsRememberedUnlessItHoldsAPassword(t *testing.T) {
	first := Options{NATSURL: "tls://a:4222", NATSCreds: "/creds", NATSAssumeSync: true}
	_, last, err := first.completedBy(places{})
	must(t, err)
	if got, _, err := (Options{}).completedBy(last); err != nil || got.NATSURL != first.NATSURL || got.NATSCreds != "/creds" {
		t.Errorf("got %+v, %v", got, err)
	}
	first.NATSURL = "tls://user:hunter2@a:4222"
	_, last, err = first.completedBy(places{})
	if err != nil || strings.Contains(fmt.Sprint(last), "hunter2") {
		t.Errorf("%+v is remembered, %v", last, err)
	}
	_, _, err = Options{}.completedBy(last)
	wantError(t, err, "give --nats again")
}

func TestACrashedDaemonsArchiveIsTakenOverOnlyAfterTheTerm(t *testing.T) {
	shelf, log := t.TempDir(), &scribe{}
	s := open(t, Options{DataDir: t.TempDir(), Cluster: "c", Archive: shelf})
	log.append(t, s, 5)
	must(t, s.tend(t.Context()))
	var said transcript
	log.expect(t, open(t, Options{
		DataDir: t.TempDir(), Cluster: "c", Archive: crashImage(t, shelf), Logger: said.logger(), leaseTerm: time.Second,
	}), 1)
	if !said.has("waiting") {
		t.Errorf("it did not wait: %s", &said)
	}
}

func TestAMoveIsNotDoneUntilTheFormerArchiveHasBeenRead(t *testing.T) {
	for _, next := range []string{t.TempDir(), off} {
		dir, shelf, log := t.TempDir(), filepath.Join(t.TempDir(), "shelf"), &scribe{baseEvery: 10}
		s := open(t, Options{DataDir: dir, Cluster: "c", Archive: shelf})
		log.append(t, s, 35)
		must(t, errors.Join(s.Close(), os.Rename(shelf, shelf+".away")))
		for _, location := range []string{next, ""} {
			s = open(t, Options{DataDir: dir, Cluster: "c", Archive: location})
			log.append(t, s, 10)
			must(t, s.tend(t.Context()))
			wantError(t, s.Health(), "shelf/c has lost records @1 to")
			must(t, s.Close())
		}
		wantError(t, openSource(t, dir, SourceOptions{}).Check(t.Context()), "has lost records")

		s = open(t, Options{DataDir: dir, Cluster: "c"})
		must(t, errors.Join(os.Rename(shelf+".away", shelf), s.tend(t.Context()), s.Health(), s.Close()))
		remove(t, shelf)
		source := openSource(t, dir, SourceOptions{})
		log.expect(t, source, 1)
		must(t, source.Check(t.Context()))
	}
}

func TestALogWhosePlacesAreForgottenIsNotGuessedAt(t *testing.T) {
	for _, harm := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		options, log := Options{DataDir: t.TempDir(), Cluster: "c", Archive: t.TempDir()}, &scribe{baseEvery: 10}
		s := open(t, options)
		log.append(t, s, 25)
		must(t, errors.Join(s.Close(), harm(s.dir.placesFile())))
		_, err := Open(t.Context(), Options{DataDir: options.DataDir, Cluster: "c"})
		wantError(t, err, "--archive off")
		log.expect(t, open(t, options), 1)
	}
}

func TestAMistypedArchiveIsNoDirectory(t *testing.T) {
	for _, location := range []string{"gs://b/p", "s3:/b/p", "~/x"} {
		wantError(t, Options{DataDir: t.TempDir(), Archive: location}.Check(), "is no path")
	}
}

func TestADaemonWithoutNATSDoesNotStartBesideALeader(t *testing.T) {
	options := onNATS(t, startSingle(t, plainServer).ClientURL())
	options.Archive = t.TempDir()
	open(t, options)
	_, err := Open(t.Context(), Options{
		DataDir: t.TempDir(), Cluster: options.Cluster, Archive: options.Archive, leaseTerm: time.Minute,
	})
	wantError(t, err, "another daemon writes the archive")
}
