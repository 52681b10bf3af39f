package breaker

import (
	"context"

	"github.com/breakwater/breakwater/internal/fault"
)

// Do calls fn if b admits the call, and settles the permit as [Permit.Done]
// does, except that ctx is the judge of cancellation:
//
//   - If ctx has already ended, Do returns its error and calls nothing.
//   - If ctx is cancelled during the call, there is no verdict.
//   - If its deadline passes during the call, that is a failure. So is
//     context.Canceled from fn while ctx is live.
//
// A panic or runtime.Goexit in fn is a failure, and goes on unwinding. A probe's
// context ends at [Permit.Deadline] or when fn returns, so a result that must
// outlive fn, such as a stream, needs [Breaker.Acquire].
func Do[T any](ctx context.Context, b *Breaker, fn func(context.Context) (T, error)) (value T, err error) {
	if err = ctx.Err(); err != nil {
		return value, err
	}
	if b == nil {
		return fn(ctx)
	}
	p := Permit{period: b.period.Load()}
	if p.period.shortcut.Load() != admitAll { // Spares a healthy call the call of admit.
		p.period = nil
		if _, err = b.admit(&p); err != nil {
			return value, err
		}
		if p.period == nil {
			return fn(ctx)
		}
	}

	returned := false
	defer func() {
		if !returned {
			p.settle(Failure, ErrPanic, 0)
		}
	}()
	if p.probe {
		value, err = probe(ctx, &p, fn)
	} else {
		value, err = fn(ctx)
	}
	returned = true

	if ended := ctx.Err(); err != nil || ended != nil {
		p.judgeIn(ended, err)
	} else if !p.period.spotless() {
		p.succeed()
	}
	return value, err
}

func probe[T any](ctx context.Context, p *Permit, fn func(context.Context) (T, error)) (T, error) {
	deadline, _ := p.Deadline()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return fn(ctx)
}

// judgeIn is judge for a caller whose context has the error ended.
func (p *Permit) judgeIn(ended, err error) {
	if ended == context.Canceled { //nolint:errorlint // Context.Err wraps nothing.
		p.settle(Ignored, nil, 0)
		return
	}
	if err == nil {
		err = ended
	}
	p.judge(err, func(err error) bool {
		return fault.Blameless(err) && (fault.Permanent(err) || fault.Rejected(err))
	})
}
