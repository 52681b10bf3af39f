package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"strings"

	"github.com/pressly/goose/v3"
)

// The files are in the order of their names. A released one never changes.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

func migrate(ctx context.Context, db *sql.DB, d dialect) error {
	migrations, err := loadMigrations(d)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(d.goose, db, nil, goose.WithGoMigrations(migrations...), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	// goose's own lock would not cover the check of the version.
	if d.migrating != "" {
		lock, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = lock.Rollback() }() // A lost connection frees the lock too.
		if _, err := lock.ExecContext(ctx, d.migrating); err != nil {
			return err
		}
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("the database has format version %d, and this release knows versions up to %d: run a newer release", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}

func loadMigrations(d dialect) ([]*goose.Migration, error) {
	files, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	migrations := make([]*goose.Migration, len(files))
	for i, file := range files {
		script, err := migrationFiles.ReadFile("migrations/" + file.Name())
		if err != nil {
			return nil, err
		}
		migrations[i] = goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, strings.ReplaceAll(string(script), "{{id}}", d.id))
			return err
		}}, nil)
	}
	return migrations, nil
}
