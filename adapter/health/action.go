package health

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

const maxFormBytes = 64 << 10

// serveAction answers with the subsystem's snapshot.
func (h *Handler) serveAction(w http.ResponseWriter, r *http.Request, action string) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if status, err := h.permit(r); err != nil {
		http.Error(w, "health: "+err.Error(), status)
		return
	}
	// An unknown name must not reach the Tracker, which would pause a mistyped one.
	given := r.Form.Get("subsystem")
	known, ok := h.healthMap().Subsystems[shownName(given)]
	if !ok {
		http.Error(w, fmt.Sprintf("health: no subsystem is named %.100q; names must match exactly", given), http.StatusNotFound)
		return
	}
	name := known.Subsystem
	var err error
	switch action {
	case "probe":
		err = h.tracker.ProbeNow(name)
	case "pause":
		err = h.tracker.Pause(name, cmp.Or(strings.TrimSpace(r.Form.Get("reason")), "paused by an operator"))
	case "resume":
		h.tracker.Resume(name)
	case "approve":
		h.tracker.Approve(name)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	writeJSON(w, h.tracker.Health(name))
}

// permit parses the form, and says why the request may not act, if it may not.
func (h *Handler) permit(r *http.Request) (status int, err error) {
	if h.authorize == nil {
		return http.StatusForbidden, errors.New("actions are off, since Config.Authorize is not set")
	}
	if err := h.origins.Check(r); err != nil {
		return http.StatusForbidden, err
	}
	// A form that fails to parse must not reach Authorize, which would see part of it.
	if err := r.ParseForm(); err != nil {
		return http.StatusBadRequest, err
	}
	if !h.authorize(r) {
		return http.StatusForbidden, errors.New("not authorised")
	}
	if len(r.Form["subsystem"]) != 1 {
		return http.StatusBadRequest, errors.New("name one subsystem, as in ?subsystem=database")
	}
	return http.StatusOK, nil
}
