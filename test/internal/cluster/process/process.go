// Package process runs the programs of a local cluster as children that log to
// a file, on loopback ports that stay theirs across restarts.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	stopTimeout  = 30 * time.Second
	startTimeout = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// Process is one run of a program.
type Process struct {
	// LogPath is the file that takes its standard output and error.
	LogPath string

	cmd  *exec.Cmd
	done chan struct{}
	exit error
}

// Start runs a program with env added to ours, appending its output to logPath.
func Start(logPath string, env []string, program string, args ...string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(program, args...) //nolint:noctx // It outlives the call that starts it.
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes()
	p := &Process{LogPath: logPath, cmd: cmd, done: make(chan struct{})}

	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends, so hold on to it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.exit = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", program, err)
	}
	return p, nil
}

// Pid is the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has not ended yet.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// ExitCode waits for the process to end. It is -1 where a signal ended it.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and fails unless the process then exits with status 0.
func (p *Process) Stop() error {
	if err := errors.Join(p.signal(syscall.SIGTERM), p.Thaw()); err != nil {
		return err
	}
	select {
	case <-p.done:
		if p.exit != nil {
			return fmt.Errorf("%s did not stop cleanly: %w", p.name(), p.exit)
		}
		return nil
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s was still running %s after SIGTERM", p.name(), stopTimeout)
	}
}

// Kill ends the process at once, as a crash would, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only where the process has ended already.
	<-p.done
}

// Freeze suspends the process until Thaw. It waits for that, since threads run on for a while after the signal.
func (p *Process) Freeze() error {
	if err := p.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return awaitStop(p.Pid())
}

// Thaw resumes a frozen process.
func (p *Process) Thaw() error { return p.signal(syscall.SIGCONT) }

// Logs is everything that the process has printed.
func (p *Process) Logs() string {
	text, err := os.ReadFile(p.LogPath)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(text)
}

// Tail is the last n lines of Logs.
func (p *Process) Tail(n int) string {
	lines := strings.Split(strings.TrimSpace(p.Logs()), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// Await polls until check passes, and gives up early if the process ends.
func (p *Process) Await(ctx context.Context, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, func(ctx context.Context) (bool, error) {
		if !p.Running() {
			return false, fmt.Errorf("it ended with %s", p.cmd.ProcessState)
		}
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w\nits log ends:\n%s", p.name(), errors.Join(err, last), p.Tail(20))
	}
	return nil
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func (p *Process) signal(sig syscall.Signal) error {
	if err := p.cmd.Process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signalling %s: %w", p.name(), err)
	}
	return nil
}
