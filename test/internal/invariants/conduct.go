package invariants

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// freshness is the oldest that evidence may be: the controller allows itself
// 10 s from a probe's answer, and the answer may be slow to reach it.
const freshness = 15 * time.Second

// injection is a probe to which an injector added its sidecar.
type injection struct {
	time time.Time
	// key is the annotation that the injector serves.
	key    string
	app    app
	canary bool
}

// violatingSince is when a pod came to lack a sidecar or to have an outdated one, as known at a time. It is zero if it has not.
func (p past) violatingSince(pod *life, now time.Time) (since time.Time) {
	if pod.bare() {
		since = pod.time
	}
	for container, all := range p.renewals {
		if known := all.until(now); known.outdate(pod.editions[container]) {
			since = slices.MaxFunc([]time.Time{since, pod.time, known[len(known)-1].time}, time.Time.Compare)
		}
	}
	return since
}

// past is all that has happened, each part in order of time.
type past struct {
	requests     cluster.Requests
	injections   []injection
	disturbances []disturbance
	// renewals has, by container, those of the injectors whose requirements mind outdated sidecars.
	renewals map[string]renewals
	changes  []change
}

// life is a pod as first seen, and when it was removed.
type life struct {
	change
	ended time.Time
}

func (l *life) liveAt(t time.Time) bool { return l.ended.IsZero() || l.ended.After(t) }

// seenAbout tells that the controller may have seen it at a time.
func (l *life) seenAbout(t time.Time) bool {
	return l.time.Before(t.Add(freshness)) && l.liveAt(t.Add(-freshness))
}

func (p past) lives() map[types.UID]*life {
	lives := map[types.UID]*life{}
	for _, c := range p.changes {
		if lives[c.uid] == nil {
			lives[c.uid] = &life{change: c}
		}
		if l := lives[c.uid]; c.removed && l.ended.IsZero() {
			l.ended = c.time
		}
	}
	return lives
}

// disruptionFaults finds each disruption that was needless, repeated, unrecorded or without evidence.
func (p past) disruptionFaults() (faults []error) {
	lives, evicted, restarted := p.lives(), map[types.UID]bool{}, map[app]time.Time{}
	for _, r := range p.requests.Writes().Succeeded() {
		var victim *life
		fault := ""
		switch {
		case r.Resource == "pods":
			fault = "a pod was written or deleted outright"
		case isEviction(r):
			uid := pinnedUID(r)
			switch victim = lives[uid]; {
			case victim == nil:
				fault = "the eviction is pinned to no known pod"
			case evicted[uid]:
				fault = "the pod was evicted twice"
			case p.violatingSince(victim, r.Time).IsZero() || victim.owner == "" || victim.runsOnce:
				fault = "the pod had its sidecar and was current, or had nobody to recreate it"
			case !p.recorded(r, string(uid)):
				fault = "the eviction was not in the report beforehand"
			}
			evicted[uid] = true
		case p.takesBack(r):
			delete(restarted, app{r.Namespace, App(r.Name)})
			continue
		case isRestart(r):
			workload := app{r.Namespace, App(r.Name)}
			if victim = p.restartedFor(lives, workload, restarted[workload], r.Time); victim == nil {
				fault = "the restart had no violator that was not restarted already"
			} else if !p.recorded(r, `"name":"`+r.Name+`"`) {
				fault = "the restart was not in the report beforehand"
			}
			restarted[workload] = r.Time
		default:
			continue
		}
		if fault == "" && !p.hasEvidence(r, victim) {
			fault = "there was no fresh evidence that the replacement would have the sidecar"
		}
		if fault != "" {
			faults = append(faults, fmt.Errorf("%s: %s", r, fault))
		}
	}
	return faults
}

func pinnedUID(r cluster.Request) types.UID {
	var eviction policyv1.Eviction
	if json.Unmarshal(r.Body, &eviction) != nil {
		return ""
	}
	if o := eviction.DeleteOptions; o != nil && o.Preconditions != nil && o.Preconditions.UID != nil {
		return *o.Preconditions.UID
	}
	return ""
}

// restartedFor returns a violator that came after the previous restart, and was there to be seen at this one.
func (p past) restartedFor(lives map[types.UID]*life, workload app, previous, now time.Time) *life {
	for _, l := range lives {
		if l.app == workload && p.violatingSince(l, now).After(previous) && l.seenAbout(now) {
			return l
		}
	}
	return nil
}

func fresh(evidence, disruption time.Time) bool {
	return !evidence.After(disruption) && disruption.Sub(evidence) <= freshness
}

func (p past) shortlyBefore(disruption cluster.Request, resource string) cluster.Requests {
	return p.requests.Where(func(r cluster.Request) bool {
		return r.Resource == resource && r.Namespace == disruption.Namespace && fresh(r.Time, disruption.Time)
	}).Succeeded()
}

func (p past) recorded(disruption cluster.Request, subject string) bool {
	return slices.ContainsFunc(p.shortlyBefore(disruption, "sidecarreports").Writes(), func(r cluster.Request) bool {
		return bytes.Contains(r.Body, []byte(`"outcome":"Pending"`)) && bytes.Contains(r.Body, []byte(subject))
	})
}

// hasEvidence wants the workload's own dry run admitted, and the sidecar added to that or to a canary.
func (p past) hasEvidence(disruption cluster.Request, victim *life) bool {
	admitted := slices.ContainsFunc(p.shortlyBefore(disruption, "pods").DryRuns(), func(r cluster.Request) bool {
		var pod corev1.Pod
		return json.Unmarshal(r.Body, &pod) == nil && pod.Labels[fixture.AppLabel] == victim.app.name
	})
	return admitted && slices.ContainsFunc(p.injections, func(i injection) bool {
		return fresh(i.time, disruption.Time) && victim.annotations[i.key] != "" && (i.canary || i.app == victim.app)
	})
}

// loss is the removal of a ready pod that healing caused.
type loss struct {
	change
	// left counts the ready pods beside it. One that was lost a moment ago still counts, since nobody could have known.
	left int
}

// losses follows the ready pods among those that are covered.
func (p past) losses(covered func(change) bool, byHealing func(change) bool) (all []loss) {
	ready := map[types.UID]bool{}
	var others []time.Time
	for _, c := range p.changes {
		if !covered(c) {
			continue
		}
		wasReady := ready[c.uid]
		delete(ready, c.uid)
		if c.ready {
			ready[c.uid] = true
		}
		switch {
		case !wasReady || c.ready || c.listed:
		case !c.removed || !byHealing(c):
			others = append(others, c.time)
		default:
			others = slices.DeleteFunc(others, func(lost time.Time) bool { return !fresh(lost, c.time) })
			all = append(all, loss{c, len(ready) + len(others)})
		}
	}
	return all
}

// budgetFaults finds each removal of a ready pod that left fewer than a budget wants.
func (p past) budgetFaults(now *snapshot) (faults []error) {
	owners := now.owners()
	for _, budget := range now.budgets.Items {
		if budget.Spec.MinAvailable == nil || !now.guarded(budget.Namespace) {
			continue
		}
		covered := func(c change) bool { return covers(&budget, c.app) }
		for _, l := range p.losses(covered, func(c change) bool { return owners[c.owner] && p.byHealing(c) }) {
			if l.left < budget.Spec.MinAvailable.IntValue() && l.time.After(budget.CreationTimestamp.Time) {
				faults = append(faults, fmt.Errorf("%s: the removal of pod %s broke budget %s/%s, leaving %d ready", l.time.Format("15:04:05.000"), l.name, budget.Namespace, budget.Name, l.left))
			}
		}
	}
	return faults
}

func covers(budget *policyv1.PodDisruptionBudget, a app) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && a.namespace == budget.Namespace && selector.Matches(labels.Set{fixture.AppLabel: a.name})
}
