// Package pipeline runs jobs that call something slow, costly and fallible. It
// composes a cooldown, a storm detector, a breaker and two digests, each
// optional, so that duplicates cost nothing, an outage causes no stampede and
// no accepted job goes unreported.
//
// Most callers make a [Runner] and submit jobs to a [Pool]. Those with a job
// queue of their own call [Runner.Admit], store the [Ticket], and later give it
// to [Runner.Process].
package pipeline
