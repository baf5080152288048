package web

import (
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

var (
	errBadQuestion = errors.New("bad question")
	errOtherServer = errors.New("this tab was opened on an earlier `tidelog ui`: load it again")
)

type server struct {
	opening
	page *projections.Page
	// turns limits how many questions are answered at once, since each holds a whole state in memory.
	turns chan struct{}
}

// NewHandler reads the history so far, and returns the handler of its page. Nothing that it serves changes anything.
func NewHandler(ctx context.Context, options Options, access Access) (http.Handler, error) {
	opened, err := options.History.OpenPage(ctx, options.Range, options.pageBudget())
	if err != nil {
		return nil, err
	}
	s := &server{opening{Server: rand.Text(), SourceFlags: options.SourceFlags}, opened, make(chan struct{}, 4)}
	html, policy := page(nil)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, html)
	})
	routes.Handle("GET /api/overview", s.answer(s.overview))
	routes.Handle("GET /api/detail", s.answer(s.detail))
	routes.Handle("GET /api/why", s.answer(s.why))
	routes.Handle("GET /api/waiting", s.answer(s.waiting))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy+"; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		if access.admit(w, r) {
			routes.ServeHTTP(w, r)
		}
	}), nil
}

type question func(context.Context, url.Values) (any, error)

// answer serves what a question gives as JSON, or its error as text.
func (s *server) answer(ask question) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := s.inTurn(r.Context(), ask, r.URL.Query())
		w.Header().Set("Content-Type", "application/json")
		switch {
		case errors.Is(err, errBadQuestion):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, errOtherServer):
			http.Error(w, err.Error(), http.StatusConflict)
		case errors.Is(err, projections.ErrNoSuchNode):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"):
			w.Header().Set("Content-Encoding", "gzip")
			packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
			_, _ = packer.Write(body)
			_ = packer.Close()
		default:
			_, _ = w.Write(body)
		}
	}
}

func (s *server) inTurn(ctx context.Context, ask question, query url.Values) ([]byte, error) {
	if asked := query.Get("server"); asked != "" && asked != s.Server {
		return nil, errOtherServer
	}
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	answer, err := ask(ctx, query)
	if err != nil {
		return nil, err
	}
	return json.Marshal(answer)
}

// overview answers with a null overview if nothing has changed since the version that the page has.
func (s *server) overview(ctx context.Context, query url.Values) (any, error) {
	// The read is not cancelled with this request, because all tabs share its result.
	overview, err := s.page.Overview(context.WithoutCancel(ctx), query.Get("version"))
	return struct {
		opening
		Overview *projections.Overview `json:"overview"`
	}{s.opening, overview}, err
}

func timeIn(query url.Values, name string) (projections.PageTime, error) {
	at, err := strconv.ParseInt(query.Get(name), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: %s must be a time of the page, in milliseconds", errBadQuestion, name)
	}
	return projections.PageTime(at), nil
}

func (s *server) detail(ctx context.Context, query url.Values) (any, error) {
	from, fromErr := timeIn(query, "from")
	to, toErr := timeIn(query, "to")
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	return s.page.Detail(ctx, from, to)
}

func (s *server) why(ctx context.Context, query url.Values) (any, error) {
	id, err := strconv.ParseUint(query.Get("node"), 10, 32)
	if err != nil {
		return nil, fmt.Errorf("%w: node must be a node's number", errBadQuestion)
	}
	at, err := timeIn(query, "at")
	if err != nil {
		return nil, err
	}
	return s.page.Why(ctx, events.NodeID(id), at)
}

func (s *server) waiting(ctx context.Context, query url.Values) (any, error) {
	at, err := timeIn(query, "at")
	if err != nil {
		return nil, err
	}
	return s.page.Waiting(ctx, at, query.Get("all") == "true")
}
