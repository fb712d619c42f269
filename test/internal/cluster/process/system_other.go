//go:build !linux

package process

import "syscall"

// There is no parent-death signal here, so the child stays in our group, where Ctrl-C reaches it.
func childAttributes() *syscall.SysProcAttr { return nil }

// awaitStop cannot wait here without taking the child's exit status.
func awaitStop(int) error { return nil }
