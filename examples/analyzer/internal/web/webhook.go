package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
)

const (
	// Bodies over ordinaryBody take turns, which bounds the memory of intake.
	ordinaryBody = 1 << 20
	turnWait     = 15 * time.Second
)

type webhooks struct {
	Config
	// A signed request must be read before it can be trusted. Those have slots
	// of their own, so that strangers cannot keep other senders out.
	trusted, unverified lanes
	buffers             sync.Pool
	answers             *prometheus.CounterVec
}

type lanes struct{ ordinary, large *bulkhead.Bulkhead }

func newLanes(ordinary int) (l lanes, err error) {
	if l.ordinary, err = bulkhead.New(bulkhead.Config{Limit: ordinary, MaxWait: turnWait}); err == nil {
		l.large, err = bulkhead.New(bulkhead.Config{Limit: 1, MaxWait: turnWait, MaxWaiting: ordinary / 4})
	}
	return l, err
}

func newWebhooks(cfg Config) (h *webhooks, err error) {
	h = &webhooks{Config: cfg, answers: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "analyzer_webhook_requests_total", Help: "Webhook requests, by the status of the answer.",
	}, []string{"code"})}
	h.buffers.New = func() any { return new(bytes.Buffer) }
	for _, status := range []int{202, 400, 401, 413, 503} {
		h.answers.WithLabelValues(strconv.Itoa(status))
	}
	if h.trusted, err = newLanes(64); err != nil {
		return nil, err
	}
	if h.unverified, err = newLanes(16); err != nil {
		return nil, err
	}
	return h, cfg.Registerer.Register(h.answers)
}

var (
	errMethod       = errors.New("alerts are sent with POST")
	errUnauthorized = errors.New("wrong or missing WEBHOOK_SECRET")
)

// accepted is the body of a 202.
type accepted struct {
	triage.Receipt
	Skipped []string `json:"skipped,omitempty"`
}

func (h *webhooks) route(parse func([]byte) (source.Batch, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, status, err := h.take(r, parse)
		h.answers.WithLabelValues(strconv.Itoa(status)).Inc()
		if err != nil {
			h.Logger.Warn("a webhook was refused", "status", status, "from", r.RemoteAddr, "error", err)
		}
		switch {
		case err == nil:
			reply(w, status, answer)
		case status == http.StatusUnauthorized:
			challenge(w, "WEBHOOK_SECRET")
		case status == http.StatusMethodNotAllowed:
			w.Header().Set("Allow", http.MethodPost)
			fallthrough
		default:
			refuse(w, status, h.Redactor.Text(err.Error()))
		}
	})
}

// take sheds load with 503 alone, which is all that Alertmanager retries at once.
func (h *webhooks) take(r *http.Request, parse func([]byte) (source.Batch, error)) (answer accepted, status int, err error) {
	lanes, trusted := h.trusted, presents(r, h.WebhookSecret)
	switch {
	case r.Method != http.MethodPost:
		return answer, http.StatusMethodNotAllowed, errMethod
	case !trusted && r.Header.Get("X-Grafana-Alerting-Signature") == "":
		return answer, http.StatusUnauthorized, errUnauthorized
	case r.ContentLength > source.MaxBody:
		return answer, http.StatusRequestEntityTooLarge, source.ErrBodyTooLarge
	case !trusted:
		lanes = h.unverified
	}
	body, release, err := h.read(r, lanes)
	defer release()
	switch {
	case err != nil:
		return answer, http.StatusServiceUnavailable, err
	case len(body) > source.MaxBody:
		return answer, http.StatusRequestEntityTooLarge, source.ErrBodyTooLarge
	case !trusted && !source.Signed(r.Header, body, h.WebhookSecret.Get(), time.Now()):
		return answer, http.StatusUnauthorized, errUnauthorized
	}

	batch, err := parse(body)
	if errors.Is(err, source.ErrTooLarge) {
		return answer, http.StatusRequestEntityTooLarge, err
	} else if err != nil {
		return answer, http.StatusBadRequest, err
	}
	if answer.Receipt, err = h.Receive(r.Context(), batch.Alerts); err != nil {
		return answer, http.StatusServiceUnavailable, err
	}
	for _, skipped := range batch.Skipped[:min(len(batch.Skipped), 10)] {
		answer.Skipped = append(answer.Skipped, h.Redactor.Text(skipped.Error()))
	}
	if len(batch.Skipped) > 0 {
		h.Logger.Warn("some entries of a webhook were not alerts", "count", len(batch.Skipped), "first", batch.Skipped[0])
	}
	return answer, http.StatusAccepted, nil
}

// read returns up to one byte more than source.MaxBody. The body and the request's turn
// last until release, which is never nil.
func (h *webhooks) read(r *http.Request, l lanes) (body []byte, release func(), err error) {
	turn, err := l.ordinary.Acquire(r.Context())
	if err != nil {
		return nil, func() {}, err
	}
	buffer := h.buffers.Get().(*bytes.Buffer)
	var largeTurn *bulkhead.Permit
	release = func() {
		buffer.Reset()
		h.buffers.Put(buffer)
		largeTurn.Release()
		turn.Release()
	}
	if _, err = buffer.ReadFrom(io.LimitReader(r.Body, ordinaryBody)); err != nil || buffer.Len() < ordinaryBody {
		return buffer.Bytes(), release, err
	}
	if largeTurn, err = l.large.Acquire(r.Context()); err != nil {
		return nil, release, err
	}
	body, err = io.ReadAll(io.LimitReader(io.MultiReader(buffer, r.Body), source.MaxBody+1))
	return body, release, err
}
