package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
)

// searchBytes is how much text a search for incidents reads for one page. Only
// words that are each common, and seldom occur together, use it up.
const searchBytes = 6 << 20

// candidates returns the blocks that may hold all of words in an incident whose
// ID is from first to last. Stored ones have no text yet.
func (s *Store) candidates(ctx context.Context, words []string, first, last int64) ([]block, error) {
	if err := s.Index(ctx); err != nil {
		return nil, err
	}
	// The waiting episodes are read first: one that is indexed meanwhile is then
	// seen twice, and not missed.
	q := s.read(ctx)
	var indexed int64
	if err := one(q, `SELECT last_indexed FROM bookkeeping`, nil, &indexed); err != nil {
		return nil, err
	}
	waiting, err := searchables(q, indexed)
	if err != nil {
		return nil, err
	}
	blocks := pack(slices.DeleteFunc(waiting, func(e searchable) bool { return e.incident < first || e.incident > last }))

	type stored struct {
		block
		passed bool
	}
	bits := slices.Collect(grams(strings.Join(words, " ")))
	rows, err := all(q, func(b *stored) []any { return []any{&b.id, &b.first, &b.last, sieve{bits, &b.passed}} },
		`SELECT id, first_incident, last_incident, grams FROM search_blocks WHERE last_incident >= ? AND first_incident <= ? ORDER BY id`, first, last)
	var passed []block
	for _, row := range rows {
		if row.passed {
			passed = append(passed, row.block)
		}
	}
	return append(passed, blocks...), err
}

// searchIncidents returns the highest IDs below before, up to limit, of the
// incidents that match. If it stopped short of both limit and the oldest
// incident, next is the lowest ID that it searched.
func (s *Store) searchIncidents(ctx context.Context, words []string, before int64, limit int) (ids []int64, next int64, err error) {
	blocks, err := s.candidates(ctx, words, 0, before-1)
	if err != nil {
		return nil, 0, err
	}
	slices.SortFunc(blocks, func(a, b block) int { return cmp.Compare(b.last, a.last) })
	// rank counts the IDs found that are above id.
	rank := func(id int64) (above int, found bool) {
		return slices.BinarySearchFunc(ids, id, func(a, b int64) int { return cmp.Compare(b, a) })
	}
	read := 0
	for n, b := range blocks {
		// Every incident above b.last has been searched in full.
		settled, _ := rank(b.last)
		if settled >= limit {
			break
		}
		if read > searchBytes && b.last+1 < before {
			ids, next = ids[:settled], b.last+1
			break
		}
		if through, _ := rank(b.first - 1); int64(through-settled) > min(b.last, before-1)-b.first {
			continue // All of its incidents are known to match.
		}
		if b, err = take(s.read(ctx), blocks[n:]); err != nil {
			return nil, 0, err
		}
		read += len(b.text)
		for id := range b.matches(words) {
			if at, found := rank(id); !found && id < before {
				ids = slices.Insert(ids, at, id)
			}
		}
	}
	return ids[:min(len(ids), limit)], next, nil
}

// searchMembers returns the lowest positions above after, up to limit, of the
// members that match.
func (s *Store) searchMembers(ctx context.Context, i *Incident, words []string, after int64, limit int) (positions []int64, err error) {
	heading := strings.Join(searchWords(string(i.Severity)+" "+i.Name+" "+i.Scope), " ")
	if hasAll(words, heading, "") {
		for p := min(after, math.MaxInt64-1) + 1; p <= int64(i.Members) && len(positions) < limit; p++ {
			positions = append(positions, p)
		}
		return positions, nil
	}
	// An incident's blocks are in the order of its members.
	blocks, err := s.candidates(ctx, words, i.ID, i.ID)
	if err != nil {
		return nil, err
	}
	for n := range blocks {
		b, err := take(s.read(ctx), blocks[n:])
		if err != nil {
			return nil, err
		}
		for id, position := range b.matches(words) {
			if id != i.ID || position <= after {
				continue
			}
			if after, positions = position, append(positions, position); len(positions) == limit {
				return positions, nil
			}
		}
	}
	return positions, nil
}
