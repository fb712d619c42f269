package wake

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

const (
	// longestTick is how often a blocked workload's clock is looked at. No event says that an injector's pod has got a node.
	longestTick = 10 * time.Second
	// maxLetThrough is the bound of a report's letThrough.owners. Each that has its pods makes room for the next.
	maxLetThrough = 100
)

// The first wake leaves time for the policy to be written, and for the API server to load it.
var letThroughBackoff = model.Backoff{First: 2500 * time.Millisecond, Longest: 10 * time.Minute}

// wait is how long one requirement has kept a workload down. A new leader counts from zero, and goes on letting through.
type wait struct {
	counted time.Duration
	// runningAt is when the clock was last looked at. It is zero while the clock stands.
	runningAt time.Time
	// owed tells that a pod is missing which healing took.
	owed bool

	// gaveWay is when the requirement last did. open tells that this lasts, for the owners listed.
	gaveWay time.Time
	open    bool
	owners  []string

	woken time.Time
	wakes int
}

// giveWayClock decides whether one requirement gives way.
type giveWayClock struct {
	*Decision
	judged *compliance.Result
	wait
	lastAttempt *v1alpha1.HealingAttempt
	// refused tells that the requirement blocks one of the workload's owners now.
	refused bool
}

// GiveWay bounds what refusals can cost: it lets a workload through that they have kept mostly down for too long.
// A wait that is over is forgotten. last is the latest healing attempt as it stands now, or nil.
func (d *Decision) GiveWay(last *v1alpha1.HealingAttempt) {
	var waits map[string]wait
	for _, result := range d.Results {
		r := result.Requirement
		g := giveWayClock{Decision: d, judged: result, lastAttempt: last, wait: d.recallWait(r.Name), refused: len(d.blockedBy(r.Name)) > 0}
		if !g.refused && g.counted == 0 && g.gaveWay.IsZero() {
			continue
		}
		var outlook model.GiveWay
		switch after := r.Spec().GiveWayAfter(); {
		case r.Frozen && g.refused:
			g.wait, outlook.Outlook = wait{counted: g.counted}, "The requirement cannot give way, since the controller may not write its policy. See its Ready condition."
		case r.Denies() && after > 0:
			outlook = g.advance(after)
		default:
			g.wait = wait{gaveWay: g.gaveWay}
		}
		if !g.refused && !g.open && len(result.Missing) == 0 {
			g.gaveWay = time.Time{}
		}
		if !g.gaveWay.IsZero() {
			outlook.LetThrough = &v1alpha1.LetThrough{At: metav1.NewTime(g.gaveWay), Owners: g.owners}
		}
		if d.Result.GiveWay == nil {
			d.Result.GiveWay, waits = map[string]model.GiveWay{}, map[string]wait{}
		}
		d.Result.GiveWay[r.Name], waits[r.Name] = outlook, g.wait
	}
	d.Result.State.waits, d.Result.RequeueAt = waits, d.timer.Next
}

func (d *Decision) recallWait(requirement string) wait {
	w, known := d.State.waits[requirement]
	if known || d.Report == nil {
		return w
	}
	w.owed = d.Report.Healing.Failures > 0 && slices.Contains(model.BlockedBy(d.Report), requirement)
	if record := model.LetThrough(d.Report, requirement); record != nil {
		w.gaveWay, w.open = record.At.Time, len(record.Owners) > 0
	}
	return w
}

// blockedBy lists the owners whose pods a requirement refuses.
func (d *Decision) blockedBy(requirement string) (owners []*model.BlockedOwner) {
	for i := range d.Result.Blocked {
		if slices.Contains(d.Result.Blocked[i].By, requirement) {
			owners = append(owners, &d.Result.Blocked[i])
		}
	}
	return owners
}

func (g *giveWayClock) advance(after time.Duration) model.GiveWay {
	down := g.mostlyDown()
	outlook := g.runClock(after, down)
	stillDown := g.refused && down
	if g.open && (!stillDown && g.hasItsPods(after) || g.served()) {
		g.wait = wait{counted: g.counted, gaveWay: g.gaveWay}
	}
	if !g.open {
		return outlook
	}
	g.admitOwners()
	return model.GiveWay{Outlook: "The requirement has given way, and admits them without the sidecar until the workload has its pods."}
}

// runClock counts the time since the last decision, and gives way once that is due.
func (g *giveWayClock) runClock(after time.Duration, down bool) model.GiveWay {
	tick := min(after/5, longestTick)
	switch gap := g.Now.Sub(g.runningAt); {
	case g.runningAt.IsZero():
	case gap > 3*tick+2*time.Second: // this process did not run for most of it
		g.counted += tick
	default:
		g.counted += gap
	}
	g.runningAt, g.owed = time.Time{}, g.owedAPod()
	if g.owed && (!down || after > RefusalPatience) {
		after = RefusalPatience
	}
	// What was counted stands while the workload stays down, so that a rollout does not wait again for each pod.
	if !down && !g.owed || !g.refused && len(g.MissingReplicas)+len(g.judged.Missing) == 0 {
		g.counted = 0
	}
	switch {
	case !g.refused, g.open:
		return model.GiveWay{}
	case !down && !g.owed:
		return model.GiveWay{Outlook: "The requirement gives way only to a workload that is mostly down."}
	case !g.couldRun():
		g.timer.Set(g.Now.Add(tick))
		return model.GiveWay{Outlook: fmt.Sprintf("The requirement gives way after %s of this. That clock stands while no ready node matches the pod, and no pod of the injector has one.", after)}
	case g.counted >= after:
		g.open, g.gaveWay = true, g.Now.Truncate(time.Second)
		return model.GiveWay{}
	}
	g.runningAt = g.Now
	g.timer.Set(g.Now.Add(min(tick, after-g.counted)))
	at := g.Now.Add(after - g.counted).Truncate(time.Second)
	return model.GiveWay{At: at, Outlook: fmt.Sprintf("At %s the requirement gives way, and admits them without the sidecar.", observed.Clock(at))}
}

// wanted is how many pods the workload should have, a rollout's surge aside. It is zero where an operator's number is not known.
func (d *Decision) wanted() int32 {
	switch {
	case d.Result.State.operator != nil:
		return d.Result.State.operator.wanted
	case d.GroupKind == model.KindDeployment:
		return d.Root.Replicas
	case d.Root == nil && d.Current != nil && d.Current.ParentWants > 0:
		return d.Current.ParentWants
	}
	return d.Replicas()
}

func (d *Decision) mostlyDown() bool {
	if d.Traits().PerNode {
		return d.Live() < d.wanted()
	}
	return 2*d.Count(func(pod *compliance.Pod) bool { return pod.Ready && !pod.Unreachable }) < max(d.wanted(), 1)
}

// owedAPod lasts from a pending attempt until the workload has its pods again. A restart goes on to
// take the next pod, so it is owed one only where no old pod has the sidecar to lose.
func (g *giveWayClock) owedAPod() bool {
	last := g.lastAttempt
	if last == nil || g.Live() >= g.wanted() {
		return false
	}
	taken := g.owed || last.Outcome == v1alpha1.OutcomePending
	if last.Action == v1alpha1.HealingEvict {
		return taken
	}
	old := func(pod *compliance.Pod) bool { return !pod.IsFromRestart(last) }
	good := func(pod *compliance.Pod) bool {
		return old(pod) && pod.Outcome(g.judged.Requirement.Name) == cel.Compliant
	}
	unfinished := g.Root != nil && g.Root.RestartedAt() == model.Stamp(last) && g.Count(old) > 0
	return (taken || unfinished) && g.Count(good) == 0
}

// hasItsPods takes an operator whose number is not known to have them once it has stopped adding any.
func (g *giveWayClock) hasItsPods(after time.Duration) bool {
	if !g.IsOperator() || g.wanted() > 0 {
		return g.Live() >= g.wanted()
	}
	newest := g.NewestPod(g.judged.Requirement.Name)
	return newest != nil && !g.timer.Until(newest.CreatedBy().Add(after))
}

// served tells that the workload is refused no longer, and that a probe finds nothing to refuse.
func (g *giveWayClock) served() bool {
	name := g.judged.Requirement.Name
	i := slices.IndexFunc(g.Result.Probes, func(r model.ProbeRequest) bool { return r.Purpose == model.ToWake })
	if i < 0 {
		next := g.NextOwner()
		if next == nil || next.Template == nil || g.Spared(next.Template) || !slices.Contains(g.Deniers(next), name) {
			return !g.refused
		}
		request := g.NewRequest(model.ToWake, next, false)
		request.Needs = g.Deniers(next)
		i, g.Result.Probes = len(g.Result.Probes), append(g.Result.Probes, request)
	}
	probe := g.ResultOf(g.Result.Probes[i])
	return !g.refused && !probe.Lacks(name) && (probe.Outcome == model.Admitted || probe.Outcome == model.Refused)
}

// couldRun tells that the refusal may be all that keeps the pods from running. It is not so while the cluster is stopped.
// Where the injector has a node, an autoscaler may only be waiting for a pod.
func (g *giveWayClock) couldRun() bool {
	injector := g.Injectors[g.judged.Requirement.Name]
	switch {
	case g.WatchFailing:
		return false
	case injector.HasNode, injector.Injecting && !injector.Down():
		return true
	}
	for _, blocked := range g.blockedBy(g.judged.Requirement.Name) {
		placement := g.placementOf(blocked.Owner)
		for name, node := range g.Nodes {
			if node.Ready && placement.Misfit(name, node) == "" {
				return true
			}
		}
	}
	return false
}

// placementOf prefers a probe, which shows what admission adds. That of a DaemonSet is tied to one node.
func (d *Decision) placementOf(owner *model.Owner) *model.Placement {
	if s := d.Result.State.operator; s != nil && s.placement != nil {
		return s.placement
	}
	for key, probe := range d.Probes {
		if key.Purpose == model.ToWake && key.Owner == owner.UID && probe.Placement != nil && !owner.Traits().PerNode {
			return probe.Placement
		}
	}
	return owner.Nodes.Placement()
}

// admitOwners lists the owners that lack pods, and has those that were refused try again, ever more slowly.
func (g *giveWayClock) admitOwners() {
	var owners []string
	if g.IsOperator() {
		owners = append(owners, string(g.Current.UID))
	}
	for _, set := range g.Sets {
		has := g.Count(func(pod *compliance.Pod) bool { return pod.Owner == set.Owner })
		if set.Owner != nil && has < set.Owner.Replicas && !set.Owner.Operator && len(owners) < maxLetThrough {
			owners = append(owners, string(set.Owner.UID))
		}
	}
	if slices.ContainsFunc(owners, func(uid string) bool { return !slices.Contains(g.owners, uid) }) {
		g.woken, g.wakes = g.Now, 0
	}
	g.owners = owners
	if !g.refused || g.IsOperator() || !g.mayWake() || g.timer.Until(g.woken.Add(letThroughBackoff.After(g.wakes))) {
		return
	}
	for _, blocked := range g.blockedBy(g.judged.Requirement.Name) {
		blocked.Wake = true
	}
	g.woken, g.wakes = g.Now, g.wakes+1
	g.timer.Set(g.Now.Add(letThroughBackoff.After(g.wakes)))
}
