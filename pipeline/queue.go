package pipeline

import "time"

// task is a job in a Pool.
type task[J any] struct {
	ticket Ticket[J]
	urgent bool
	due    time.Time // zero until it has been delayed
	next   *task[J]
}

// queue yields urgent tasks first, and otherwise keeps their order.
type queue[J any] struct {
	urgent, normal lane[J]
	len            int
}

type lane[J any] struct{ head, tail *task[J] }

func (q *queue[J]) lane(urgent bool) *lane[J] {
	if urgent {
		return &q.urgent
	}
	return &q.normal
}

func (q *queue[J]) push(t *task[J]) {
	l := q.lane(t.urgent)
	if l.head == nil {
		l.head = t
	} else {
		l.tail.next = t
	}
	l.tail = t
	q.len++
}

// pop returns nil if the queue is empty.
func (q *queue[J]) pop() *task[J] {
	l := q.lane(q.urgent.head != nil)
	t := l.head
	if t == nil {
		return nil
	}
	if l.head, t.next = t.next, nil; l.head == nil {
		l.tail = nil
	}
	q.len--
	return t
}
