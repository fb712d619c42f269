package heal

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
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

// giving decides whether one requirement gives way.
type giving struct {
	*planner
	*compliance.Result
	wait
	// refused tells that the requirement blocks one of the workload's owners now.
	refused bool
}

// planGiveWay bounds what refusals can cost: it lets a workload through that they have kept mostly down for too long.
func (p *planner) planGiveWay() {
	for _, result := range p.Results {
		r := result.Requirement
		g := giving{planner: p, Result: result, wait: p.recallWait(r.Name), refused: len(p.blockedBy(r.Name)) > 0}
		if !g.refused && g.counted == 0 && g.gaveWay.IsZero() {
			continue
		}
		var outlook model.GiveWay
		if after := r.Spec().GiveWayAfter(); r.Denies() && after > 0 {
			outlook = g.advance(after)
		} else {
			g.wait = wait{gaveWay: g.gaveWay}
		}
		if !g.refused && !g.open && len(result.Missing) == 0 {
			g.gaveWay = time.Time{}
		}
		if !g.gaveWay.IsZero() {
			outlook.LetThrough = &v1alpha1.LetThrough{At: metav1.NewTime(g.gaveWay), Owners: g.owners}
		}
		if p.result.GiveWay == nil {
			p.result.GiveWay, p.result.State.waits = map[string]model.GiveWay{}, map[string]wait{}
		}
		p.result.GiveWay[r.Name], p.result.State.waits[r.Name] = outlook, g.wait
	}
}

func (p *planner) recallWait(requirement string) wait {
	w, known := p.State.waits[requirement]
	if known || p.Report == nil {
		return w
	}
	w.owed = p.Report.Healing.Failures > 0 && slices.Contains(model.BlockedBy(p.Report), requirement)
	if record := model.LetThrough(p.Report, requirement); record != nil {
		w.gaveWay, w.open = record.At.Time, len(record.Owners) > 0
	}
	return w
}

// blockedBy lists the owners whose pods a requirement refuses.
func (p *planner) blockedBy(requirement string) (owners []*model.BlockedOwner) {
	for i := range p.result.Blocked {
		if slices.Contains(p.result.Blocked[i].By, requirement) {
			owners = append(owners, &p.result.Blocked[i])
		}
	}
	return owners
}

func (g *giving) advance(after time.Duration) model.GiveWay {
	down := g.mostlyDown()
	outlook := g.runClock(after, down)
	if stillDown := g.refused && down; g.open && (!stillDown && g.hasItsPods(after) || g.served()) {
		g.wait = wait{counted: g.counted, gaveWay: g.gaveWay}
	}
	if !g.open {
		return outlook
	}
	g.admitOwners()
	return model.GiveWay{Outlook: "The requirement has given way, and admits them without the sidecar until the workload has its pods."}
}

// runClock counts the time since the last plan, and gives way once that is due.
func (g *giving) runClock(after time.Duration, down bool) model.GiveWay {
	tick := min(after/5, longestTick)
	switch gap := g.Now.Sub(g.runningAt); {
	case g.runningAt.IsZero():
	case gap > 3*tick+2*time.Second: // this process did not run for most of it
		g.counted += tick
	default:
		g.counted += gap
	}
	g.runningAt, g.owed = time.Time{}, g.owedAPod()
	if g.owed && (!down || after > refusalPatience) {
		after = refusalPatience
	}
	// What was counted stands while the workload stays down, so that a rollout does not wait again for each pod.
	if !down && !g.owed || !g.refused && len(g.MissingReplicas)+len(g.Missing) == 0 {
		g.counted = 0
	}
	switch {
	case !g.refused, g.open:
		return model.GiveWay{}
	case !down && !g.owed:
		return model.GiveWay{Outlook: "The requirement gives way only to a workload that is mostly down."}
	case !g.couldRun():
		g.requeueAt(g.Now.Add(tick))
		return model.GiveWay{Outlook: fmt.Sprintf("The requirement gives way after %s of this. That clock stands while no ready node matches the pod, and no pod of the injector has one.", after)}
	case g.counted >= after:
		g.open, g.gaveWay = true, g.Now.Truncate(time.Second)
		return model.GiveWay{}
	}
	g.runningAt = g.Now
	g.requeueAt(g.Now.Add(min(tick, after-g.counted)))
	at := g.Now.Add(after - g.counted).Truncate(time.Second)
	return model.GiveWay{At: at, Outlook: fmt.Sprintf("At %s the requirement gives way, and admits them without the sidecar.", clock(at))}
}

// wanted is how many pods the workload should have, a rollout's surge aside. It is zero where an operator's number is not known.
func (p *planner) wanted() int32 {
	switch {
	case p.result.State.operator != nil:
		return p.result.State.operator.wanted
	case p.GroupKind == model.KindDeployment:
		return p.Root.Replicas
	case p.Root == nil && p.Current != nil && p.Current.ParentWants > 0:
		return p.Current.ParentWants
	}
	return p.replicas()
}

func (p *planner) mostlyDown() bool {
	if p.Traits().PerNode {
		return p.live() < p.wanted()
	}
	return 2*p.count(func(pod *compliance.Pod) bool { return pod.Ready && !pod.Unreachable }) < max(p.wanted(), 1)
}

// owedAPod lasts from a pending attempt until the workload has its pods again. A restart goes on to
// take the next pod, so it is owed one only where no old pod has the sidecar to lose.
func (g *giving) owedAPod() bool {
	last := g.lastAttempt()
	if last == nil || g.live() >= g.wanted() {
		return false
	}
	taken := g.owed || last.Outcome == v1alpha1.OutcomePending
	if last.Action == v1alpha1.HealingEvict {
		return taken
	}
	old := func(pod *compliance.Pod) bool {
		return pod.View.Annotations.Get(model.AnnotationRestartedAt) != model.Stamp(last)
	}
	good := func(pod *compliance.Pod) bool {
		return old(pod) && verificationOf(pod.Verdicts, g.Requirement.Name) == model.GetsSidecar
	}
	unfinished := g.Root != nil && g.Root.RestartedAt() == model.Stamp(last) && g.count(old) > 0
	return (taken || unfinished) && g.count(good) == 0
}

// hasItsPods takes an operator whose number is not known to have them once it has stopped adding any.
func (g *giving) hasItsPods(after time.Duration) bool {
	if !g.IsOperator() || g.wanted() > 0 {
		return g.live() >= g.wanted()
	}
	newest := g.newestPod(g.Requirement.Name)
	return newest != nil && !g.until(newest.CreatedBy().Add(after))
}

// served tells that the workload is refused no longer, and that a probe finds nothing to refuse.
func (g *giving) served() bool {
	name := g.Requirement.Name
	i := slices.IndexFunc(g.result.Probes, func(r model.ProbeRequest) bool { return r.Purpose == model.ToWake })
	if i < 0 {
		next := g.NextOwner()
		if next == nil || next.Template == nil || g.Spared(next.Template) || !slices.Contains(g.Deniers(next), name) {
			return !g.refused
		}
		request := g.newRequest(model.ToWake, next, false)
		request.Needs = g.Deniers(next)
		i, g.result.Probes = len(g.result.Probes), append(g.result.Probes, request)
	}
	probe := g.resultOf(g.result.Probes[i])
	return !g.refused && !probe.Lacks(name) && (probe.Outcome == model.Admitted || probe.Outcome == model.Refused)
}

// couldRun tells that the refusal may be all that keeps the pods from running. It is not so while the cluster is stopped.
// Where the injector has a node, an autoscaler may only be waiting for a pod.
func (g *giving) couldRun() bool {
	injector := g.Injectors[g.Requirement.Name]
	switch {
	case g.Blind:
		return false
	case injector.HasNode, injector.Injecting && !injector.Down():
		return true
	}
	for _, blocked := range g.blockedBy(g.Requirement.Name) {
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
func (p *planner) placementOf(owner *model.Owner) *model.Placement {
	if s := p.result.State.operator; s != nil && s.placement != nil {
		return s.placement
	}
	for key, probe := range p.Probes {
		if key.Purpose == model.ToWake && key.Owner == owner.UID && probe.Placement != nil && !owner.Traits().PerNode {
			return probe.Placement
		}
	}
	return owner.Nodes.Placement()
}

// admitOwners lists the owners that lack pods, and has those that were refused try again, ever more slowly.
func (g *giving) admitOwners() {
	var owners []string
	if g.IsOperator() {
		owners = append(owners, string(g.Current.UID))
	}
	for _, set := range g.Sets {
		has := g.count(func(pod *compliance.Pod) bool { return pod.Owner == set.Owner })
		if set.Owner != nil && has < set.Owner.Replicas && !set.Owner.Operator && len(owners) < maxLetThrough {
			owners = append(owners, string(set.Owner.UID))
		}
	}
	if slices.ContainsFunc(owners, func(uid string) bool { return !slices.Contains(g.owners, uid) }) {
		g.woken, g.wakes = g.Now, 0
	}
	g.owners = owners
	if !g.refused || g.IsOperator() || !g.access().Wake || g.until(g.woken.Add(letThroughBackoff.After(g.wakes))) {
		return
	}
	for _, blocked := range g.blockedBy(g.Requirement.Name) {
		blocked.Wake = true
	}
	g.woken, g.wakes = g.Now, g.wakes+1
	g.requeueAt(g.Now.Add(letThroughBackoff.After(g.wakes)))
}
