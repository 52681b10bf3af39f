package testserver

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// Redis is a real server on loopback that keeps nothing on disk.
type Redis struct {
	*Process
	Addr string

	t    testing.TB
	args []string
}

// StartRedis starts a server with any further arguments, and waits for it.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	r := &Redis{Addr: FreeAddr(t), t: t, args: args}
	r.start()
	return r
}

// URL returns the server's address as a redis:// URL.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Restart kills the server, if it runs, and starts an empty one on its port.
func (r *Redis) Restart() {
	r.t.Helper()
	r.Kill()
	r.start()
}

func (r *Redis) start() {
	r.t.Helper()
	args := []string{"--bind", "127.0.0.1", "--port", port(r.Addr), "--save", "", "--dir", r.t.TempDir()}
	r.Process = Start(r.t, exec.Command(Find(r.t, "redis-server", "valkey-server"), append(args, r.args...)...))
	Await(r.t, "Redis at "+r.Addr, func() bool {
		_, err := r.Do("ping")
		return err == nil
	})
}

// Do runs one command on a connection of its own.
func (r *Redis) Do(args ...any) (any, error) {
	// Dialled first, since the client would log and retry a refusal.
	conn, err := net.Dial("tcp", r.Addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	client := redis.NewClient(&redis.Options{
		Addr: r.Addr, MaxRetries: -1, ReadTimeout: Patience,
		Dialer: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	})
	defer client.Close()
	return client.Do(context.Background(), args...).Result()
}

// StartRedisCluster starts a Cluster of three masters, and waits until it serves.
func StartRedisCluster(t testing.TB) []*Redis {
	t.Helper()
	const size, slots = 3, 16384
	var nodes []*Redis
	for i := range size {
		bus := port(FreeAddr(t))
		node := StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", "127.0.0.1")
		_, err := node.Do("cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1)
		require.NoError(t, err)
		for _, earlier := range nodes {
			_, err = earlier.Do("cluster", "meet", "127.0.0.1", port(node.Addr), bus)
			require.NoError(t, err)
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		Await(t, "the Cluster to form", func() bool {
			info, _ := node.Do("cluster", "info")
			return strings.Contains(fmt.Sprint(info), "cluster_state:ok")
		})
	}
	return nodes
}

func port(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }
