package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// How long a report must stay as it is before that is the answer.
const (
	// holdPatience outlasts the 3 s for which a report keeps its old reason while a probe is out.
	holdPatience = 4 * time.Second
	// passingPatience outlasts the 4 s for which a budget must refuse before a Deployment is restarted, and the probes for that.
	passingPatience = 10 * time.Second
	// injectorPatience outlasts the 10 s for which healing stops once two versions of the injector have answered.
	injectorPatience = 15 * time.Second
	// answerPatience outlasts the 30 s in which the controller reads a workload of a kind that it does not watch.
	answerPatience = 45 * time.Second
	// reprobePatience outlasts the minute after which a refused probe is repeated.
	reprobePatience = 70 * time.Second
	// startPatience is how long a pod that shows no fault counts as starting.
	startPatience = 5 * time.Minute
)

// passingReasons are those that pods on their way in or out give, as between two evictions, and that can also last for ever.
var passingReasons = []string{
	v1alpha1.ReasonRolloutInProgress, v1alpha1.ReasonDisruptionBudget, v1alpha1.ReasonLastReadyPod, v1alpha1.ReasonNoRoom, v1alpha1.ReasonReplacementRefused,
}

type outcome int

const (
	healing outcome = iota
	healed
	held
	unknown
)

// standing is what a report says of a request.
type standing struct {
	outcome         outcome
	reason, message string
	// pods counts those that are still to be replaced.
	pods int32
	// patience is how long it must last to be the answer. With mayPass, that time begins once no pod is on its way.
	patience time.Duration
	mayPass  bool
	// unhealthy tells that healing goes on, but a replacement does not serve.
	unhealthy bool
}

// needsRequest tells whether a request could have any pod replaced.
func needsRequest(report *v1alpha1.SidecarReportStatus) bool {
	c := model.Condition(report, v1alpha1.ConditionCompliant)
	if c == nil || c.Status != metav1.ConditionFalse || neverHealed(report) != nil {
		return false
	}
	// Under target Deployment no pod is counted.
	return report.ViolatingPods > 0 || c.Reason == v1alpha1.ReasonSidecarMissing || c.Reason == v1alpha1.ReasonSidecarOutdated
}

// neverHealed is the answer for a workload that is not compliant, if no request can change that.
func neverHealed(report *v1alpha1.SidecarReportStatus) *standing {
	c, ref := model.Condition(report, v1alpha1.ConditionCompliant), model.Reference{APIVersion: report.Workload.APIVersion, Kind: report.Workload.Kind}.Ref()
	why := cmp.Or(model.Condition(report, v1alpha1.ConditionHealing), &metav1.Condition{})
	switch {
	case c.Reason == v1alpha1.ReasonSidecarNotRequested:
		return &standing{outcome: held, reason: c.Reason, message: text.Sentences(c.Message, why.Message)}
	case why.Reason == v1alpha1.ReasonUnknownController:
		return &standing{outcome: held, reason: why.Reason, message: why.Message}
	case report.ViolatingPods == 0:
	case ref.GroupKind == model.KindPod:
		return &standing{outcome: held, reason: v1alpha1.ReasonNoController, message: "Nothing is known to recreate this pod, so it is never evicted. Replace it yourself."}
	case model.IsOwnerKind(ref.GroupKind) && !ref.Traits().Recreates:
		return &standing{outcome: held, reason: v1alpha1.ReasonJobPod, message: "An eviction could fail a Job, or repeat its work. Let it finish, or run it again."}
	}
	return nil
}

// judge reads a report, which may be nil. requestedAt is zero where no request was made.
func judge(report *v1alpha1.SidecarReportStatus, requestedAt time.Time) standing {
	compliant, requested := model.Condition(report, v1alpha1.ConditionCompliant), !requestedAt.IsZero()
	if compliant == nil {
		return standing{outcome: unknown, reason: "NoReport", patience: passingPatience,
			message: "It has no report any more. It was deleted, or has ceased to ask for a sidecar."}
	}
	// A report is compliant as soon as the last old pod is on its way out.
	awaited, last := awaitedOf(report), model.LastAttempt(&report.Healing)
	if compliant.Status == metav1.ConditionFalse {
		return judgeViolation(report, requestedAt, awaited)
	}
	switch {
	case awaited.reason != "":
		return awaited
	case compliant.Status == metav1.ConditionUnknown && requested:
		return standing{outcome: unknown, reason: compliant.Reason, message: compliant.Message, patience: passingPatience, mayPass: true}
	case compliant.Status == metav1.ConditionUnknown:
		return standing{outcome: unknown, reason: compliant.Reason, message: compliant.Message}
	case requested && last != nil && last.Outcome == v1alpha1.OutcomeAbandoned && last.ImagesHash != "":
		// A new template ends the attempt, and pods of the old one are not compared.
		return standing{outcome: unknown, reason: string(last.Outcome), patience: passingPatience, mayPass: true,
			message: text.Sentences(last.Message, "`sidecarguard plan --outdated` says whether old pods are left.")}
	case report.Healing.Failures > 0:
		return standing{outcome: held, reason: v1alpha1.ReasonBackingOff, message: model.LastFailure(&report.Healing), patience: passingPatience, mayPass: true}
	}
	return standing{outcome: healed}
}

func judgeViolation(report *v1alpha1.SidecarReportStatus, requestedAt time.Time, awaited standing) standing {
	compliant, c := model.Condition(report, v1alpha1.ConditionCompliant), model.Condition(report, v1alpha1.ConditionHealing)
	if never := neverHealed(report); never != nil && awaited.reason == "" {
		return *never
	} else if never != nil {
		return awaited
	}
	s := standing{outcome: unknown, pods: report.ViolatingPods, patience: answerPatience}
	switch {
	case !requestedAt.IsZero() && (report.HealRequestedAt == nil || report.HealRequestedAt.Time.Before(requestedAt)):
		s.reason, s.message = "NoAnswer", "The controller has not answered the request. It may not be running, or be older than this command, or the request was withdrawn."
		if report.Workload.Operator {
			s.message += " It reads an operator's object only if its kind is in remediation.evictOwners, and it may get that kind. A request on the namespace needs no such right."
		}
		if c != nil {
			s.message += fmt.Sprintf(" The report still says %s: %s", c.Reason, c.Message)
		}
		return s
	case c == nil && awaited.reason != "":
		return awaited
	case c == nil:
		s.reason, s.message = compliant.Reason, compliant.Message
		return s
	}
	s.reason, s.message, s.unhealthy = c.Reason, c.Message, model.AnyUnhealthy(report)
	switch {
	case c.Status == metav1.ConditionTrue, c.Reason == v1alpha1.ReasonRateLimited:
		s.outcome = healing
	case slices.Contains(passingReasons, c.Reason):
		s.outcome, s.patience, s.mayPass = held, passingPatience, true
	case c.Reason == v1alpha1.ReasonInjectorUnavailable:
		s.outcome, s.patience = held, injectorPatience
	default:
		s.outcome, s.patience = held, holdPatience
	}
	if s.unhealthy && s.outcome == held { // one that is healing names the fault itself
		s.message = text.Sentences(compliant.Message, s.message)
	}
	return s
}

// awaitedOf says what the latest disruptions still wait for. It is zero if they have all ended.
func awaitedOf(report *v1alpha1.SidecarReportStatus) standing {
	attempts := report.Healing.Attempts
	switch last := model.LastAttempt(&report.Healing); {
	case last != nil && last.Outcome == v1alpha1.OutcomePending && last.Action == v1alpha1.HealingEvict:
		return standing{reason: v1alpha1.ReasonEvicting, message: "Waiting until the last replacement is available, and the old pod has ended."}
	case last != nil && last.Outcome == v1alpha1.OutcomePending:
		return standing{reason: v1alpha1.ReasonRestarting, message: "Waiting until the rollout has finished."}
	case slices.ContainsFunc(attempts, func(a v1alpha1.HealingAttempt) bool { return a.SoakingSince != nil }):
		return standing{reason: v1alpha1.ReasonSoaking, message: "Waiting to see that the replacements stay ready."}
	}
	return standing{}
}

// holdsUpOthers tells that a workload is being healed under a budget, an owner or a quota that others may share.
func holdsUpOthers(report *v1alpha1.SidecarReportStatus) bool {
	last := model.LastAttempt(&report.Healing)
	return last != nil && (len(last.QuotaCharge) > 0 || slices.ContainsFunc(last.Shares, func(share string) bool { return share != model.AnyNode })) && awaitedOf(report).reason != ""
}

// anyOnItsWay tells whether a pod is about to end or to become available, by all that shows.
func anyOnItsWay(w *model.Workload, now time.Time) bool {
	for _, set := range w.Sets {
		var minReady time.Duration
		if set.Owner != nil {
			minReady = time.Duration(set.Owner.MinReadySeconds) * time.Second
		}
		if slices.ContainsFunc(set.Pods, func(pod *model.Pod) bool { return now.Before(arrival(pod, minReady)) }) {
			return true
		}
	}
	return false
}

// arrival is by when a pod should have ended or be available. It is zero for one that shows a fault.
func arrival(pod *model.Pod, minReady time.Duration) time.Time {
	switch startup := pod.Startup(); {
	case pod.Terminating:
		return pod.EndsBy.Time().Add(passingPatience)
	case pod.Ready:
		return pod.ReadySince.Time().Add(minReady + time.Second)
	case pod.Restarts > 0, startup.Reason != "", startup.Unschedulable != "":
		return time.Time{}
	}
	return pod.Created.Time().Add(startPatience)
}
