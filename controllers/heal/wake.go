package heal

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// Most kinds leave no trace of a refusal on their status, so replicas must
	// be missing this long before that is worth a probe.
	missingPatience = 3 * time.Second
	maxVainWakes    = 3
	// The API server learns of a lifted refusal after we do: up to a second later,
	// or once a deleted requirement's policy is collected. These wakes span a minute.
	maxReleases = 7
)

var (
	wakeBackoff    = model.Backoff{First: 3 * time.Second, Longest: 10 * time.Minute}
	releaseBackoff = model.Backoff{First: time.Second, Longest: time.Minute}
	// Where no probe can tell that the injector is back, the owner's own tries must find out.
	blindBackoff = model.Backoff{First: 3 * time.Second, Longest: 30 * time.Second}
)

// ownerState is what is remembered of an owner that lacks pods. Losing it costs a probe and a wake.
type ownerState struct {
	has int32
	// blockedBy names the requirements that were last seen to refuse its pods.
	blockedBy    []string
	since, woken time.Time
	// wakes counts those made on a probe, blindWakes those without one, and releases those since the refusal was lifted.
	wakes, blindWakes, releases int
	// goodSince is since when its probes get the sidecar, and refusedBy by when our policy had refused it all the same.
	goodSince, refusedBy time.Time
	// despiteProbe names that policy's requirement, once a later probe has been good too.
	despiteProbe string
}

// WithoutWakes returns the state as it is if the plan's wakes have failed.
func (s State) WithoutWakes(earlier State) State {
	s.owners = earlier.owners
	return s
}

// shortOwner decides about one owner that lacks pods.
type shortOwner struct {
	*planner
	compliance.MissingReplicas
	state ownerState
	wake  bool
}

func (p *planner) blocked() bool {
	return slices.ContainsFunc(p.result.Blocked, func(o model.BlockedOwner) bool { return len(o.By) > 0 })
}

// planWaking decides which owners are blocked and which to wake, in every mode.
func (p *planner) planWaking() condition {
	var conditions []condition
	for _, missing := range p.MissingReplicas {
		o := &shortOwner{planner: p, MissingReplicas: missing, state: p.recall(missing)}
		var c condition
		switch {
		case len(o.Deniers) > 0:
			c = o.judge()
		case len(o.state.blockedBy) > 0 || o.state.releases > 0 || o.Owner.Refusal != "" && o.latestRefusal().Requirement() != "":
			o.release()
		default:
			continue
		}
		if p.result.State.owners == nil {
			p.result.State.owners = map[types.UID]ownerState{}
		}
		p.result.State.owners[o.Owner.UID] = o.state
		if len(o.state.blockedBy) > 0 {
			conditions = append(conditions, c)
		}
		if len(o.state.blockedBy) > 0 || o.wake {
			p.result.Blocked = append(p.result.Blocked, model.BlockedOwner{
				Owner: o.Owner, Has: o.Has, By: o.state.blockedBy, DespiteProbe: o.state.despiteProbe, Wake: o.wake, For: o.Deniers,
			})
		}
	}
	return first(conditions)
}

// recall starts afresh whenever the owner gains a pod. A new leader knows only what the report says.
func (p *planner) recall(missing compliance.MissingReplicas) ownerState {
	state, known := p.State.owners[missing.Owner.UID]
	switch {
	case len(p.State.owners) == 0:
		state = ownerState{since: p.Now, blockedBy: model.BlockedBy(p.Report)}
	case !known || missing.Has > state.has:
		state = ownerState{since: p.Now}
	}
	state.has = missing.Has
	return state
}

// release is for an owner whose pods our policies refuse no longer, which Kubernetes does not know.
func (o *shortOwner) release() {
	s := &o.state
	s.blockedBy = nil
	s.forgetGoodProbes()
	if !o.access().Wake || s.releases >= maxReleases || s.releases > 0 && o.until(s.woken.Add(releaseBackoff.After(s.releases))) {
		return
	}
	o.wake, s.woken, s.releases = true, o.Now, s.releases+1
	o.requeueAt(o.Now.Add(releaseBackoff.After(s.releases)))
}

// suspect tells whether the missing replicas are worth a probe.
func (o *shortOwner) suspect() bool {
	return len(o.state.blockedBy) > 0 || o.Owner.Refusal != "" || !o.Owner.Traits().Eager && !o.until(o.state.since.Add(missingPatience))
}

func (s *ownerState) forgetGoodProbes() {
	s.goodSince, s.refusedBy, s.despiteProbe = time.Time{}, time.Time{}, ""
}

func (o *shortOwner) nextWake() time.Time {
	if o.state.despiteProbe != "" {
		return o.state.woken.Add(blindBackoff.After(o.state.wakes))
	}
	return o.state.woken.Add(wakeBackoff.After(o.state.wakes))
}

func (o *shortOwner) deniers(test func(requirement string) bool) []string {
	return slices.DeleteFunc(slices.Clone(o.Deniers), func(name string) bool { return !test(name) })
}

// judge goes by a probe of the owner's next pod.
func (o *shortOwner) judge() condition {
	if !o.suspect() {
		return condition{}
	}
	request := o.newRequest(model.ToWake, o.Owner, false)
	request.Needs = o.Deniers
	probe := o.resultOf(request)
	c := o.judgeBy(probe)
	if o.state.wakes > 0 {
		request.NotBefore = o.nextWake()
	}
	if o.state.despiteProbe == "" {
		request.NotBefore = model.Sooner(request.NotBefore, o.state.refusedBy)
	}
	o.result.Probes = append(o.result.Probes, request)
	return c
}

func (o *shortOwner) judgeBy(probe model.ProbeResult) condition {
	s := &o.state
	if lacking := o.deniers(probe.RefusedUnder); len(lacking) > 0 {
		s.blockedBy, s.wakes, s.releases = lacking, 0, 0
		s.forgetGoodProbes()
		if probe.ByRule { // the injector may serve this namespace, and not the canary's
			o.wakeBlindly()
		}
		return because(v1alpha1.ReasonInjectorUnavailable, "%s", o.notInjecting(probe, lacking, "As soon as injection works, the workload is told to create its pods."))
	}
	switch {
	case probe.Outcome == model.Admitted, probe.Outcome == model.Refused && probe.ByRule && len(o.deniers(probe.Has)) == len(o.Deniers):
		return o.wakeOnProbe(probe)
	case probe.Outcome == model.Forbidden:
		s.blockedBy = o.deniers(o.refusesUnprobed)
		return because(v1alpha1.ReasonForbidden,
			"The controller's account may not probe the injector: %s. Once the injector works, Kubernetes retries by itself, which can take 17 minutes; any change to the metadata of %s ends that wait.",
			text.Quote(probe.Detail), o.Owner)
	case probe.Outcome == model.Refused && probe.ByRule:
		s.blockedBy = o.deniers(o.refusesUnprobed)
		if len(s.blockedBy) == 0 && o.latestRefusal().QuotedIn(probe.Detail) {
			return condition{} // the rule refuses real pods too, so the probe will show when it is lifted
		}
		o.wakeBlindly()
		return because(v1alpha1.ReasonReplacementRefused,
			"An admission rule refuses the probe, so it cannot show whether the injector is back: %s. %s is told to try again at least every %s. Check the injector, and exempt the controller's dry runs from that rule.",
			text.Quote(probe.Detail), o.Owner, blindBackoff.Longest)
	case probe.Outcome == model.Refused: // by quota or Pod Security, which real pods meet too
		s.blockedBy = o.deniers(func(name string) bool { return o.Injectors[name].Down() })
		s.forgetGoodProbes()
		return because(v1alpha1.ReasonReplacementRefused, "A new pod would be refused even with its sidecar: %s. Remove that obstacle, and check the injector.", text.Quote(probe.Detail))
	}
	s.blockedBy = o.deniers(o.refusesUnprobed)
	return condition{v1alpha1.ReasonInjectorUnavailable, unanswered, probe.Began}
}

// refusesUnprobed tells whether a requirement blocks the owner, where no probe can say.
func (o *shortOwner) refusesUnprobed(name string) bool {
	if latest := o.latestRefusal(); latest.Refusal != "" {
		return latest.Requirement() == name
	}
	return o.Injectors[name].Down() || slices.Contains(o.state.blockedBy, name)
}

// wakeBlindly has the owner try again ever more slowly, and at once when the injector's endpoints change.
func (o *shortOwner) wakeBlindly() {
	s := &o.state
	if !o.access().Wake {
		return
	}
	last := cmp.Or(s.woken, s.since)
	if slices.ContainsFunc(o.Deniers, func(name string) bool { return o.Injectors[name].Service.Since.After(last) }) {
		s.blindWakes = 0
	} else if o.until(last.Add(blindBackoff.After(s.blindWakes))) {
		return
	}
	o.wake, s.woken, s.blindWakes = true, o.Now, s.blindWakes+1
	o.requeueAt(o.Now.Add(blindBackoff.After(s.blindWakes)))
}

func (o *shortOwner) wakeOnProbe(probe model.ProbeResult) condition {
	s, mayWake := &o.state, o.access().Wake
	if mayWake && (s.wakes == 0 || !probe.Began.Before(o.nextWake())) {
		if s.wakes > 0 {
			s.blockedBy = nil // whatever holds it now, it is not us unless its refusal says so
		}
		// Where waking has not helped, something else holds it. It is still probed, in case we come to block it.
		o.wake = s.wakes < maxVainWakes || o.latestRefusal().Refusal != ""
		s.woken, s.wakes = o.Now, s.wakes+1
	}
	switch o.heedRefusal(probe); {
	case !mayWake:
		o.requeueAt(o.Now.Add(model.AccessRecheck))
		return because(v1alpha1.ReasonForbidden,
			"The injector works again, but the controller's account may not patch %s to end Kubernetes' back-off. Any change to its metadata does.", o.Owner)
	case s.despiteProbe != "":
		return because(v1alpha1.ReasonInjectorUnavailable,
			"Probes get the sidecar of SidecarRequirement %s, but the real pods of %s do not (%s). It is told to try again at least every %s. %s",
			s.despiteProbe, o.Owner, v1alpha1.CauseIntermittent, blindBackoff.Longest, model.ContradictionNextStep)
	case s.wakes >= maxVainWakes:
		return because(v1alpha1.ReasonRetrying, "Injection works, but %s has not created its pods, though it was told to several times. Its Events say what stops it.", o.Owner)
	}
	return because(v1alpha1.ReasonRetrying, "The injector works again, and %s has been told to create its pods now. Nothing needs to be done.", o.Owner)
}
