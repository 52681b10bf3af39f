package pipeline_test

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/internal/niltest"
	"github.com/breakwater/breakwater/pipeline"
)

func echo(_ context.Context, j job, _ pipeline.Mode) (string, error) { return j.ID, nil }

func TestOnlyCallIsRequired(t *testing.T) {
	runner := must(pipeline.New(config{Call: echo}))
	admitted, verdict := runner.Admit(t.Context(), job{ID: "a"})
	assert.Equal(t, cooldown.Accepted, verdict)
	assert.Equal(t, result{Job: job{ID: "a"}, Value: "a", Phase: pipeline.PhasePublish}, runner.Process(t.Context(), admitted))
}

func TestBadConfigNamesTheField(t *testing.T) {
	keys := func(job) (string, string) { return "", "" }
	bad := map[string]config{
		"Call is required": {},
		"needs Keys":       {Call: echo, Cooldown: pipeline.Local(nil), TTL: 1},
		"needs a TTL":      {Call: echo, Cooldown: pipeline.Local(nil), Keys: keys},
		"at least Retry":   {Call: echo, RetryDelay: time.Minute, MaxRetryDelay: time.Second},
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[config]()) {
		c := config{Call: echo}
		if value := reflect.ValueOf(&c).Elem().FieldByIndex(field.Index); value.CanInt() {
			value.SetInt(-1)
			bad[": "+field.Name+" is -1"] = c
		}
	}
	for want, c := range bad {
		_, err := pipeline.New(c)
		assert.ErrorContains(t, err, want)
	}
	for want, c := range map[string]pipeline.PoolConfig{"Workers": {Workers: -1}, "Queue": {Queue: -1}} {
		_, err := pipeline.NewPool(must(pipeline.New(config{Call: echo})), c)
		assert.ErrorContains(t, err, want)
	}
}

func TestNilIsSafe(t *testing.T) {
	niltest.Methods[pipeline.Runner[job, string]](t)
	niltest.Methods[pool](t)

	var runner *pipeline.Runner[job, string]
	assert.ErrorContains(t, runner.Process(t.Context(), ticket{}).Err, "nil")
	_, err := pipeline.NewPool(runner, pipeline.PoolConfig{})
	assert.ErrorContains(t, err, "nil")
	_, err = (*pool)(nil).Submit(t.Context(), job{})
	assert.ErrorIs(t, err, pipeline.ErrStopped)
}

func TestPhasesAndOutcomesHaveNames(t *testing.T) {
	assert.Equal(t, "publish", pipeline.PhasePublish.String())
	assert.Equal(t, "interrupted", pipeline.Interrupted.String())
	assert.Equal(t, "9", pipeline.Phase(9).String())
}
