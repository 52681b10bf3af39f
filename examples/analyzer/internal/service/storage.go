package service

import (
	"context"
	"fmt"
	"net/url"

	"github.com/redis/go-redis/v9"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
)

// openStore opens the database with an outbox for each of channels.
func (p *parts) openStore(ctx context.Context, channels []string) (*store.Store, error) {
	dir, err := p.cfg.Dir()
	if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, store.Config{
		Dir: dir, URL: p.cfg.DatabaseURL.Get(), Channels: channels,
		OnCommit: func(err error) { p.tracker.Observe(triage.Database, p.redactor.Error(err)) },
	})
	if err != nil {
		variable := "DATA_DIR " + dir
		if p.cfg.DatabaseURL.IsSet() {
			variable = "DATABASE_URL"
		}
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	p.onClose(func(context.Context) error { return db.Close() })
	return db, nil
}

// openRedis returns nil if no Redis is configured. It contacts nothing.
func (p *parts) openRedis() (redis.UniversalClient, error) {
	if !p.cfg.RedisURL.IsSet() {
		return nil, nil
	}
	client, err := redisClient(p.cfg.RedisURL.Get())
	if err != nil {
		return nil, fmt.Errorf("REDIS_URL: %w", err)
	}
	p.onClose(func(context.Context) error { return client.Close() })
	return client, nil
}

// redisClient tells Sentinel and Cluster by the options that go-redis gives them.
func redisClient(address string) (redis.UniversalClient, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil:
		return nil, err
	case u.Query().Has("master_name"):
		return connect(address, redis.ParseFailoverURL, redis.NewFailoverClient)
	case u.Query().Has("addr"):
		return connect(address, redis.ParseClusterURL, redis.NewClusterClient)
	}
	return connect(address, redis.ParseURL, redis.NewClient)
}

func connect[Options any, Client redis.UniversalClient](address string, parse func(string) (Options, error), open func(Options) Client) (redis.UniversalClient, error) {
	options, err := parse(address)
	if err != nil {
		return nil, err
	}
	return open(options), nil
}
