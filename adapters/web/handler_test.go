package web

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/projections"
)

func get(handler http.Handler, target string, edits ...func(*http.Request)) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Host, request.RemoteAddr = "127.0.0.1:8465", "127.0.0.1:50000"
	for _, edit := range edits {
		edit(request)
	}
	handler.ServeHTTP(response, request)
	return response
}

func TestAccess(t *testing.T) {
	options := optionsFor(simulate(markupStory))
	open := must(NewHandler(t.Context(), options, Access{}))
	locked := must(NewHandler(t.Context(), options, Access{Token: "se;cret", Hosts: []string{"head.test"}}))
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	remote := func(r *http.Request) { r.Host, r.RemoteAddr = "head.test:8465", "192.0.2.1:1" }
	entry := get(locked, "/?token=se%3Bcret", remote)
	cookie := func(r *http.Request) { r.AddCookie(must(http.ParseSetCookie(entry.Header().Get("Set-Cookie")))) }
	for name, c := range map[string]struct {
		got  *httptest.ResponseRecorder
		want int
	}{
		"loopback":         {get(open, "/"), 200},
		"localhost":        {get(open, "/", host("localhost:9000")), 200},
		"IPv6":             {get(open, "/", host("[::1]:8465")), 200},
		"another name":     {get(open, "/", host("localhost.other.test")), 403},
		"another peer":     {get(open, "/", remote, host("localhost")), 403},
		"another site":     {get(open, "/api/overview", func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") }), 403},
		"a write":          {get(open, "/api/overview", func(r *http.Request) { r.Method = http.MethodPost }), 405},
		"no time":          {get(open, "/api/why?node=1"), 400},
		"no such node":     {get(open, "/api/why?node=99&at=0"), 404},
		"another server":   {get(open, "/api/waiting?at=0&server=earlier"), 409},
		"no token":         {get(locked, "/api/overview", remote), 401},
		"wrong token":      {get(locked, "/?token=secret", remote), 401},
		"token":            {entry, 303},
		"cookie":           {get(locked, "/api/overview", remote, cookie), 200},
		"token, but where": {get(locked, "/?token=se%3Bcret", host("other.test")), 403},
	} {
		if c.got.Code != c.want || !strings.HasPrefix(c.got.Header().Get("Content-Security-Policy"), "default-src 'none'; script-src 'sha256-") {
			t.Errorf("%s: got %d %v, want %d and a policy", name, c.got.Code, c.got.Header(), c.want)
		}
	}
}

func decoded[T any](t *testing.T, answer *httptest.ResponseRecorder) (value T) {
	t.Helper()
	if err := json.Unmarshal(answer.Body.Bytes(), &value); err != nil {
		t.Fatal(err, answer.Body)
	}
	return value
}

func TestARangeBoundsThePictureAndAnUnchangedOneIsNotSentAgain(t *testing.T) {
	log := &growing{Log: simulateFile(stuckNodes)}
	log.last.Store(uint64(len(log.Records)))
	options := optionsFor(log)
	options.Range = projections.Range{Since: must(projections.ParseWhen("2026-03-02 02:30")), Until: must(projections.ParseWhen("2026-03-02 02:40"))}
	handler := must(NewHandler(t.Context(), options, Access{}))
	type answer struct{ Overview *projections.Overview }
	overview := decoded[answer](t, get(handler, "/api/overview")).Overview
	detail := decoded[projections.Picture](t, get(handler, "/api/detail?from=0&to=9999999999999"))
	for _, p := range []projections.Picture{*overview.Picture, detail} {
		if minutes := (p.End - p.Start + 30_000) / 60_000; overview.Live || len(p.Lanes) != 2 || minutes != 10 {
			t.Errorf("live %v, %d lanes, %d minutes", overview.Live, len(p.Lanes), minutes)
		}
	}
	if again := decoded[answer](t, get(handler, "/api/overview?version="+url.QueryEscape(overview.Version))); again.Overview != nil {
		t.Error("an unchanged overview was sent again")
	}
}

func TestNeitherFormHoldsAnUpdatersOutput(t *testing.T) {
	options := optionsFor(simulateFile(stuckNodes))
	var html bytes.Buffer
	if err := WriteReport(t.Context(), &html, options); err != nil {
		t.Fatal(err)
	}
	encoded := regexp.MustCompile(`octet-stream">([^<]*)`).FindStringSubmatch(html.String())[1]
	report := string(must(io.ReadAll(must(gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))))))
	if output := must(options.History.Why(t.Context(), "node-11", projections.When{})).Output; len(output) == 0 {
		t.Fatal("the command line has no output of this node either")
	}
	served := get(must(NewHandler(t.Context(), options, Access{})), "/api/why?node=11&at=9999999999").Body.String()
	for _, data := range []string{report, served} {
		if strings.Contains(data, "hunter2") || !strings.Contains(data, "worker_setup_commands[0]") {
			t.Errorf("got %.300s", data)
		}
	}
}

func TestThePageCanZoomIntoATimeWithNoRecords(t *testing.T) {
	handler := must(NewHandler(t.Context(), optionsFor(simulateFile("testdata/daemon-down.yaml")), Access{}))
	part := decoded[projections.Picture](t, get(handler, "/api/detail?from=600000&to=700000"))
	if len(part.Lanes) != 3 || len(part.Blinds) == 0 || part.Blinds[0].From > 600_000 || part.Blinds[0].To < 700_000 {
		t.Errorf("%d lanes, and not known: %v", len(part.Lanes), part.Blinds)
	}
}
