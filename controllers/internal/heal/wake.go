package heal

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

const (
	// Most kinds leave no trace of a refusal on their status, so a missingReplicas
	// must last this long before it is worth a probe.
	shortfallPatience = 3 * time.Second
	maxBlindWakes     = 3
	firstRewake       = 3 * time.Second
	lastRewake        = 10 * time.Minute
	// The API server learns of a lifted refusal after we do: up to a second later,
	// or once a deleted requirement's policy is collected. These wakes span a minute.
	firstRelease, maxReleases = time.Second, 7
)

// Shortages is what is remembered of a workload's owners that lack pods. Losing it costs a probe and a wake.
type Shortages map[types.UID]Shortage

// Shortage is one owner's lack of pods.
type Shortage struct {
	compliance.MissingReplicas
	// BlockedBy names the requirements that were last seen to refuse its pods.
	BlockedBy []string

	since, woken time.Time
	// wakes counts those made on evidence, and releases those since the refusal was lifted.
	wakes, releases int
}

// lifted tells that our policies have refused the owner's pods, and do so no longer.
func (s Shortage) lifted() bool {
	return len(s.Deniers) == 0 && (len(s.BlockedBy) > 0 || s.releases > 0 || strings.Contains(s.Owner.Refusal, "ValidatingAdmissionPolicy '"+cel.PolicyPrefix))
}

// Lifted tells whether an owner may need waking without a probe.
func (shortages Shortages) Lifted() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(shortages)), Shortage.lifted)
}

// Track carries shortages over to a new assessment. reported names the
// requirements that the report says are blocking, which is all that a new leader knows.
func Track(a *compliance.Workload, earlier Shortages, reported []string, now time.Time) Shortages {
	var shortages Shortages
	for _, short := range a.MissingReplicas {
		s, known := earlier[short.Owner.UID]
		switch {
		case !known && len(earlier) == 0:
			s = Shortage{since: now, BlockedBy: reported}
		case !known || short.Has > s.Has:
			s = Shortage{since: now}
		}
		if s.MissingReplicas = short; len(s.Deniers) > 0 || s.lifted() {
			if shortages == nil {
				shortages = Shortages{}
			}
			shortages[short.Owner.UID] = s
		}
	}
	return shortages
}

// suspectAt is when a shortage is worth a probe, or zero if nothing suggests a refusal.
func (s Shortage) suspectAt() time.Time {
	switch kind := s.Owner.GroupKind; {
	case len(s.BlockedBy) > 0 || s.Owner.Refusal != "":
		return s.since
	case kind == model.KindReplicaSet || kind == model.KindReplicationController:
		return time.Time{}
	}
	return s.since.Add(shortfallPatience)
}

func (s Shortage) rewakeAt() time.Time {
	return s.woken.Add(min(lastRewake, firstRewake<<min(s.wakes-1, 10)))
}

func (s Shortage) question(a *compliance.Workload, now time.Time) (model.ProbeRequest, bool) {
	q := model.ProbeRequest{Purpose: model.ToWake, Workload: a.Ref, Owner: s.Owner, Namespace: a.Namespace, Needs: s.Deniers}
	if s.wakes > 0 && !now.Before(s.rewakeAt()) {
		q.After = s.rewakeAt()
	}
	at := s.suspectAt()
	return q, len(s.Deniers) > 0 && !at.IsZero() && !now.Before(at)
}

// Questions lists the probes that tell whether the owners are blocked.
func (shortages Shortages) Questions(a *compliance.Workload, now time.Time) (questions []model.ProbeRequest) {
	for _, s := range shortages {
		if q, due := s.question(a, now); due {
			questions = append(questions, q)
		}
	}
	return questions
}

// Woke notes that an owner has been woken.
func (shortages Shortages) Woke(owner *model.Owner, now time.Time) {
	s := shortages[owner.UID]
	if s.wakes > 0 || len(s.Deniers) == 0 {
		s.BlockedBy = nil // whatever holds it now, it is not us
	}
	if s.woken = now; len(s.Deniers) == 0 {
		s.releases++
	} else {
		s.wakes++
	}
	shortages[owner.UID] = s
}

// Waking is the decision about a workload's owners that lack pods.
type Waking struct {
	// Blocked lists the shortages that our policies cause.
	Blocked []Shortage
	// Reason and Message are the Healing condition that goes with them.
	Reason, Message string
	Awaiting        time.Time
	// Wake lists the owners whose back-off to end now.
	Wake      []*model.Owner
	RequeueAt time.Time
}

// Unblock decides which owners are blocked and which to wake, in every mode. It notes the former in shortages.
func (shortages Shortages) Unblock(a *compliance.Workload, evidence map[model.ProbeKey]model.ProbeResult, mayPatch bool, now time.Time) Waking {
	var w Waking
	var verdicts []verdict
	for _, short := range a.MissingReplicas {
		s, tracked := shortages[short.Owner.UID]
		if !tracked {
			continue
		}
		q, due := s.question(a, now)
		var v verdict
		switch {
		case len(s.Deniers) == 0 && mayPatch: // the refusal was lifted, and Kubernetes does not know
			w.release(s, now)
			continue
		case len(s.Deniers) == 0:
			s.BlockedBy = nil
		case due:
			v = w.judge(a, &s, evidence[q.Key()], mayPatch, now)
		default:
			w.RequeueAt = model.Sooner(w.RequeueAt, s.suspectAt())
		}
		if shortages[short.Owner.UID] = s; len(s.BlockedBy) > 0 {
			w.Blocked, verdicts = append(w.Blocked, s), append(verdicts, v)
		}
	}
	var d Decision
	d.conclude(verdicts)
	w.Reason, w.Message = d.Reason, d.Message
	return w
}

func (w *Waking) release(s Shortage, now time.Time) {
	if s.releases >= maxReleases {
		return
	}
	if due := s.woken.Add(firstRelease << max(0, s.releases-1)); s.releases > 0 && now.Before(due) {
		w.RequeueAt = model.Sooner(w.RequeueAt, due)
		return
	}
	w.Wake, w.RequeueAt = append(w.Wake, s.Owner), model.Sooner(w.RequeueAt, now.Add(firstRelease))
}

func (w *Waking) judge(a *compliance.Workload, s *Shortage, e model.ProbeResult, mayPatch bool, now time.Time) verdict {
	keep := func(test func(string) bool) []string { return slices.DeleteFunc(slices.Clone(s.Deniers), not(test)) }
	if lacking := keep(e.Lacks); len(lacking) > 0 {
		s.BlockedBy, s.wakes, s.releases = lacking, 0, 0
		return notInjecting(a.Requirements(), e, lacking, "The workload is woken as soon as a probe gets the sidecar.")
	}
	switch e.Outcome {
	case model.Refused:
		s.BlockedBy = nil // something else refuses its pods
		return verdict{}
	case model.Forbidden:
		s.BlockedBy = keep(func(name string) bool {
			if s.Owner.Refusal != "" {
				return strings.Contains(s.Owner.Refusal, "'"+cel.PolicyPrefix+name+"'")
			}
			return slices.Contains(e.Down, name) || slices.Contains(s.BlockedBy, name)
		})
		return because(v1alpha1.ReasonForbidden,
			"The controller's account may not probe the injector: %s. Once the injector works, Kubernetes retries by itself, which can take 17 minutes; any change to the metadata of %s ends that wait.",
			text.Quote(e.Detail), s.Owner)
	case model.Admitted:
	default:
		w.Awaiting = e.Began
		return awaiting
	}
	switch {
	case !mayPatch:
		w.RequeueAt = model.Sooner(w.RequeueAt, now.Add(model.AccessRecheck))
		return because(v1alpha1.ReasonForbidden,
			"The injector works again, but the controller's account may not patch %s to end Kubernetes' back-off. Any change to its metadata does.", s.Owner)
	case s.wakes >= maxBlindWakes && s.Owner.Refusal == "" && !e.Began.Before(s.rewakeAt()):
		// Waking has not helped, so something else holds it. It is still probed, in case we come to block it.
		s.woken, s.wakes = now, s.wakes+1
		w.RequeueAt = model.Sooner(w.RequeueAt, s.rewakeAt())
	case s.wakes == 0 || !e.Began.Before(s.rewakeAt()):
		w.Wake = append(w.Wake, s.Owner)
		w.RequeueAt = model.Sooner(w.RequeueAt, now.Add(firstRewake))
	case now.Before(s.rewakeAt()):
		w.RequeueAt = model.Sooner(w.RequeueAt, s.rewakeAt())
	}
	return because(v1alpha1.ReasonRetrying, "The injector works again, and %s has been told to create its pods now. Nothing needs to be done.", s.Owner)
}
