package pipeline

import "time"

// dispatch starts a worker for t, or queues it. The caller holds p.mu.
func (p *Pool[J, R]) dispatch(t *task[J]) {
	if p.stats.Running == p.config.Workers {
		p.ready.push(t)
		return
	}
	p.stats.Running++
	go p.work(t)
}

// work runs tasks until none is ready.
func (p *Pool[J, R]) work(t *task[J]) {
	var a attempt[J, R]
	defer func() {
		if t == nil {
			return
		}
		// A callback called runtime.Goexit: a new goroutine takes this one's place.
		if next := p.advance(t, &a.result); next != nil {
			go p.work(next)
		}
	}()
	for t != nil {
		a = attempt[J, R]{runner: p.runner, ticket: t.ticket}
		a.run(p.jobs)
		t = p.advance(t, &a.result)
	}
}

// advance deals with the result of t, and returns the worker's next task.
func (p *Pool[J, R]) advance(t *task[J], result *Result[J, R]) *task[J] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if result.Next == nil || result.Outcome == Interrupted {
		p.finish(result.Next != nil)
	} else {
		t.ticket, t.due = *result.Next, time.Now().Add(result.RetryAfter)
		if p.jobs.Err() != nil {
			go p.leave([]*task[J]{t})
		} else {
			p.delayed[t] = time.AfterFunc(result.RetryAfter, func() { p.wake(t) })
		}
	}
	next := p.ready.pop()
	if next == nil {
		p.stats.Running--
	}
	return next
}

func (p *Pool[J, R]) wake(t *task[J]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, waiting := p.delayed[t]; waiting { // or else evacuate has taken it
		delete(p.delayed, t)
		p.dispatch(t)
	}
}

// finish counts a job out. The caller holds p.mu.
func (p *Pool[J, R]) finish(leftOver bool) {
	p.stats.Pending--
	p.stats.Finished++
	if leftOver {
		p.stats.LeftOver++
	}
	if p.stopping.Load() && p.stats.Pending == 0 {
		close(p.drained)
	}
}

// evacuate cancels the running jobs and hands over the waiting ones.
func (p *Pool[J, R]) evacuate() {
	p.mu.Lock()
	p.abort(ErrStopped)
	var tasks []*task[J]
	for t := p.ready.pop(); t != nil; t = p.ready.pop() {
		tasks = append(tasks, t)
	}
	for t, timer := range p.delayed {
		timer.Stop()
		tasks = append(tasks, t)
	}
	clear(p.delayed)
	p.mu.Unlock()
	p.leave(tasks)
}

// leave gives tasks that will not run to OnResult. It goes on from a defer, so
// that it reaches them all even if OnResult calls runtime.Goexit.
func (p *Pool[J, R]) leave(tasks []*task[J]) {
	defer func() {
		if len(tasks) > 0 {
			p.leave(tasks)
		}
	}()
	for len(tasks) > 0 {
		t := tasks[0]
		tasks = tasks[1:]
		p.leaveOne(t)
	}
}

func (p *Pool[J, R]) leaveOne(t *task[J]) {
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.finish(true)
	}()
	p.runner.onResult(&Result[J, R]{
		Job: t.ticket.Job, Err: interruption(p.jobs), Outcome: Interrupted, Replayed: t.ticket.refusals > 0,
		Next: &t.ticket, RetryAfter: max(time.Until(t.due), 0),
	})
}
