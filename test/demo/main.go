// Command demo plays an injector outage on a local cluster, or leaves that
// cluster up as a playground.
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
)

const exitInterrupted = 130

func main() { os.Exit(run()) }

func run() int {
	plays := map[string]func(*stage, context.Context) error{"demo": (*stage).story, "playground": (*stage).playground}
	if len(os.Args) != 2 || plays[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: demo demo|playground")
		return 2
	}
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	// A closed pipe must not end us before the cleanup.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	s := &stage{screen: newScreen(os.Stdout)}
	err := s.open(ctx)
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
