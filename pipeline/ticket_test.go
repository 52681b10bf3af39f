package pipeline_test

import (
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/pipeline"
)

func throughJSON(t require.TestingT, in ticket) (out ticket) {
	require.NoError(t, json.Unmarshal(must(json.Marshal(in)), &out))
	return out
}

func TestTicketKeepsItsClaimThroughJSON(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		id := "not \xff text"
		require.NoError(t, r.Release(t.Context(), throughJSON(t, r.admit(job{ID: id}))))
		assert.False(t, r.cooling(id))
	})
}

// The file holds a job that was admitted as the fake clock began, refused once
// and has failed once.
func TestVersion1TicketStillOpens(t *testing.T) {
	stored := must(os.ReadFile("testdata/ticket-v1.json"))
	bubble(t, func(c *config) { c.MaxAttempts, c.ReplayFor = 2, time.Hour }, func(t *testing.T, r *rig) {
		var old ticket
		require.NoError(t, json.Unmarshal(stored, &old))
		assert.Equal(t, job{ID: "pod-7", Group: "crash"}, old.Job)
		assert.JSONEq(t, string(stored), string(must(json.Marshal(old))))

		r.admit(old.Job)
		r.failWith(errBoom)
		res := r.Process(t.Context(), old)
		assert.Equal(t, pipeline.Failed, res.Outcome)
		assert.True(t, res.Replayed)
		assert.Nil(t, res.Next, "that was its second attempt")
		assert.True(t, r.cooling("pod-7"), "a claim from before a restart owns nothing")
	})
}

func TestBadTicketIsRefusedUntouched(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":2,"job":{"ID":"x"}}`:           "format version 2",
		`{"claim":"!","job":[],"version":2}`:       "format version 2",
		`{"ID":"x"}`:                               "no format version",
		`null`:                                     "no format version",
		`{"version":1,"job":7}`:                    "reading a ticket",
		`{"version":1,"job":{},"claim":"garbage"}`: "reading a ticket",
		`{"version":1,"job":{},"attempts":-1}`:     "negative",
	} {
		kept := ticket{Job: job{ID: "kept"}}
		err := json.Unmarshal([]byte(text), &kept)
		assert.ErrorContains(t, err, want, text)
		assert.Equal(t, want == "format version 2", errors.Is(err, errors.ErrUnsupported), text)
		assert.Equal(t, ticket{Job: job{ID: "kept"}}, kept)
	}
}
