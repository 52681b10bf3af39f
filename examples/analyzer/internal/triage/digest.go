package triage

import (
	"context"
	"strconv"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// maxReports is the most incidents in one digest.
const maxReports = 5000

// sendDigests sends each digest that is due within the given time. Digests wait
// in the database, so they survive a crash and a fleet sends each once.
func (t *Triage) sendDigests(ctx context.Context, within time.Duration) error {
	// An idle poll takes no turn at writing.
	due, err := t.cfg.Store.DueDigests(ctx, time.Now().Add(within))
	for err == nil && len(due) > 0 {
		err = t.cfg.Store.Write(ctx, func(tx *store.Tx) (err error) {
			if due, err = tx.DueDigests(tx.Now.Add(within)); len(due) == 0 {
				return err
			}
			return t.sendDigest(tx, due[0])
		})
		t.cfg.OnNotify()
	}
	return err
}

func (t *Triage) sendDigest(tx *store.Tx, digest incident.Digest) error {
	waiting, err := tx.Entries(digest, maxReports)
	if err != nil {
		return err
	}
	var done []*store.Incident
	var mentions []store.Mention
	for n, room := 0, store.MaxAlerts; n < len(waiting) && room > 0; n++ {
		m := untold(&waiting[n], digest)
		if whole := m.Last-m.First < room; whole || digest == incident.ReplayDigest {
			done = append(done, m.Incident)
		}
		if m.Last = min(m.Last, m.First+room-1); m.Last >= m.First {
			mentions = append(mentions, m)
			room -= m.Last - m.First + 1
		}
	}
	if len(mentions) > 0 {
		err := t.tell(tx, mentions, digest == incident.ResolvedDigest, func(reports []incident.Report) notice.Notification {
			return notice.Digest(digest, reports, t.cfg.PublicURL)
		})
		if err != nil {
			return err
		}
	}
	return tx.RemoveEntries(digest, done)
}

// untold returns the members of i that a digest has to name.
func untold(i *store.Incident, digest incident.Digest) store.Mention {
	switch digest {
	case incident.ResolvedDigest:
		return store.Mention{Incident: i, First: i.ResolvedTold + 1, Last: i.Resolved}
	case incident.ReplayDigest: // The analysis is what is new.
		return store.Mention{Incident: i, First: 1, Last: i.Members}
	default:
		return store.Mention{Incident: i, First: i.Told + 1, Last: i.Members}
	}
}

// tell queues one notification for mentions, and marks them as told.
func (t *Triage) tell(tx *store.Tx, mentions []store.Mention, resolves bool, compose func([]incident.Report) notice.Notification) error {
	reports, err := tx.Reports(mentions, resolves)
	if err != nil {
		return err
	}
	told := make([]*store.Incident, len(mentions))
	var rest []store.Entry
	for n, m := range mentions {
		i := m.Incident
		told[n] = i
		reports[n].Update = i.Told > 0 && i.State != store.Skipped
		if t.cfg.PublicURL != "" {
			reports[n].Link = t.cfg.PublicURL + "/incidents/" + strconv.FormatInt(i.ID, 10)
		}
		if resolves {
			if i.ResolvedTold = m.Last; i.ResolvedTold == i.Members {
				i.Told = i.Members // No digest need raise the alarm for what is over.
			}
		} else if i.Told = max(i.Told, m.Last); i.Told < i.Members {
			rest = append(rest, store.Entry{Digest: incident.SuppressedDigest, Incident: i})
		}
	}
	notification := compose(reports)
	if err := tx.Notify(&notification, mentions); err != nil {
		return err
	}
	if err := tx.AddEntries(rest...); err != nil {
		return err
	}
	return tx.SaveIncidents(told...)
}
