package process

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// A group of its own keeps Ctrl-C from the child, so that the parent can stop things in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// awaitStop returns once every thread of a child has stopped or ended, and leaves its exit status to be collected.
func awaitStop(pid int) error {
	for {
		if err := unix.Waitid(unix.P_PID, pid, &unix.Siginfo{}, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
