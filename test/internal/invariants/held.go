package invariants

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// verdict knows which reasons are true at the end of a world.
type verdict struct {
	*trial
	*snapshot

	now        Moment
	mayBackOff bool
}

// unfinishedBusiness is all that is stale, or is held for no true reason.
func (v *verdict) unfinishedBusiness() []error {
	v.editionsOf = v.editionsFor
	faults := v.faults(v.holds)
	for _, report := range v.reports.Items {
		l, said := v.world.Workload(report.Status.Workload.Name), ptr.Deref(report.Status.HealRequestedAt, metav1.Time{}).Time
		if l != nil && report.Status.ViolatingPods > 0 && !said.Equal(v.standingRequest(l)) {
			faults = append(faults, fmt.Errorf("%s: its report goes by a request of %v, but the one in force is of %v", l, said, v.standingRequest(l)))
		}
	}
	return faults
}

// subject is a workload as the cluster has it, and as the world describes it.
type subject struct {
	*verdict
	*workload

	is *world.Workload
	// violated has the requirements that some pod violates.
	violated []*v1alpha1.SidecarRequirement
	// modes has those by which its violations are to be healed, and requested tells that a request covers one of them.
	modes     []v1alpha1.RemediationMode
	requested bool
}

func (v *verdict) subject(w *workload) *subject {
	s := &subject{verdict: v, workload: w, is: v.world.Workload(w.Name)}
	for i := range v.requirements.Items {
		if r := &v.requirements.Items[i]; w.violators(r) > 0 {
			s.violated = append(s.violated, r)
		}
	}
	for _, r := range s.violated {
		for _, pod := range w.pods {
			switch {
			case !w.violates(pod, r):
			case s.is != nil && pod.CreationTimestamp.Time.Before(v.standingRequest(s.is)):
				s.modes, s.requested = append(s.modes, v1alpha1.ModeAuto), true
			case healsUnasked(r.Spec.Remediation, !kubelet.HasContainer(&pod.Spec, r.Spec.RequiredContainer.Name)):
				s.modes = append(s.modes, r.Spec.Remediation.Mode)
			default:
				s.modes = append(s.modes, v1alpha1.ModeReport)
			}
		}
	}
	return s
}

func (v *verdict) holds(w *workload, reason string) bool {
	s := v.subject(w)
	switch reason {
	case "", v1alpha1.ReasonEvicting, v1alpha1.ReasonRestarting:
		return s.stuck()
	case v1alpha1.ReasonReportOnly:
		// A pod that is only reported is no excuse for one that a request covers.
		return s.heals(v1alpha1.ModeReport) && (!s.requested || slices.ContainsFunc(v1alpha1.HealingHeldReasons, func(other string) bool {
			return other != reason && v.holds(w, other)
		}))
	case v1alpha1.ReasonNotCompared:
		return s.cannotBeCompared()
	case v1alpha1.ReasonNoController:
		return s.is.Kind == world.Pod
	case v1alpha1.ReasonUnknownController:
		return s.is.Kind == world.Step || s.is.Kind == world.PodSet && s.underAny(func(r v1alpha1.Remediation) bool { return len(r.EvictOwners) == 0 })
	case v1alpha1.ReasonJobPod:
		return s.is.Kind.Batch()
	case v1alpha1.ReasonProtected:
		return s.is.Has(world.DoNotHeal)
	case v1alpha1.ReasonLocalData:
		return s.is.Has(world.EmptyDir) && s.underAny(func(r v1alpha1.Remediation) bool { return r.LocalData != v1alpha1.LocalDataDiscard })
	case v1alpha1.ReasonOutsideWindow:
		return s.underAny(func(r v1alpha1.Remediation) bool { return len(r.Windows) > 0 })
	case v1alpha1.ReasonInjectorUnavailable:
		return slices.ContainsFunc(s.injectorsOf(s.is), func(i *world.Injector) bool { return slices.Contains(s.now.Down, i.Name) })
	case v1alpha1.ReasonReplacementRefused:
		return s.wouldBeRejected()
	case v1alpha1.ReasonBackingOff:
		// A surge that finds no node fails again each time.
		inVain := func(o *subject) bool {
			return len(o.with.of(o.Name).requests) > 0 && len(o.violated) > 0 && o.surges() && !o.fits(o.pods[0], true)
		}
		return s.mayBackOff && s.anyAttempt() || s.stuck() || inVain(s) || s.anyOther(inVain)
	case v1alpha1.ReasonRolloutInProgress:
		return s.stuck() || s.count(s.ofOldRevision) > 0 || s.anyOther(func(o *subject) bool { return o.is.Parent != "" && o.is.Parent == s.is.Parent && o.stuck() })
	case v1alpha1.ReasonCannotRestart:
		return s.heals(v1alpha1.ModeRestart) && (!s.is.Kind.Rolls() || s.is.Has(world.OnDelete))
	case v1alpha1.ReasonNoRoom:
		return s.noRoom()
	case v1alpha1.ReasonLastReadyPod:
		return s.keepsItsLastPod()
	case v1alpha1.ReasonDisruptionBudget:
		return slices.ContainsFunc(s.budgets.Items, s.heldBy)
	case v1alpha1.ReasonSoaking, v1alpha1.ReasonRateLimited:
		// A replacement that never comes stays at risk, and keeps its turn.
		return s.anyOther(func(o *subject) bool { return o.stuck() && len(o.with.of(o.Name).requests) > 0 && o.unfinished() })
	}
	return false
}

// stuck tells that it lacks a ready pod, or has one too many, and that waiting will not change that.
func (s *subject) stuck() bool {
	now := s.with.of(s.Name).at(s.now.Time)
	needs := s.world.InjectorRunBy(s.is)
	return now.unplaced || now.failing || now.rejected || needs != nil && slices.Contains(s.now.NoPods, needs.Name)
}

// unfinished tells that its report has an attempt that is pending, or a failure.
func (s *subject) unfinished() bool {
	return slices.ContainsFunc(s.reports.Items, func(r v1alpha1.SidecarReport) bool {
		pending := slices.ContainsFunc(r.Status.Healing.Attempts, func(a v1alpha1.HealingAttempt) bool { return a.Outcome == v1alpha1.OutcomePending })
		return r.Status.Workload.Name == s.Name && (pending || r.Status.Healing.Failures > 0)
	})
}

func (s *subject) underAny(match func(v1alpha1.Remediation) bool) bool {
	return slices.ContainsFunc(s.violated, func(r *v1alpha1.SidecarRequirement) bool { return match(r.Spec.Remediation) })
}

func (s *subject) heals(mode v1alpha1.RemediationMode) bool {
	return slices.Contains(s.modes, mode)
}

// cannotBeCompared tells that its probe may have been refused, or that a value names the pod. A refused probe is repeated slowly, so the refusal may be over.
func (s *subject) cannotBeCompared() bool {
	return compared(s.is.Kind) && slices.ContainsFunc(s.injectorsOf(s.is), func(i *world.Injector) bool {
		return compares(i.Requirement.Remediation) && (s.limited(s.Namespace) || i.Trust.Beside == world.PodName)
	})
}

func (s *subject) anyOther(match func(*subject) bool) bool {
	return slices.ContainsFunc(s.workloads(), func(w *workload) bool { return w.UID != s.UID && match(s.subject(w)) })
}

func (v *verdict) anyAttempt() bool {
	for _, r := range v.with {
		if len(r.requests) > 0 {
			return true
		}
	}
	return false
}

// surges tells that a rollout starts a new pod before it takes an old one.
func (s *subject) surges() bool {
	return s.is.Kind == world.Deployment && !s.is.Has(world.Recreate, world.NoSurge)
}

// keepsItsLastPod tells that it must, and that no new pod would start first. Under Evict none does.
func (s *subject) keepsItsLastPod() bool {
	newPodFirst := s.surges() && (s.heals(v1alpha1.ModeAuto) || s.heals(v1alpha1.ModeRestart))
	return (s.heals(v1alpha1.ModeAuto) || s.world.IsWebhook(s.is)) && s.count(recorder.Ready) == 1 && !newPodFirst
}

func (s *subject) heldBy(budget policyv1.PodDisruptionBudget) bool {
	if !covers(&budget, app{s.Namespace, s.Name}) {
		return false
	}
	// A rollout takes several pods at once, or all.
	rollsTooFast := s.heals(v1alpha1.ModeRestart) && (s.is.Has(world.Recreate) || s.wanted >= 4)
	return budget.Status.DisruptionsAllowed == 0 || rollsTooFast ||
		s.anyOther(func(o *subject) bool { return covers(&budget, app{o.Namespace, o.Name}) && o.stuck() })
}

// wouldBeRejected tells that a validator, Pod Security or a quota refuses one more pod with its sidecars.
func (s *subject) wouldBeRejected() bool {
	privileged := slices.ContainsFunc(s.injectorsOf(s.is), func(i *world.Injector) bool { return i.Privileged })
	validatorDown := slices.ContainsFunc(s.world.Validators, func(v world.Validator) bool { return s.with.of(v.Server.Name).at(s.now.Time).ready == 0 })
	needed := s.request()
	if s.heals(v1alpha1.ModeRestart) || s.surges() {
		needed += int64(s.violators(s.violated...)-1) * (s.request() - world.AppCPU)
	}
	return validatorDown || privileged && s.world.Namespace(s.Namespace).Baseline || slices.ContainsFunc(s.quotas.Items, func(q corev1.ResourceQuota) bool {
		hard, used := q.Status.Hard[corev1.ResourceRequestsCPU], q.Status.Used[corev1.ResourceRequestsCPU]
		return q.Namespace == s.Namespace && used.MilliValue()+needed > hard.MilliValue()
	})
}

// request is that of a pod with all its sidecars.
func (s *subject) request() int64 {
	return world.AppCPU + world.SidecarCPU*int64(len(sidecarsOf(s.annotations)))
}
