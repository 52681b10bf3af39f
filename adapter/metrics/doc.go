// Package metrics gives Prometheus collectors for the library's guards. Each
// function returns one, for the caller's own registry:
//
//	registry.MustRegister(metrics.Breaker("payments", b), metrics.Tracker(t))
//
// A collector reads its guard's snapshot during a scrape and keeps nothing. So a
// gauge is right with no traffic, and a key's series go when the key is evicted.
//
// The name becomes the label "name", and tells guards of one kind apart. A nil
// guard is reported as an idle one. A name, key or subsystem that is not valid
// UTF-8, or that starts with a double quote, is quoted as by [strconv.Quote].
package metrics
