//go:build !linux

package process

import "syscall"

// There is no parent-death signal here, so the child stays in our group, where Ctrl-C reaches it.
func childAttributes() *syscall.SysProcAttr { return nil }
