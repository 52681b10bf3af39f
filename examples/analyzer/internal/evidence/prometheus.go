package evidence

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

const (
	// queryTimeout has Prometheus give up on a heavy query before we give up on
	// Prometheus, so that the query is blamed and not the server.
	queryTimeout = 4 * time.Second
	maxExpr      = 8 << 10
	rangeSteps   = 60
)

var (
	errAddress = errors.New("evidence: PROMETHEUS_URL must be an http or https URL, such as http://prometheus:9090")
	errLong    = retry.Permanent(fmt.Errorf("the query is longer than %d KiB", maxExpr>>10))
)

type prometheus struct {
	*guard
	address secret.Value
	client  *http.Client
}

func newPrometheus(config Config) (*prometheus, error) {
	p := &prometheus{address: config.PrometheusURL, client: newClient(api.DefaultRoundTripper)}
	if _, err := p.api(); err != nil {
		return nil, err
	}
	var err error
	p.guard, err = newGuard("prometheus", config, func(ctx context.Context) error {
		_, err := p.instant(ctx, "vector(1)")
		return err
	})
	return p, err
}

// api reads the address anew, since a password in it may have been rotated.
func (p *prometheus) api() (v1.API, error) {
	address, err := url.Parse(strings.TrimSpace(p.address.Get()))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errAddress // The parser's error would quote the password.
	}
	client, err := api.NewClient(api.Config{Address: address.String(), Client: p.client})
	return v1.NewAPI(client), err
}

// instant returns the current values of expr, each as a series of one point.
func (p *prometheus) instant(ctx context.Context, expr string) (model.Matrix, error) {
	return p.query(func(client v1.API) (model.Value, v1.Warnings, error) {
		return client.Query(ctx, expr, time.Time{}, v1.WithTimeout(queryTimeout))
	})
}

// history returns the values of expr over the window that ends at end.
func (p *prometheus) history(ctx context.Context, expr string, end time.Time, window time.Duration) (model.Matrix, error) {
	span := v1.Range{Start: end.Add(-window), End: end, Step: window / rangeSteps}
	return p.query(func(client v1.API) (model.Value, v1.Warnings, error) {
		return client.QueryRange(ctx, expr, span, v1.WithTimeout(queryTimeout))
	})
}

func (p *prometheus) query(run func(v1.API) (model.Value, v1.Warnings, error)) (model.Matrix, error) {
	client, err := p.api()
	if err != nil {
		return nil, err
	}
	value, _, err := run(client)
	if err != nil {
		return nil, blame(err)
	}
	var matrix model.Matrix
	add := func(metric model.Metric, at model.Time, value model.SampleValue) {
		matrix = append(matrix, &model.SampleStream{Metric: metric, Values: []model.SamplePair{{Timestamp: at, Value: value}}})
	}
	switch value := value.(type) {
	case model.Matrix:
		matrix = value
	case model.Vector:
		for _, sample := range value {
			add(sample.Metric, sample.Timestamp, sample.Value)
		}
	case *model.Scalar:
		add(nil, value.Timestamp, value.Value)
	}
	return matrix, nil
}

// blame marks the errors that are the query's fault.
func blame(err error) error {
	answer, ok := errors.AsType[*v1.Error](err)
	switch {
	case !ok && strings.Contains(err.Error(), `unexpected value type "string"`):
		return retry.Permanent(errors.New("the query gives a string, not numbers"))
	case ok && answer.Type == v1.ErrBadResponse && !strings.HasPrefix(answer.Msg, "bad response code"):
		// The decoder's error quotes a slice of the body, which may be half of a credential.
		return errors.New("the answer is not that of Prometheus's API")
	case !ok:
		return plainly(err)
	case answer.Type == v1.ErrBadData, answer.Type == v1.ErrExec:
		return retry.Permanent(errors.New(answer.Msg))
	case strings.Contains(answer.Detail, `"errorType":"timeout"`):
		return retry.Permanent(fmt.Errorf("the query takes longer than %s", queryTimeout))
	}
	return errors.New(answer.Msg)
}

// series keeps what is shown of a stream. Its last value is current unless it is from before end.
func (p *prometheus) series(stream *model.SampleStream, end time.Time) incident.Series {
	series := incident.Series{Labels: p.text.message(stream.Metric.String())}
	for _, pair := range stream.Values {
		value, at := float64(pair.Value), pair.Timestamp.Time().UTC()
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			series.Points = append(series.Points, incident.Point{At: at, Value: value})
		}
		if end.Sub(at) < time.Second/2 {
			series.Value = incident.Number(value)
		}
	}
	series.Points = series.Points[max(len(series.Points)-rangeSteps-1, 0):]
	return series
}
