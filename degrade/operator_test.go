package degrade_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
)

func TestPauseOutlastsReportsAndStopsProbesUntilResumed(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		var c canary
		f.ScheduleProbe(db, c.probe, 0)
		require.NoError(t, f.Pause(db, "migration"))
		f.Report(db, degrade.Healthy, "")
		assert.EqualError(t, f.refusal(), "degrade: unavailable: db is paused")
		f.Report(db, degrade.Degraded, "slow")
		assert.ErrorIs(t, f.ProbeNow(db), degrade.ErrUnavailable)
		_, _ = f.chain(never(t), returns("cache", errBroken))
		sleep(time.Hour)
		assert.Zero(t, c.runs.Load())
		assert.Equal(t, "migration", f.health().Reason)

		f.Resume(db)
		sleep(time.Hour)
		assert.Equal(t, []string{
			"HEALTHY>CRITICAL pause", "CRITICAL>DEGRADED resume", "DEGRADED>RECOVERING probe", "RECOVERING>HEALTHY probe",
		}, f.changes())
	})
}

func TestBannedAccountIsNotProbedUntilApproved(t *testing.T) {
	config := degrade.Config{Policies: map[string]degrade.Policy{"d*": {NeedsApproval: true, EscalateAfter: 1}}}
	run(t, config, func(t *testing.T, f *fixture) {
		var c canary
		c.broken.Store(true)
		f.ScheduleProbe(db, c.probe, 0)
		f.fail(3)
		for tries := range int64(2) {
			sleep(24 * time.Hour)
			f.Report(db, degrade.Healthy, "")
			assert.ErrorContains(t, f.ProbeNow(db), "awaiting approval")
			assert.Equal(t, tries+1, c.runs.Load())
			c.broken.Store(tries == 0)
			f.Approve(db)
		}
		sleep(time.Minute)
		assert.Equal(t, []string{
			"HEALTHY>DEGRADED call", "DEGRADED>DOWN probe", "DOWN>DOWN approve", "DOWN>DOWN probe",
			"DOWN>DOWN approve", "DOWN>RECOVERING probe", "RECOVERING>HEALTHY probe",
		}, f.changes())
	})
}

func TestProbeNowRunsTheScheduledProbeOnce(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		var c canary
		f.ScheduleProbe(db, c.probe, 0)
		require.NoError(t, f.ProbeNow(db))
		sleep(time.Hour)
		assert.EqualValues(t, 1, c.runs.Load())
		f.fail(3)
		require.NoError(t, f.ProbeNow(db))
		sleep(0)
		assert.Equal(t, degrade.Recovering, f.level())
	})
}

func TestAdoptTakesAnotherViewAndThenHealsLocally(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		earlier := time.Now().Add(-time.Hour)
		theirs := degrade.Snapshot{Level: degrade.Down, Since: earlier, LastProbe: earlier, Reason: "banned", AwaitingApproval: true}
		require.True(t, f.Adopt(db, f.health(), theirs))
		theirs.Subsystem = db
		assert.Equal(t, theirs, f.health())

		theirs.AwaitingApproval = false
		require.True(t, f.Adopt(db, f.health(), theirs))
		assert.Equal(t, interval, f.wait())
		f.probe().Done(nil)
		assert.Equal(t, []string{"HEALTHY>DOWN adopt", "DOWN>DOWN adopt", "DOWN>RECOVERING probe"}, f.changes())
	})
}

func TestAdoptNeverOverwritesNewerStateOrAPause(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		was, theirs := f.health(), degrade.Snapshot{Level: degrade.Down}
		f.fail(3)
		assert.False(t, f.Adopt(db, was, theirs), "another level")
		sleep(time.Second)
		f.Report(db, degrade.Healthy, "")
		assert.False(t, f.Adopt(db, was, theirs), "the same level, since later")
		assert.False(t, f.Adopt(db, f.health(), degrade.Snapshot{Level: 9}))
		f.Report(db, degrade.Critical, "")
		require.NoError(t, f.Pause(db, ""))
		assert.False(t, f.Adopt(db, f.health(), theirs))
	})
}
