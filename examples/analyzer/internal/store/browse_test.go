package store_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
)

// archive stores incidents, and keeps a plain model of what search may find.
type archive struct {
	*store.Store
	test    *testing.T
	open    []*store.Incident
	members map[int64][]string // each one's searchable text, in lower case
}

func newArchive(t *testing.T, cfg store.Config) *archive {
	return &archive{Store: storetest.Open(t, cfg), test: t, members: map[int64][]string{}}
}

func (a *archive) add(t require.TestingT, names ...string) (added []*store.Incident) {
	for _, name := range names {
		added = append(added, &store.Incident{Name: name, Scope: "prod/shop", Severity: alert.Warning, State: store.Waiting, Seen: time.Now()})
	}
	require.NoError(t, a.Write(a.test.Context(), func(tx *store.Tx) error { return tx.SaveIncidents(added...) }))
	a.open = append(a.open, added...)
	return added
}

// join adds n members to incidents, in turn.
func (a *archive) join(t require.TestingT, incidents []*store.Incident, subject string, n int) {
	episodes := make([]*store.Episode, n)
	for k := range episodes {
		i := incidents[k%len(incidents)]
		i.Members++
		e := &store.Episode{IncidentID: i.ID, Position: i.Members, Subject: subject, Fingerprint: fmt.Sprintf("F%dx", k), Payload: "{}"}
		episodes[k], a.members[i.ID] = e, append(a.members[i.ID], strings.ToLower("warning prod/shop "+i.Name+" "+subject+" "+e.Fingerprint))
	}
	require.NoError(t, a.Write(a.test.Context(), func(tx *store.Tx) error {
		return cmp.Or(tx.AddEpisodes(episodes), tx.SaveIncidents(incidents...))
	}))
}

// prune finishes incidents, and has them deleted.
func (a *archive) prune(t require.TestingT, incidents ...*store.Incident) {
	for _, i := range incidents {
		i.State, i.Seen, i.Told, i.Resolved, i.ResolvedTold = store.Analysed, time.Time{}, i.Members, i.Members, i.Members
		delete(a.members, i.ID)
	}
	require.NoError(t, a.Write(a.test.Context(), func(tx *store.Tx) error { return tx.SaveIncidents(incidents...) }))
	require.NoError(t, a.Prune(a.test.Context(), time.Now().Add(-time.Hour)))
	a.open = slices.DeleteFunc(slices.Clone(a.open), func(i *store.Incident) bool { return i.Seen.IsZero() })
}

func (a *archive) search(t require.TestingT, text string, limit int) (ids []int64, pages int) {
	return a.browse(t, store.Filter{Search: text, Limit: limit})
}

// browse follows Next to the end.
func (a *archive) browse(t require.TestingT, f store.Filter) (ids []int64, pages int) {
	for ; pages == 0 || f.Before != 0; pages++ {
		list, err := a.Browse(a.test.Context(), f)
		require.NoError(t, err)
		require.LessOrEqual(t, len(list.Incidents), f.Limit)
		require.True(t, f.Before == 0 || list.Next < f.Before, "each page gets further")
		for _, i := range list.Incidents {
			ids = append(ids, i.ID)
		}
		f.Before = list.Next
	}
	return ids, pages
}

// expect is the model of search.
func (a *archive) expect(id int64, text string) (positions []int64) {
	for n, member := range a.members[id] {
		if !slices.ContainsFunc(strings.Fields(strings.ToLower(text)), func(word string) bool { return !strings.Contains(member, word) }) {
			positions = append(positions, int64(n+1))
		}
	}
	return positions
}

func TestSearchFindsWhatAPlainScanFinds(t *testing.T) {
	text := rapid.SampledFrom([]string{"Web-1", "web-12", "DB", "Ünïcode ДИСК", "a\tb\fc\nd", "100%_", "7", ""})
	word := rapid.SampledFrom([]string{"WEB-1", "b-12", "db", "ÜNÏ", "диск", "c", "%", "_", "7", "1", "f7x", "f399X", "SHOP", "absent"})
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		a := newArchive(t, cfg)
		rapid.Check(t, func(t *rapid.T) {
			a.prune(t, a.open...)
			a.add(t, rapid.SliceOfN(text, 1, 8).Draw(t, "names")...)
			for range rapid.IntRange(1, 4).Draw(t, "steps") {
				some := rapid.SliceOfNDistinct(rapid.SampledFrom(a.open), 1, min(3, len(a.open)), rapid.ID).Draw(t, "incidents")
				a.join(t, some, text.Draw(t, "subject"), rapid.SampledFrom([]int{1, 8, 400, 1030}).Draw(t, "members"))
				if rapid.Bool().Draw(t, "index") {
					require.NoError(t, a.Index(t.Context()))
				}
				if len(a.open) > 1 && rapid.IntRange(0, 3).Draw(t, "prune") == 0 {
					a.prune(t, some[0])
				}
			}
			query := strings.Join(rapid.SliceOfN(word, 1, 2).Draw(t, "words"), "  ")
			var want []int64
			for _, i := range slices.Backward(a.open) {
				if len(a.expect(i.ID, query)) > 0 {
					want = append(want, i.ID)
				}
			}
			got, _ := a.search(t, query, rapid.IntRange(1, 5).Draw(t, "limit"))
			require.Equal(t, want, got)

			id, after := rapid.SampledFrom(a.open).Draw(t, "incident").ID, rapid.Int64Range(0, 300).Draw(t, "after")
			d, err := a.Dossier(t.Context(), id, store.MemberFilter{Search: query, After: after, Limit: 20})
			require.NoError(t, err)
			positions := slices.DeleteFunc(a.expect(id, query), func(p int64) bool { return p <= after })
			require.Len(t, d.Page, min(20, len(positions)))
			require.Equal(t, len(positions) > 20, d.Next != 0)
			for n, member := range d.Page {
				require.Equal(t, positions[n], member.Position)
			}
		})
	})
}

func TestSearchFoldsLettersThatHaveTwoLowerCases(t *testing.T) {
	a := newArchive(t, store.Config{Dir: t.TempDir()})
	a.join(t, a.add(t, "ΔΊΣΚΟΣ"), "pod", 1)
	ids, _ := a.search(t, "δίσκος", 1)
	assert.Equal(t, []int64{1}, ids)
}

func TestAlertsThatReusePrunedIDsAreFound(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		a := newArchive(t, cfg)
		a.join(t, a.add(t, "Old"), "pod", 2000)
		require.NoError(t, a.Index(t.Context()))
		a.prune(t, a.open...)
		a.join(t, a.add(t, "New"), "pod", 1)
		ids, pages := a.search(t, "pod", 1)
		assert.Equal(t, []int64{2}, ids)
		assert.Equal(t, 1, pages, "nothing is left of the old one")
	})
}

func TestACostlySearchIsSpreadOverPagesAndMissesNothing(t *testing.T) {
	a := newArchive(t, store.Config{Dir: t.TempDir()})
	padding := strings.Repeat(" padding", 500)
	names := slices.Repeat([]string{"left", "right"}, 1536)
	var want []int64
	for id := len(names); id > 0; id -= 128 { // Some are at the edge of a block, where a page ends.
		names[id-1], want = "right left", append(want, int64(id))
	}
	a.join(t, a.add(t, names...), padding, len(names))
	ids, pages := a.search(t, "left right", 50)
	assert.Equal(t, want, ids)
	assert.Greater(t, pages, 1)

	ids, pages = a.search(t, "absent", 50)
	assert.Empty(t, ids)
	assert.Equal(t, 1, pages, "the filters spare it the reading")
}

func TestSearchesThatIndexAtOnceEachFindEverything(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		a := newArchive(t, cfg)
		a.join(t, a.add(t, "A", "B"), "pod", 10_000)
		var searches sync.WaitGroup
		for range 8 {
			searches.Go(func() {
				d, err := a.Dossier(t.Context(), 2, store.MemberFilter{Search: "999x", Limit: 50})
				if assert.NoError(t, err) {
					assert.Len(t, d.Page, 10)
				}
			})
		}
		searches.Wait()
	})
}

func TestTheFiringListIsTheSameWhetherFewOrManyFire(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		a := newArchive(t, cfg)
		var want []int64
		for _, n := range []int{30, 3 * store.MaxTally} {
			added := a.add(t, make([]string, n)...)
			for k, i := range added {
				switch i.Members = 1; k % 3 {
				case 0:
					i.Seen, want = i.Seen.Add(-time.Duration(k)*time.Second), slices.Insert(want, 0, i.ID)
				case 1:
					i.Resolved = 1
				case 2:
					i.Seen = i.Seen.Add(-store.Expiry - time.Minute)
				}
			}
			require.NoError(t, a.Write(t.Context(), func(tx *store.Tx) error { return tx.SaveIncidents(added...) }))
			got, _ := a.browse(t, store.Filter{Firing: true, Limit: n / 7})
			assert.Equal(t, want, got)
			tally, err := a.Tally(t.Context())
			require.NoError(t, err)
			assert.Equal(t, min(len(want), store.MaxTally), tally.Firing)
		}
	})
}
