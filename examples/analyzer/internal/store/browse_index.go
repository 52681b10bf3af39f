package store

import (
	"context"
	"maps"
	"slices"
)

// Index packs episodes once minUnindexed are waiting, and at most maxUnindexed
// in a transaction. Search reads the waiting ones from the episodes table.
const (
	minUnindexed = 4 * blockLines
	maxUnindexed = 32 * blockLines
)

// Index brings the search index up to date. It is kept apart from intake, which
// it would slow. A search calls it first, so calling it every few seconds as
// well only keeps searches quick.
func (s *Store) Index(ctx context.Context) error {
	for {
		var indexed, latest int64
		err := one(s.read(ctx), `SELECT last_indexed, (SELECT COALESCE(MAX(id), 0) FROM episodes) FROM bookkeeping`, nil, &indexed, &latest)
		if err != nil || latest-indexed < minUnindexed {
			return err
		}
		episodes, err := searchables(s.read(ctx), indexed)
		if err != nil || len(episodes) == 0 {
			return err
		}
		end := episodes[len(episodes)-1]
		blocks := pack(episodes)
		filters := make([][]byte, len(blocks))
		for n := range blocks {
			filters[n] = blocks[n].filter()
		}
		err = s.Write(ctx, func(tx *Tx) error {
			// Another caller may have been quicker, or Prune may have freed these IDs.
			won, err := tx.count(`UPDATE bookkeeping SET last_indexed = ? WHERE last_indexed = ?
				AND EXISTS (SELECT 1 FROM episodes WHERE id = ? AND incident_id = ?)`, end.id, indexed, end.id, end.incident)
			for n := 0; err == nil && won > 0 && n < len(blocks); n++ {
				err = tx.addBlock(&blocks[n], filters[n])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}

// searchables returns the first episodes whose ID is above after.
func searchables(q querier, after int64) ([]searchable, error) {
	return all(q, func(e *searchable) []any { return []any{&e.id, &e.incident, &e.position, &e.heading, &e.line} },
		`SELECT id, incident_id, position,
			(SELECT severity || ' ' || name || ' ' || scope FROM incidents i WHERE i.id = incident_id), subject || ' ' || fingerprint
		FROM episodes WHERE id > ? ORDER BY id LIMIT ?`, after, maxUnindexed)
}

func (tx *Tx) addBlock(b *block, filter []byte) error {
	err := one(tx, `INSERT INTO search_blocks (first_incident, last_incident, grams) VALUES (?, ?, ?) RETURNING id`,
		[]any{b.first, b.last, filter}, &b.id)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO search_texts (block_id, body) VALUES (?, ?)`, b.id, b.text)
}

// take returns the first of blocks with its text, of which one that was pruned
// meanwhile has none. It reads a few ahead, to save round trips.
func take(q querier, blocks []block) (first block, err error) {
	if blocks[0].id != 0 {
		ahead := map[int64]*block{}
		for n := range min(len(blocks), 16) {
			if b := &blocks[n]; b.id != 0 {
				ahead[b.id], b.id = b, 0
			}
		}
		var texts []block
		texts, err = allFor(q, bulk[int64]{
			text: `SELECT block_id, body FROM search_texts WHERE block_id IN ({{rows}})`,
			row:  `?`, values: itself[int64],
		}, slices.Collect(maps.Keys(ahead)), func(b *block) []any { return []any{&b.id, &b.text} })
		for _, loaded := range texts {
			ahead[loaded.id].text = loaded.text
		}
	}
	first, blocks[0].text = blocks[0], ""
	return first, err
}

// pruneSearch follows a deletion of incidents. It drops the blocks that have
// none left, and lowers last_indexed, since SQLite uses the highest IDs again.
func (tx *Tx) pruneSearch() error {
	err := tx.exec(`UPDATE bookkeeping SET last_indexed = (SELECT COALESCE(MAX(id), 0) FROM episodes WHERE id <= last_indexed)`)
	if err != nil {
		return err
	}
	ids, err := all(tx, only[int64], `SELECT id FROM search_blocks
		WHERE NOT EXISTS (SELECT 1 FROM incidents i WHERE i.id BETWEEN first_incident AND last_incident)`)
	if err != nil {
		return err
	}
	return tx.deleteRows(ids, `search_texts WHERE block_id`, `search_blocks WHERE id`)
}
