package heal

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// leaseRecheck is how often the lease is read, and bounds each read. A dead controller's reports stand still, whatever they say.
const leaseRecheck = 10 * time.Second

// workload is one that is followed.
type workload struct {
	model.Ref
	kind         schema.GroupVersionKind
	needsRequest bool
	// requestedAt is zero where no request covers it, and refusal is why none could be made.
	requestedAt time.Time
	refusal     error

	standing
	// since is when the standing began, and settled tells that it has lasted long enough to be the answer.
	since   time.Time
	settled bool
	// stirred tells that a workload was being healed beside it since then.
	stirred bool
	// said is its latest line.
	said string
}

func (w *workload) String() string { return terminal.Workload(w.Kind, w.Name) }

// forKubectl adds the group to a kind whose name another may have too.
func (w *workload) forKubectl() string {
	if model.IsOwnerKind(w.GroupKind) {
		return w.String()
	}
	return terminal.Workload(w.GroupKind.String(), w.Name)
}

// see takes the latest standing. While stirring holds, one that may pass does not age. It tells whether the standing is due to be the answer.
func (w *workload) see(next standing, stirring bool, now time.Time) (due bool) {
	if w.since.IsZero() || next.outcome != w.outcome || next.reason != w.reason || next.pods != w.pods {
		w.since, w.settled, w.stirred = now, false, false
	}
	w.standing = next
	if next.mayPass && stirring {
		w.since, w.stirred = now, true
	}
	if w.stirred && next.reason == v1alpha1.ReasonReplacementRefused {
		next.patience = reprobePatience // the other's old pod may have filled the quota
	}
	return !w.settled && next.outcome != healing && now.Sub(w.since) >= next.patience
}

// line says how it stands, or is empty while that is in doubt.
func (w *workload) line() (terminal.Tone, string) {
	switch {
	case w.settled && w.outcome == healed:
		return terminal.Good, fmt.Sprintf("%s is healed.", w)
	case w.settled && w.outcome == held:
		return terminal.Bad, fmt.Sprintf("%s is held (%s): %s", w, w.reason, w.message)
	case w.settled:
		return terminal.Warning, fmt.Sprintf("%s is not known to be healed (%s): %s", w, w.reason, w.message)
	case w.outcome != healing && !w.mayPass:
		return terminal.Plain, ""
	case w.pods > 0:
		return terminal.Plain, fmt.Sprintf("%s has %s to replace (%s): %s", w, text.Count(w.pods, "pod"), w.reason, w.message)
	}
	return terminal.Plain, fmt.Sprintf("%s (%s): %s", w, w.reason, w.message)
}

// follow returns once every workload has its answer, at the time-out, or on Ctrl-C.
func (h *healer) follow(ctx context.Context) {
	defer h.Progress.Clear()
	waiting, began := ctx, time.Now()
	if h.Timeout > 0 {
		var cancel func()
		waiting, cancel = context.WithTimeout(ctx, h.Timeout)
		defer cancel()
	}
	clock := time.NewTicker(time.Second) // for patience and the progress line; it makes no request
	defer clock.Stop()
	lease := time.NewTicker(leaseRecheck)
	defer lease.Stop()
	for h.look(waiting); h.open() > 0; h.look(waiting) {
		h.Progress.Showf("Waiting for %s, %s so far", text.Count(h.open(), "workload"), time.Since(began).Round(time.Second))
		select {
		case <-h.mirror.Changed():
		case <-clock.C:
		case <-lease.C:
			if h.checkController(waiting); h.dead != "" {
				h.stopped = "ended for want of a controller"
				return
			}
		case <-waiting.Done():
			h.stopWaiting(errors.Is(waiting.Err(), context.DeadlineExceeded))
			h.checkController(ctx)
			return
		}
	}
	h.checkController(ctx)
}

// look judges each workload by the reports as they are now.
func (h *healer) look(ctx context.Context) {
	reports, err := h.reports(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil && !h.blind {
		h.say(terminal.Warning, "Lost sight of the reports, and trying again: %s", err)
	}
	now := time.Now()
	if h.blind = err != nil; h.blind {
		for _, w := range h.workloads {
			w.since = now
		}
		return
	}
	othersStir := false
	for _, report := range reports {
		othersStir = othersStir || holdsUpOthers(report)
	}
	for _, w := range h.workloads {
		if w.see(w.judge(reports[w.Ref]), othersStir, now) {
			w.since, w.settled = now, !w.mayPass || !h.podsStir(ctx, w.Ref)
		}
		h.tell(w)
	}
}

func (w *workload) judge(report *v1alpha1.SidecarReportStatus) standing {
	if w.refusal != nil {
		return standing{outcome: unknown, reason: "NoRequest", message: w.refusal.Error()}
	}
	return judge(report, w.requestedAt)
}

func (h *healer) tell(w *workload) {
	if tone, line := w.line(); line != "" && line != w.said {
		w.said = line
		h.say(tone, "%s", line)
	}
}

// podsStir tells whether one of a workload's pods is on its way. For a user who may not read them, none is.
func (h *healer) podsStir(ctx context.Context, ref model.Ref) bool {
	w, err := cache.Load(ctx, h.client, ref, model.Compared{})
	if err != nil || w == nil {
		return err != nil && !apierrors.IsForbidden(err)
	}
	now, err := h.flags.ServerTime(ctx)
	return err != nil || anyOnItsWay(w, now)
}

// stopWaiting takes for the answer each standing that cannot pass by itself.
func (h *healer) stopWaiting(timedOut bool) {
	h.stopped = "was interrupted"
	if timedOut {
		h.stopped = "timed out after " + h.Timeout.String()
	}
	for _, w := range h.workloads {
		if timedOut && !h.blind && w.outcome != healing && !w.mayPass {
			w.settled = true
			h.tell(w)
		}
	}
}

// checkController looks for a controller that has died meanwhile, where a workload is left without an answer.
func (h *healer) checkController(ctx context.Context) {
	if h.open()+h.count(unknown) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, leaseRecheck)
	defer cancel()
	if controller, err := h.installed.ReadController(ctx, h.client); err == nil && controller.State == cluster.Dead {
		h.dead = controller.Message
	}
}
