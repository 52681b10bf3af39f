package store

import (
	"context"
	"database/sql"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// querier is a transaction, or the pool that Store.read gives. Queries mark
// their arguments with ?.
type querier interface {
	query(read func(*sql.Rows) error, query string, args ...any) error
}

type reader struct {
	ctx   context.Context
	store *Store
}

func (s *Store) read(ctx context.Context) querier { return reader{ctx, s} }

func (r reader) query(read func(*sql.Rows) error, query string, args ...any) error {
	ctx, cancel := r.store.dialect.bound(r.ctx)
	defer cancel()
	rows, err := r.store.db.QueryContext(ctx, r.store.dialect.bind(query), args...)
	if err != nil {
		return err
	}
	return each(rows, read)
}

func each(rows *sql.Rows, read func(*sql.Rows) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := read(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// all returns a query's rows. fields says where in a T each column goes.
func all[T any](q querier, fields func(*T) []any, query string, args ...any) (found []T, err error) {
	var row, zero T
	columns := fields(&row)
	err = q.query(func(rows *sql.Rows) error {
		row = zero
		err := rows.Scan(columns...)
		found = append(found, row)
		return err
	}, query, args...)
	if err != nil {
		return nil, err
	}
	return found, nil
}

// only is the fields of a row that has one column.
func only[T any](value *T) []any { return []any{value} }

// one scans a query's single row into columns, or returns sql.ErrNoRows.
func one(q querier, query string, args []any, columns ...any) error {
	rows, err := all(q, func(*struct{}) []any { return columns }, query, args...)
	if err == nil && len(rows) == 0 {
		return sql.ErrNoRows
	}
	return err
}

// A bulk statement handles many items in a few round trips. In its text,
// {{rows}} stands for the list of row, once for each item.
type bulk[T any] struct {
	text, row string
	values    func(args []any, item T) []any // appends one item's arguments
}

// maxChunk is the most items in one statement. Chunks are powers of two, so that
// few statements need preparing.
const maxChunk = 64

func (b bulk[T]) chunks(items []T, run func(query string, args []any) error) error {
	var args []any
	var query string
	for size := 0; len(items) > 0; items = items[size:] {
		if next := min(maxChunk, 1<<(bits.Len(uint(len(items)))-1)); next != size {
			size = next
			query = strings.Replace(b.text, "{{rows}}", b.row+strings.Repeat(","+b.row, size-1), 1)
		}
		args = args[:0]
		for _, item := range items[:size] {
			args = b.values(args, item)
		}
		if err := run(query, args); err != nil {
			return err
		}
	}
	return nil
}

func (b bulk[T]) exec(tx *Tx, items []T) error {
	return b.chunks(items, func(query string, args []any) error { return tx.exec(query, args...) })
}

// allFor returns the rows of a bulk query.
func allFor[T, Row any](q querier, b bulk[T], items []T, fields func(*Row) []any) (found []Row, err error) {
	err = b.chunks(items, func(query string, args []any) error {
		rows, err := all(q, fields, query, args...)
		found = append(found, rows...)
		return err
	})
	return found, err
}

// itself is the values of an item that is its own only argument.
func itself[T any](args []any, item T) []any { return append(args, item) }

// millis scans Unix milliseconds. NULL is the zero time.
type millis time.Time

func when(t *time.Time) sql.Scanner { return (*millis)(t) }

func (m *millis) Scan(column any) error {
	switch n := column.(type) {
	case nil:
		*m = millis{}
	case int64:
		*m = millis(time.UnixMilli(n).UTC())
	default:
		return fmt.Errorf("a time is stored as %T", column)
	}
	return nil
}

// document scans JSON. NULL leaves the value as it is.
type document[T any] struct{ value *T }

func fromJSON[T any](value *T) sql.Scanner { return document[T]{value} }

func (d document[T]) Scan(column any) error {
	switch text := column.(type) {
	case nil:
		return nil
	case string:
		return json.Unmarshal([]byte(text), d.value)
	}
	return fmt.Errorf("a document is stored as %T", column)
}

// Encode returns value as a JSON column holds it. It is not encoding/json, which
// would take a third of the time of intake.
func Encode[T any](value *T) (string, error) {
	text, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return string(text), err
}

// storable makes outside text fit a text column. PostgreSQL would refuse it,
// and so fail the whole transaction, for a NUL or for invalid UTF-8.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "\uFFFD")
}
