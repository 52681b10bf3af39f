package dashboard

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

type letters struct {
	Letters []store.Notification `json:"dead_letters"`
	Next    int64                `json:"next,omitempty"`
	// Resent counts what the form before this page sent again.
	Resent int64 `json:"-"`
}

func (d *Dashboard) deadLetters(r *http.Request) (any, error) {
	before, errBefore := number("before", r.FormValue("before"))
	resent, errResent := number("resent", r.FormValue("resent"))
	if err := cmp.Or(errBefore, errResent); err != nil {
		return nil, err
	}
	found, next, err := d.cfg.Store.DeadLetters(r.Context(), before, pageSize)
	return letters{Letters: found, Next: next, Resent: resent}, err
}

type receipt struct {
	Resent int `json:"resent"`
}

// resend sends one dead letter again, or all of them.
func (d *Dashboard) resend(r *http.Request) (receipt, error) {
	r.Body = http.MaxBytesReader(nil, r.Body, 4<<10)
	everything, errAll := flag(r, "all")
	id, errID := number("notification", r.FormValue("notification"))
	if err := cmp.Or(errAll, errID); err != nil {
		return receipt{}, err
	}
	channel := strings.ToLower(strings.TrimSpace(r.FormValue("channel")))
	switch {
	case everything && id == 0 && channel == "":
		resent, err := d.cfg.Store.ResendAll(r.Context())
		return receipt{resent}, err
	case everything || id == 0 || channel == "" || strings.ContainsFunc(channel, func(c rune) bool { return c < ' ' || c > '~' }):
		return receipt{}, &problemError{http.StatusBadRequest, "Give either a notification and a channel's name, or all=true."}
	}
	found, err := d.cfg.Store.Resend(r.Context(), id, channel)
	if err == nil && !found {
		err = &problemError{http.StatusNotFound, "There is no such dead letter. It may have been sent again already."}
	}
	return receipt{1}, err
}

// resendForm answers with a redirect, so that reloading sends nothing.
func (d *Dashboard) resendForm() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		done, err := d.resend(r)
		if err != nil {
			d.page("problem.html", func(*http.Request) (any, error) { return nil, err })(w, r)
			return
		}
		// http.Redirect would make the path absolute, and so lose a proxy's prefix.
		w.Header().Set("Location", "dead-letters?resent="+strconv.Itoa(done.Resent))
		w.WriteHeader(http.StatusSeeOther)
	}
}
