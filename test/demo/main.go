// Command demo plays an injector outage and a restart on a local cluster, or
// leaves that cluster up as a playground.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
)

const exitInterrupted = 130

func main() { os.Exit(run()) }

func run() int {
	plays := map[string]func(*stage, context.Context) error{"demo": (*stage).story, "playground": (*stage).playground}
	if len(os.Args) != 2 || plays[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: demo demo|playground")
		return 2
	}
	cast, err := chooseCast(os.Args[1], os.Getenv("INJECTOR"))
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 2
	}
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	// A closed pipe must not end us before the cleanup.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	s := &stage{screen: newScreen(os.Stdout), cast: cast}
	err = s.open(ctx)
	if err == nil {
		err = plays[os.Args[1]](s, ctx)
	}
	if err != nil && ctx.Err() != nil {
		fmt.Fprintln(os.Stderr, "\nInterrupted.")
		if err := s.close(); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
		}
		return exitInterrupted
	}
	if err != nil && s.controller != nil {
		err = fmt.Errorf("%w\nthe controller's log ends:\n%s", err, s.controller.Tail(20))
	}
	if err := errors.Join(err, s.close()); err != nil {
		fmt.Fprintln(os.Stderr, "\nerror:", err)
		return 1
	}
	return 0
}

// chooseCast starts the program anew in a sandbox, where the cast needs one.
func chooseCast(play, name string) (*cast, error) {
	switch chosen := casts[name]; {
	case chosen == nil:
		return nil, fmt.Errorf("INJECTOR=%s is not known: write INJECTOR=dapr, or leave it out", name)
	case !chosen.sandboxed:
		return chosen, nil
	case play == "playground":
		return nil, fmt.Errorf("INJECTOR=%s runs in a network namespace that your kubectl could not reach: leave it out", name)
	default:
		return chosen, sandbox.Reexec(context.Background())
	}
}
