// Package health serves a [degrade.Tracker] over HTTP: a live page for people,
// the health map as JSON, a stream of changes, and an operator's actions.
//
// A [Handler] routes on the last segment of the path, so it works under any
// prefix, stripped or not:
//
//	GET  PREFIX/              the page
//	GET  PREFIX/degradation   the health map
//	GET  PREFIX/events        server-sent events
//	POST PREFIX/probe?subsystem=NAME, and likewise pause, resume and approve
//
// It lets anyone read, and a subsystem's reason may be the text of an error. Put
// the whole prefix behind authentication, or on a private port.
package health
