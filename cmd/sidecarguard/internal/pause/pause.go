// Package pause is the commands pause and resume, which set and remove sidecarguard.io/do-not-heal.
package pause

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// Result is what is on hold after a pause or a resume.
type Result struct {
	before, after   cluster.Hold
	wasHeld, isHeld bool
	// wider holds also cover the object, and widerErr is why they could not be read.
	wider    []cluster.Hold
	widerErr error
	// unseen says why the controller may not see the hold.
	unseen error
}

// Pause puts a hold on the workload that the arguments name, on the namespace of -n, or on the whole cluster. A zero time is no end.
func Pause(ctx context.Context, flags *kube.Flags, args []string, until time.Time) (*Result, error) {
	return changeHold(ctx, flags, args, func(t *target) error { return t.pause(ctx, until) })
}

// Resume ends the hold that Pause would set.
func Resume(ctx context.Context, flags *kube.Flags, args []string) (*Result, error) {
	return changeHold(ctx, flags, args, func(t *target) error { return t.resume(ctx) })
}

func changeHold(ctx context.Context, flags *kube.Flags, args []string, change func(*target) error) (*Result, error) {
	t, err := findTarget(ctx, flags, args)
	if err != nil {
		return nil, err
	}
	r, now := &Result{}, time.Now()
	r.before, r.wasHeld = cluster.HoldOn(t.object, t.controllerNamespace, now)
	if err := change(t); err != nil {
		return nil, err
	}
	r.after, r.isHeld = cluster.HoldOn(t.object, t.controllerNamespace, now)
	r.wider, r.widerErr = t.widerHolds(ctx, now)
	if r.isHeld {
		r.unseen = t.checkSeen(ctx)
	}
	return r, nil
}

// Violated is false, since nothing is judged.
func (r *Result) Violated() bool { return false }

// Incomplete says why the hold may have no effect, or a wider one may be missing from the result.
func (r *Result) Incomplete() error { return cmp.Or(r.unseen, r.widerErr) }

// Print writes the result for a person.
func (r *Result) Print(p *terminal.Printer, _ terminal.Commands) {
	set := "Healing is on hold for"
	if r.unseen != nil {
		set = "Marked"
	}
	switch {
	case r.isHeld && r.wasHeld && r.before != r.after:
		p.Linef(terminal.Plain, "%s %s, %s. Before, it was held %s.", set, r.after.Subject(), r.after.End(), r.before.End())
	case r.isHeld:
		p.Linef(terminal.Plain, "%s %s, %s.", set, r.after.Subject(), r.after.End())
	case r.wasHeld:
		p.Linef(terminal.Plain, "Ended the hold on %s.", r.after.Subject())
	default:
		p.Linef(terminal.Plain, "There was no hold on %s.", r.after.Subject())
	}
	for _, hold := range r.wider {
		p.Linef(terminal.Warning, "Healing stays on hold for %s, %s.", hold.Subject(), hold.End())
	}
}

// EndAfter reads the value of --for.
func EndAfter(value string, now time.Time) (time.Time, error) {
	duration, err := time.ParseDuration(value)
	if err != nil || duration < time.Second {
		return time.Time{}, fmt.Errorf("--for: %q is no duration of a second or more: write hours, minutes and seconds, such as 90m, or 48h for two days", value)
	}
	return now.Add(duration).Round(time.Second), nil
}

// EndAt reads the value of --until.
func EndAt(value string, now time.Time) (time.Time, error) {
	switch _, end := v1alpha1.ParseHold(value); {
	case end.IsZero():
		return end, fmt.Errorf("--until: %q is neither a date, such as 2030-01-31, nor a time with its zone, such as 2030-01-31T18:00:00+01:00", value)
	case !end.After(now):
		return end, fmt.Errorf("--until: %s has passed", value)
	default:
		return end, nil
	}
}
