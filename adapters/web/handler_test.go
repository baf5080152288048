package web

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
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
		"another site":     {get(open, "/api/audit", func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") }), 403},
		"a write":          {get(open, "/api/picture", func(r *http.Request) { r.Method = http.MethodPost }), 405},
		"no time":          {get(open, "/api/why?node=1"), 400},
		"no such node":     {get(open, "/api/why?node=99&at=0"), 404},
		"no token":         {get(locked, "/api/picture", remote), 401},
		"wrong token":      {get(locked, "/?token=secret", remote), 401},
		"token":            {entry, 303},
		"cookie":           {get(locked, "/api/picture", remote, cookie), 200},
		"token, but where": {get(locked, "/?token=se%3Bcret", host("other.test")), 403},
	} {
		if c.got.Code != c.want || !strings.HasPrefix(c.got.Header().Get("Content-Security-Policy"), "default-src 'none'; script-src 'sha256-") {
			t.Errorf("%s: got %d %v, want %d and a policy", name, c.got.Code, c.got.Header(), c.want)
		}
	}
}

func TestFollowingGivesTheSamePictureAsReadingAtOnce(t *testing.T) {
	log := &growing{Log: simulateFile(stuckNodes)}
	options := optionsFor(log)
	options.Live = true
	handler := must(NewHandler(t.Context(), options, Access{}))
	var followed string
	for _, last := range []int{0, 1, 40, 41, len(log.Records)} {
		log.last.Store(uint64(last))
		if followed = get(handler, "/api/picture").Body.String(); !strings.Contains(followed, fmt.Sprintf(`"seq":%d,`, last)) {
			t.Fatalf("at @%d: %.200s", last, followed)
		}
	}
	if get(must(NewHandler(t.Context(), options, Access{})), "/api/picture").Body.String() != followed {
		t.Error("the pictures differ")
	}
	if got := get(handler, fmt.Sprint("/api/picture?after=", len(log.Records))).Body.String(); got != "null" {
		t.Errorf("an unchanged picture was sent again: %.100s", got)
	}
}

func TestARangeBoundsThePictureAndItsDetail(t *testing.T) {
	options := optionsFor(simulateFile(stuckNodes))
	options.Live, options.Range = true, projections.Range{Since: must(projections.ParseWhen("02:30")), Until: must(projections.ParseWhen("02:40"))}
	handler := must(NewHandler(t.Context(), options, Access{}))
	for _, target := range []string{"/api/picture", "/api/detail?since=0&until=9999999999999"} {
		var p picture
		if err := json.Unmarshal(get(handler, target).Body.Bytes(), &p); err != nil {
			t.Fatal(err)
		}
		if length := time.Duration(p.End-p.Start) * time.Millisecond; p.Live || len(p.Lanes) != 2 || length.Round(time.Minute) != 10*time.Minute {
			t.Errorf("%s: live %v, %d lanes, %s long", target, p.Live, len(p.Lanes), length)
		}
	}
}

func TestAReportSaysWhatWhySaysAndHoldsNoOutput(t *testing.T) {
	options := optionsFor(simulateFile(stuckNodes))
	var html bytes.Buffer
	if err := WriteReport(t.Context(), &html, options); err != nil {
		t.Fatal(err)
	}
	encoded := regexp.MustCompile(`octet-stream">([^<]*)`).FindStringSubmatch(html.String())[1]
	data := must(io.ReadAll(must(gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))))))
	var r report
	if err := json.Unmarshal(data, &r); err != nil || bytes.Contains(data, []byte("hunter2")) || len(r.Whys) != 31 {
		t.Fatalf("%v, %d nodes explained, or the output is there", err, len(r.Whys))
	}
	handler := must(NewHandler(t.Context(), options, Access{}))
	for id, whys := range r.Whys {
		for _, carried := range []why{whys[0], whys[len(whys)/2], whys[len(whys)-1]} {
			if asked := get(handler, fmt.Sprintf("/api/why?node=%d&at=%d", id, carried.At)).Body.Bytes(); !bytes.Equal(asked, must(json.Marshal(carried))) {
				t.Errorf("the report has %+v, but the server says %s", carried, asked)
			}
		}
	}
}

func TestThePageCanZoomIntoATimeWithNoRecords(t *testing.T) {
	scenario := `{"start": "1772416800", "node_types": {"w": {"resources": {"CPU": 1}}},
		"story": [{"at": "1m", "fault": {"kind": "daemon_crashes", "for": "10m"}}, {"at": "12m"}]}`
	log := must(sim.Run(t.Context(), must(sim.Parse("gap", []byte(scenario))), sim.Options{})).Log
	handler := must(NewHandler(t.Context(), optionsFor(log), Access{}))
	if answer := get(handler, "/api/detail?since=1772417000000&until=1772417100000"); answer.Code != http.StatusOK {
		t.Error(answer.Code, answer.Body)
	}
}
