package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// A view gathers the facts that a page and its JSON share.
type view func(*http.Request) (any, error)

// problemError is an error whose text is meant for the reader.
type problemError struct {
	Status int    `json:"-"`
	Text   string `json:"error"`
}

func (p *problemError) Error() string { return p.Text }

const (
	pageSize    = 50
	maxSearch   = 500 // bytes
	readTimeout = 20 * time.Second
	// glanceTimeout bounds the reads that a page can do without.
	glanceTimeout = 2 * time.Second
)

// look runs a view. In its place it may return a *problemError, with that status.
func (d *Dashboard) look(r *http.Request, v view) (facts any, status int) {
	if r.Method != http.MethodPost {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		r = r.WithContext(ctx)
	}
	facts, err := v(r)
	if err == nil {
		return facts, http.StatusOK
	}
	p := d.explain(r.Context(), err)
	return p, p.Status
}

// explain keeps the database's own words, which may name its address, for the log.
func (d *Dashboard) explain(ctx context.Context, err error) *problemError {
	if p, ok := errors.AsType[*problemError](err); ok {
		return p
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		d.cfg.Log.ErrorContext(ctx, "the dashboard could not use the database", "error", err)
	}
	return &problemError{http.StatusServiceUnavailable, "The database is not answering. The analyzer's log has the cause."}
}

func (d *Dashboard) api(v view) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		facts, status := d.look(r, v)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(facts) // The client has gone.
	}
}

// frame is what a page's template gets.
type frame struct {
	Page  string // the template's name
	Root  string // the way from this page to the dashboard's root
	Query url.Values
	Tally store.Tally
	Facts any
}

func (d *Dashboard) page(name string, v view) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		facts, status := d.look(r, v)
		f := frame{Page: name, Root: "./" + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1), Query: r.URL.Query(), Facts: facts}
		if status != http.StatusOK {
			f.Page = "problem.html"
		}
		if o, ok := facts.(*overview); ok {
			f.Tally = o.Tally
		} else if status != http.StatusServiceUnavailable {
			ctx, cancel := context.WithTimeout(r.Context(), glanceTimeout)
			defer cancel()
			f.Tally, _ = d.cfg.Store.Tally(ctx) // The links work without their counts.
		}
		var html bytes.Buffer
		if err := d.pages.ExecuteTemplate(&html, f.Page, f); err != nil {
			d.cfg.Log.ErrorContext(r.Context(), "the dashboard could not render a page", "error", err)
			http.Error(w, "The page could not be rendered. The analyzer's log has the cause.", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = html.WriteTo(w) // The client has gone.
	}
}

// number reads a parameter that is 0 if it is absent.
func number(name, text string) (int64, error) {
	if text = strings.TrimSpace(text); text == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, &problemError{http.StatusBadRequest, fmt.Sprintf("%s must be a whole number from 0 up, not %.40q.", name, text)}
	}
	return int64(n), nil
}

// flag reads a parameter that is false if it is absent.
func flag(r *http.Request, name string) (bool, error) {
	text := strings.ToLower(strings.TrimSpace(r.FormValue(name)))
	on, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, &problemError{http.StatusBadRequest, fmt.Sprintf("%s must be true or false, not %.40q.", name, text)}
	}
	return on, nil
}

func search(r *http.Request) (string, error) {
	q := r.FormValue("q")
	if len(q) > maxSearch || !utf8.ValidString(q) {
		return "", &problemError{http.StatusBadRequest, fmt.Sprintf("A search must be UTF-8 text of up to %d bytes.", maxSearch)}
	}
	return q, nil
}
