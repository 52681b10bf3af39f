//go:build unix

package testserver

import "syscall"

// Freeze stops the server with SIGSTOP: connections stay open, and get no answer.
func (r *Redis) Freeze() { r.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen server go on.
func (r *Redis) Thaw() { r.Signal(syscall.SIGCONT) }
