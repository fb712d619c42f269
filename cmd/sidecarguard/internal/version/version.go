// Package version is the command version, and knows which build this program is.
package version

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// patience keeps a cluster that does not answer from holding up the command's own version.
const patience = 5 * time.Second

// Result is what the command prints.
type Result struct {
	Command    v1alpha1.Build `json:"command"`
	Controller v1alpha1.Build `json:"controller,omitzero"`
	// Note says why the controller's version is not known, or may be out of date.
	Note string `json:"note,omitempty"`
}

// Read never fails, since scripts ask for the version on machines that have no cluster.
func Read(ctx context.Context, flags *kube.Flags) *Result {
	// A credential plugin heeds no context, and may wait for a login.
	answer := make(chan *Result, 1)
	go func() { answer <- resultOf(readController(ctx, flags)) }()
	select {
	case r := <-answer:
		return r
	case <-ctx.Done():
		return resultOf(cluster.Controller{}, ctx.Err())
	case <-time.After(patience):
		return resultOf(cluster.Controller{}, fmt.Errorf("the cluster did not answer within %s", patience))
	}
}

func resultOf(controller cluster.Controller, err error) *Result {
	r := &Result{Command: Own()}
	switch r.Controller = controller.Build; {
	case err != nil:
		r.Note = "The controller's version is not known: " + err.Error()
	case controller.State != cluster.Alive:
		r.Note = controller.Message
	case r.Controller.Version == "":
		r.Note = "The controller is running, but is of a release that does not state its version."
	}
	return r
}

func readController(ctx context.Context, flags *kube.Flags) (cluster.Controller, error) {
	c, err := flags.Connect()
	if err != nil {
		return cluster.Controller{}, err
	}
	in, err := cluster.ReadInstalled(ctx, c)
	if in.NoCRDs {
		err = errors.New("sidecarguard is not installed in this cluster")
	}
	if err != nil {
		return cluster.Controller{}, err
	}
	return in.ReadController(ctx, c)
}

// Violated implements kube.Findings.
func (*Result) Violated() bool { return false }

// Incomplete implements kube.Findings.
func (*Result) Incomplete() error { return nil }

// Print writes a line for each program.
func (r *Result) Print(p *terminal.Printer, _ terminal.Commands) {
	line := func(program string, b v1alpha1.Build) {
		p.Linef(terminal.Plain, "%s version %s (commit %s)", program, b.Version, cmp.Or(b.Commit, "unknown"))
	}
	line("sidecarguard", r.Command)
	if r.Controller.Version != "" {
		line("controller", r.Controller)
	}
	if r.Note != "" {
		p.Linef(terminal.Plain, "%s", r.Note)
	}
}
