package web

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
)

var errBadQuestion = errors.New("bad question")

type server struct {
	Options
	// turns bounds the folds that run at once, since each holds a state in memory.
	turns chan struct{}

	mu sync.Mutex
	// from and to are zero until the log has a record. recorded is nil after a failed read.
	from, to events.Seq
	recorded *recorder
}

// NewHandler reads the history so far, and returns the handler of its page. Nothing that it serves changes anything.
func NewHandler(ctx context.Context, options Options, access Access) (http.Handler, error) {
	s := &server{Options: options, turns: make(chan struct{}, 4)}
	s.Live = s.Live && s.Range.Until == projections.When{}
	if err := s.catchUp(ctx); err != nil && !errors.Is(err, replay.ErrEmpty) {
		return nil, err
	}
	html, policy := page(nil)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, html)
	})
	routes.Handle("GET /api/picture", s.answer(s.picture))
	routes.Handle("GET /api/detail", s.answer(s.detail))
	routes.Handle("GET /api/why", s.answer(s.why))
	routes.Handle("GET /api/waiting", s.answer(s.waiting))
	routes.Handle("GET /api/audit", s.answer(s.audit))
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

// answer serves the JSON that a question gives, or its error as text.
func (s *server) answer(ask func(context.Context, url.Values) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := func() ([]byte, error) {
			select {
			case s.turns <- struct{}{}:
				defer func() { <-s.turns }()
				return ask(r.Context(), r.URL.Query())
			case <-r.Context().Done():
				return nil, r.Context().Err()
			}
		}()
		w.Header().Set("Content-Type", "application/json")
		switch {
		case errors.Is(err, errBadQuestion):
			http.Error(w, err.Error(), http.StatusBadRequest)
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

// catchUp reads what the log has gained.
func (s *server) catchUp(ctx context.Context) (err error) {
	if s.recorded == nil {
		wanted := s.Range
		if s.from != 0 {
			// A live log may have been trimmed meanwhile.
			span, err := replay.SpanOf(ctx, s.Source)
			if err != nil {
				return err
			}
			wanted.Since = projections.AtSeq(max(s.from, span.First.Seq))
			if wanted.Until != (projections.When{}) {
				wanted.Until = projections.AtSeq(s.to)
			}
		}
		from, to, err := s.History.Resolve(ctx, wanted)
		if err != nil {
			return err
		}
		s.from, s.to, s.recorded = from, to, newRecorder(from, pageBudget)
	} else if s.Live {
		_, last, err := s.Source.Bounds(ctx)
		if err != nil {
			return err
		}
		s.to = max(s.to, last)
	}
	if err = s.recorded.advance(ctx, s.Source, s.to); err != nil {
		s.recorded = nil
	}
	return err
}

// picture gives null if the log has not grown beyond the sequence "after".
func (s *server) picture(ctx context.Context, query url.Values) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The read outlives this request, because a cancelled read discards the recorder that all requests share.
	switch err := s.catchUp(context.WithoutCancel(ctx)); {
	case errors.Is(err, replay.ErrEmpty):
		return json.Marshal(picture{Live: s.Live})
	case err != nil:
		return nil, err
	case query.Get("after") == fmt.Sprint(uint64(s.to)):
		return json.Marshal(nil)
	}
	p := s.recorded.picture()
	p.Live = s.Live
	return json.Marshal(p)
}

// moment reads a time in Unix milliseconds, and holds it within the range that is served.
func (s *server) moment(query url.Values, name string) (time.Time, error) {
	at, err := strconv.ParseInt(query.Get(name), 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("%w: %s must be a time in Unix milliseconds", errBadQuestion, name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recorded == nil {
		return time.Time{}, errors.New("nothing has been read from the log")
	}
	return time.UnixMilli(min(max(at, s.recorded.start), s.recorded.now)), nil
}

// detail spends the whole budget on a part of the history.
func (s *server) detail(ctx context.Context, query url.Values) ([]byte, error) {
	since, sinceErr := s.moment(query, "since")
	until, untilErr := s.moment(query, "until")
	if err := errors.Join(sinceErr, untilErr); err != nil {
		return nil, err
	}
	if until.Before(since) {
		return nil, fmt.Errorf("%w: until is before since", errBadQuestion)
	}
	// Each end is looked up by itself, because the page may zoom into a time with no records.
	_, from, sinceErr := s.History.Resolve(ctx, projections.Range{Until: projections.AtTime(since)})
	_, to, untilErr := s.History.Resolve(ctx, projections.Range{Until: projections.AtTime(until)})
	if err := errors.Join(sinceErr, untilErr); err != nil {
		return nil, err
	}
	part := newRecorder(from, pageBudget)
	if err := part.advance(ctx, s.Source, to); err != nil {
		return nil, err
	}
	return json.Marshal(part.picture())
}

func (s *server) why(ctx context.Context, query url.Values) ([]byte, error) {
	id, err := strconv.ParseUint(query.Get("node"), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%w: node must be a node's number", errBadQuestion)
	}
	at, err := s.moment(query, "at")
	if err != nil {
		return nil, err
	}
	node, err := s.History.Why(ctx, fmt.Sprintf("node-%d", id), projections.AtTime(at))
	if err == nil && uint64(node.ID) != id {
		// Why also takes the start of a name, and node-1 is the start of node-12.
		err = fmt.Errorf("%w node-%d at that time", projections.ErrNoSuchNode, id)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(whyOf(node, at.UnixMilli()))
}

func (s *server) waiting(ctx context.Context, query url.Values) ([]byte, error) {
	at, err := s.moment(query, "at")
	if err != nil {
		return nil, err
	}
	pending, err := s.History.Pending(ctx, projections.AtTime(at))
	if err != nil {
		return nil, err
	}
	return json.Marshal(waitingOf(pending))
}

func (s *server) audit(ctx context.Context, _ url.Values) ([]byte, error) {
	s.mu.Lock()
	from, to := s.from, s.to
	s.mu.Unlock()
	audit, err := s.History.Audit(ctx, between(from, to))
	if err != nil {
		return nil, err
	}
	return json.Marshal(offendersOf(audit))
}
