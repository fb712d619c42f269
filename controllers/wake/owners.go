package wake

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
	// timePerOwner is one request of the controller manager, at its default rate.
	timePerOwner = 50 * time.Millisecond
	// The API server learns of a lifted refusal after we do: up to a second later,
	// or once a deleted requirement's policy is collected. These wakes span a minute.
	maxReleases = 7
	// Kubernetes passes on 25 Events for an object, and then one in five minutes. This spans
	// those five minutes and the wake after them, in which an owner can be refused with no Event to say so.
	eventsMutedFor = 7 * time.Minute
)

var (
	wakeBackoff    = model.Backoff{First: 3 * time.Second, Longest: 10 * time.Minute}
	releaseBackoff = model.Backoff{First: time.Second, Longest: time.Minute}
	// Where no probe can tell that the injector is back, the owner's own tries must find out.
	blindBackoff = model.Backoff{First: 3 * time.Second, Longest: 30 * time.Second}
)

// ownerState is what is remembered of an owner that lacks pods. Losing it costs a probe and a wake.
type ownerState struct {
	owner  *model.Owner
	has    int32
	reason model.Reason
	// blockedBy names the requirements that were last seen to refuse its pods.
	blockedBy    []string
	since, woken time.Time
	// wakes counts those made on a probe, blindWakes those without one, and releases those since the refusal was lifted.
	wakes, blindWakes, releases int
	// goodSince is since when its probes get the sidecar, and refusedBefore is just after our policy refused it all the same.
	goodSince, refusedBefore time.Time
	// despiteProbe names that policy's requirement, once a later probe has been good too.
	despiteProbe string
}

// shortOwner decides about one owner that lacks pods.
type shortOwner struct {
	*Decision
	compliance.MissingReplicas
	state ownerState
	wake  bool
}

// decideOwners decides which owners are blocked and which to wake. One that has its pods again is forgotten.
func (d *Decision) decideOwners() model.Reason {
	var reasons []model.Reason
	var owners map[types.UID]ownerState
	for _, missing := range d.MissingReplicas {
		o := &shortOwner{Decision: d, MissingReplicas: missing, state: d.recall(missing)}
		var reason model.Reason
		switch {
		case len(o.Deniers) > 0:
			reason = o.judge()
		case len(o.state.blockedBy) > 0 || o.state.releases > 0 || o.Owner.Refusal != "" && o.latestRefusal().Requirement() != "":
			o.release()
		default:
			continue
		}
		if owners == nil {
			owners = map[types.UID]ownerState{}
		}
		o.state.owner, o.state.reason = o.Owner, reason
		owners[o.Owner.UID] = o.state
		if len(o.state.blockedBy) > 0 {
			reasons = append(reasons, reason)
		}
		if len(o.state.blockedBy) > 0 || o.wake {
			d.Result.Blocked = append(d.Result.Blocked, model.BlockedOwner{
				Owner: o.Owner, Has: o.Has, By: o.state.blockedBy, DespiteProbe: o.state.despiteProbe, Wake: o.wake, For: o.Deniers,
			})
		}
	}
	if reason, awaited := d.awaitNextJob(owners); awaited {
		return reason
	}
	d.Result.State.owners, d.Result.State.recovered = owners, len(d.MissingReplicas) == 0 && len(model.BlockedBy(d.Report)) > 0
	return model.FirstReason(reasons)
}

// recall starts afresh whenever the owner gains a pod. A new leader knows only what the report says.
func (d *Decision) recall(missing compliance.MissingReplicas) ownerState {
	state, known := d.State.owners[missing.Owner.UID]
	switch {
	case len(d.State.owners) == 0 && !d.State.recovered:
		state = ownerState{since: d.Now, blockedBy: model.BlockedBy(d.Report)}
	case !known:
		last, _ := d.vanishedJob() // its successor meets the same refusal
		state = ownerState{since: d.Now, blockedBy: last.blockedBy}
	case missing.Has > state.has && state.wakes > 0: // it is awake
		state = ownerState{since: d.Now, woken: d.Now, wakes: 1}
	case missing.Has > state.has:
		state = ownerState{since: d.Now}
	}
	state.has = missing.Has
	return state
}

// release is for an owner whose pods our policies refuse no longer, which Kubernetes does not know.
func (o *shortOwner) release() {
	s := &o.state
	s.blockedBy = nil
	s.forgetGoodProbes()
	if !o.mayWake() || s.releases >= maxReleases || s.releases > 0 && o.timer.Until(s.woken.Add(releaseBackoff.After(s.releases))) {
		return
	}
	o.wake, s.woken, s.releases = true, o.Now, s.releases+1
	o.timer.Set(o.Now.Add(releaseBackoff.After(s.releases)))
}

// suspect tells whether the missing replicas are worth a probe.
func (o *shortOwner) suspect() bool {
	return len(o.state.blockedBy) > 0 || o.Owner.Refusal != "" || !o.Owner.Traits().Eager && !o.timer.Until(o.state.since.Add(missingPatience))
}

func (s *ownerState) forgetGoodProbes() {
	s.goodSince, s.refusedBefore, s.despiteProbe = time.Time{}, time.Time{}, ""
}

func (o *shortOwner) nextWake() time.Time {
	if o.state.despiteProbe != "" {
		return o.state.woken.Add(blindBackoff.After(o.state.wakes))
	}
	due := o.state.woken.Add(wakeBackoff.After(o.state.wakes))
	// Kubernetes takes the woken owners in turn, and another probe and wake would only slow it down.
	var crowd time.Duration
	for _, name := range o.Deniers {
		crowd = max(crowd, min(time.Duration(o.Injectors[name].Blocked)*timePerOwner, blindBackoff.Longest))
	}
	if turn := o.state.woken.Add(crowd); turn.After(due) && turn.After(o.Now) {
		o.timer.Set(o.Now.Add(wakeBackoff.First)) // the crowd shrinks
		return turn
	}
	return due
}

// judge goes by a probe of the owner's next pod.
func (o *shortOwner) judge() model.Reason {
	if !o.suspect() {
		return model.Reason{}
	}
	request := o.NewRequest(model.ToWake, o.Owner, false)
	request.Needs = o.Deniers
	probe := o.ResultOf(request)
	reason := o.judgeBy(probe)
	if o.state.wakes > 0 {
		request.NotBefore = o.nextWake()
	}
	if o.state.despiteProbe == "" {
		request.NotBefore = model.Sooner(request.NotBefore, o.state.refusedBefore)
	}
	o.Result.Probes = append(o.Result.Probes, request)
	return reason
}

func (o *shortOwner) judgeBy(probe model.ProbeResult) model.Reason {
	s := &o.state
	if lacking := those(o.Deniers, probe.RefusedUnder); len(lacking) > 0 {
		s.blockedBy, s.wakes, s.releases = lacking, 0, 0
		s.forgetGoodProbes()
		if probe.ByRule { // the injector may serve this namespace, and not the canary's
			o.wakeBlindly()
		}
		return model.Because(v1alpha1.ReasonInjectorUnavailable, "%s", o.NotInjecting(probe, lacking, "As soon as injection works, the workload is told to create its pods."))
	}
	switch {
	case probe.Outcome == model.Admitted, probe.Outcome == model.Refused && probe.ByRule && len(those(o.Deniers, probe.Has)) == len(o.Deniers):
		return o.wakeOnProbe(probe)
	case probe.Outcome == model.Forbidden:
		s.blockedBy = those(o.Deniers, o.refusesUnprobed)
		return model.Because(v1alpha1.ReasonForbidden,
			"The controller's account may not probe the injector: %s. Once the injector works, Kubernetes retries by itself, which can take 17 minutes; any change to the metadata of %s ends that wait.",
			text.Quote(probe.Detail), o.Owner)
	case probe.Outcome == model.Refused && probe.ByRule:
		s.blockedBy = those(o.Deniers, o.refusesUnprobed)
		if len(s.blockedBy) == 0 && o.latestRefusal().QuotedIn(probe.Detail) {
			return model.Reason{} // the rule refuses real pods too, so the probe will show when it is lifted
		}
		o.wakeBlindly()
		return model.Because(v1alpha1.ReasonReplacementRefused,
			"An admission rule refuses the probe, so it cannot show whether the injector is back: %s. %s is told to try again at least every %s. Check the injector, and exempt the controller's dry runs from that rule.",
			text.Quote(probe.Detail), o.Owner, blindBackoff.Longest)
	case probe.Outcome == model.Refused: // by quota or Pod Security, which real pods meet too
		last := o.latestRefusal().Requirement()
		s.blockedBy = those(o.Deniers, func(name string) bool { return name == last || o.injectorDown(name) })
		s.forgetGoodProbes()
		// It waits on account of our refusal until it has met the other.
		if slices.Contains(o.Deniers, last) && !o.injectorDown(last) {
			o.wakeBlindly()
		}
		return model.Because(v1alpha1.ReasonReplacementRefused, "A new pod would be refused even with its sidecar: %s. Remove that obstacle, and check the injector.", text.Quote(probe.Detail))
	}
	s.blockedBy = those(o.Deniers, o.refusesUnprobed)
	return o.UnansweredSince(probe.Began)
}

// refusesUnprobed tells whether a requirement blocks the owner, where no probe can say.
func (o *shortOwner) refusesUnprobed(name string) bool {
	if latest := o.latestRefusal(); latest.Refusal != "" {
		return latest.Requirement() == name || o.injectorDown(name)
	}
	return o.injectorDown(name) || slices.Contains(o.state.blockedBy, name)
}

// wakeBlindly has the owner try again ever more slowly, and at once when the injector's endpoints change.
func (o *shortOwner) wakeBlindly() {
	s := &o.state
	if !o.mayWake() {
		return
	}
	last := cmp.Or(s.woken, s.since)
	if slices.ContainsFunc(o.Deniers, func(name string) bool { return o.Injectors[name].Service.Since.After(last) }) {
		s.blindWakes = 0
	} else if o.timer.Until(last.Add(blindBackoff.After(s.blindWakes))) {
		return
	}
	o.wake, s.woken, s.blindWakes = true, o.Now, s.blindWakes+1
	o.timer.Set(o.Now.Add(blindBackoff.After(s.blindWakes)))
}

func (o *shortOwner) wakeOnProbe(probe model.ProbeResult) model.Reason {
	s, mayWake := &o.state, o.mayWake()
	if mayWake && (s.wakes == 0 || !probe.Began.Before(o.nextWake())) {
		// Where waking has not helped, something else blocks it. It is still probed, in case we come to block it.
		o.wake = s.wakes < maxVainWakes || o.latestRefusal().Refusal != "" || len(s.blockedBy) > 0
		s.woken, s.wakes = o.Now, s.wakes+1
	}
	if s.wakes > 1 {
		s.blockedBy = o.refusersUnheardOf()
	}
	o.heedRefusal(probe)
	switch {
	case !mayWake:
		o.timer.Set(o.Now.Add(model.AccessRecheck))
		return model.Because(v1alpha1.ReasonForbidden,
			"The injector works again, but the controller's account may not patch %s to end Kubernetes' back-off. Any change to its metadata does.", o.Owner)
	case s.despiteProbe != "":
		return model.Because(v1alpha1.ReasonInjectorUnavailable,
			"Probes get the sidecar of SidecarRequirement %s, but the real pods of %s do not (%s). It is told to try again at least every %s. %s",
			s.despiteProbe, o.Owner, o.causeDespiteProbe(), blindBackoff.Longest, model.ContradictionNextStep)
	case s.wakes >= maxVainWakes:
		return model.Because(v1alpha1.ReasonRetrying, "Injection works, but %s has not created its pods, though it was told to several times. Its Events say what stops it. Kubernetes may hold those back for five minutes.", o.Owner)
	}
	return model.Because(v1alpha1.ReasonRetrying, "The injector works again, and %s has been told to create its pods now. Nothing needs to be done.", o.Owner)
}

// causeDespiteProbe follows the injector's health, which blames the injector until other workloads' pods have got the sidecar.
func (o *shortOwner) causeDespiteProbe() v1alpha1.Cause {
	return cmp.Or(model.SkipCause(o.Report, o.state.despiteProbe), v1alpha1.CauseIntermittent)
}

// refusersUnheardOf names the requirements that may still refuse an owner that was woken in vain. Whatever
// blocks it now, it is not us unless its refusal says so. But an Event from before the wakes is not that refusal.
func (o *shortOwner) refusersUnheardOf() []string {
	s := &o.state
	event, found := o.LatestRefusals[o.Owner.UID]
	if !found || !event.At.Before(s.goodSince.Truncate(time.Second)) || !o.timer.Until(s.goodSince.Add(eventsMutedFor)) {
		return nil
	}
	// A Job may only be waiting to retry a pod that has failed.
	if name := event.Requirement(); slices.Contains(o.Deniers, name) && !o.Owner.Traits().Transient && s.since.Sub(event.At) < eventsMutedFor {
		return model.AddName(slices.Clone(s.blockedBy), name)
	}
	return s.blockedBy
}

// latestRefusal is the latest that is known of. An Event outlives the trouble that it tells of, and later ones may have been dropped.
func (o *shortOwner) latestRefusal() model.LatestRefusal {
	event, found := o.LatestRefusals[o.Owner.UID]
	traits := o.Owner.Traits()
	switch {
	case !found,
		traits.Eager && o.Owner.Refusal == "",
		slices.ContainsFunc(o.Pods, func(p *compliance.Pod) bool { return p.Owner == o.Owner && p.Created.Time().After(event.At) }),
		// A Job's pod may have come and gone since.
		traits.Transient && len(o.state.blockedBy) == 0 && event.At.Before(o.state.since.Add(-missingPatience)):
		return model.LatestRefusal{Refusal: o.Owner.Refusal}
	}
	return event
}

// heedRefusal keeps an owner blocked whose latest refusal names our policy, whatever its probe
// shows. One that is refused between two good probes contradicts them.
func (o *shortOwner) heedRefusal(probe model.ProbeResult) {
	s, latest := &o.state, o.latestRefusal()
	if s.goodSince.IsZero() {
		s.goodSince = probe.Ended
	}
	name := latest.Requirement()
	if !slices.Contains(o.Deniers, name) {
		s.refusedBefore, s.despiteProbe = time.Time{}, ""
		return
	}
	s.blockedBy = model.AddName(slices.Clone(s.blockedBy), name)
	if s.refusedBefore.IsZero() && latest.At.After(s.goodSince) {
		s.refusedBefore = latest.At.Add(time.Second) // an Event keeps whole seconds
	}
	if !s.refusedBefore.IsZero() && !probe.Began.Before(s.refusedBefore) {
		s.despiteProbe = name
	}
}
