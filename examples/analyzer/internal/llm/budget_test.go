package llm_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/llm"
)

type ledger struct {
	mu    sync.Mutex
	spent int64
	err   error
}

func (l *ledger) Reserve(_ context.Context, _ string, tokens, limit int64) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || l.spent+tokens > limit {
		return false, l.err
	}
	l.spent += tokens
	return true, nil
}

func (l *ledger) Adjust(_ context.Context, _ string, delta int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spent += delta
	return nil
}

func TestBudgetHoldsUnderConcurrentWorkersAndKeepsAFifthForCriticals(t *testing.T) {
	s, book := startServer(t, incident.Anthropic, say{text: goodAnswer}), &ledger{}
	r := newRig(t, func(cfg *llm.Config) { cfg.Ledger, cfg.DailyBudget = book, 100_000 }, s)
	spendAll := func(severity alert.Severity) {
		var workers sync.WaitGroup
		for range 10 {
			workers.Go(func() {
				var err error
				for err == nil {
					_, err = r.Analyze(t.Context(), caseOf(severity), true)
				}
				assert.ErrorIs(t, err, llm.ErrBudget)
				assert.True(t, permanent(err))
			})
		}
		workers.Wait()
		assert.EqualValues(t, 1120*len(s.asked()), book.spent)
	}
	spendAll(alert.Warning)
	assert.InDelta(t, 75_000, book.spent, 5000)
	spendAll(alert.Critical)
	assert.InDelta(t, 95_000, book.spent, 5000)
	assert.Equal(t, degrade.Healthy, r.cfg.Tracker.Level())
}

func TestRefusedCallCostsNothing(t *testing.T) {
	book := &ledger{}
	_, err := newRig(t, func(cfg *llm.Config) { cfg.Ledger = book }, startServer(t, incident.Anthropic, say{status: 529})).analyze()
	require.Error(t, err)
	assert.Zero(t, book.spent)
}

func TestLedgerThatIsDownPostponesTheCallAndBlamesNoProvider(t *testing.T) {
	s := startServer(t, incident.Anthropic, say{text: goodAnswer})
	r := newRig(t, func(cfg *llm.Config) { cfg.Ledger = &ledger{err: assert.AnError} }, s)
	for range 3 {
		_, err := r.analyze()
		assert.True(t, rejected(err) && !permanent(err))
	}
	assert.Empty(t, s.asked())
	assert.Equal(t, degrade.Healthy, r.cfg.Tracker.Level())
}

func TestLimitOfOneAnalysisEndsTheLoopWithAnAnswer(t *testing.T) {
	s := startServer(t, incident.Anthropic, say{text: goodAnswer, calls: callEcho.calls})
	r := newRig(t, func(cfg *llm.Config) { cfg.AnalysisLimit, cfg.Rounds[alert.Warning] = 50_000, 50 }, s)
	analysis, err := r.analyze()
	require.NoError(t, err)
	assert.LessOrEqual(t, analysis.Usage.Total(), int64(50_000))
	assert.Equal(t, len(s.asked())-1, slices.IndexFunc(s.asked(), func(a asked) bool { return a.toolsOff }))
	assert.InDelta(t, 25, len(s.asked()), 10)

	_, err = newRig(t, func(cfg *llm.Config) { cfg.AnalysisLimit = 100 }, s).analyze()
	assert.ErrorContains(t, err, "ANALYSIS_TOKEN_LIMIT")
}
