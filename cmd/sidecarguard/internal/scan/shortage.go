package scan

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Shortage is how far the owners whose next pod needs an injector are from having their pods.
type Shortage struct {
	Has   int32 `json:"has"`
	Wants int32 `json:"wants"`
	// Refusal is why a ReplicaSet or ReplicationController last failed to create a pod. Other kinds do not say.
	Refusal string `json:"refusal,omitempty"`
}

// plus takes nil for no shortage.
func (s *Shortage) plus(more *Shortage) *Shortage {
	if s == nil || more == nil {
		return cmp.Or(s, more)
	}
	return &Shortage{Has: s.Has + more.Has, Wants: s.Wants + more.Wants, Refusal: max(s.Refusal, more.Refusal)}
}

// census is all that is kept of a direct owner's pods.
type census struct {
	// live counts those that have not finished, and are not terminating.
	live int32
	// newest is when the last of any was created.
	newest model.Instant
}

func (c census) with(pod *corev1.Pod) census {
	if !model.HasFinished(pod) && pod.DeletionTimestamp == nil {
		c.live++
	}
	c.newest = max(c.newest, model.Instant(pod.CreationTimestamp.Unix()))
	return c
}

// takeCensus counts a pod under its direct owner.
func (s *scanner) takeCensus(pod *corev1.Pod) {
	if owner := model.ControllerOf(pod); owner != nil && model.MakesPods(owner.GroupKind) {
		ref := owner.In(pod.Namespace)
		s.census[ref] = s.census[ref].with(pod)
	}
}

// asker is a direct owner whose next pod needs an injector, or may.
type asker struct {
	*model.Owner
	// findings are those on its template.
	findings []Finding
}

// reduceOwner gives nil for an owner that is being deleted, or that waits by itself.
func reduceOwner(kind *model.Kind, object client.Object) *model.Owner {
	// After a pod has failed, a Job goes without one for up to ten minutes.
	if job, isJob := object.(*batchv1.Job); isJob && job.Status.Failed > 0 {
		return nil
	}
	return kind.Reduce(object)
}

// askerOf tells whether an owner's template asks for a sidecar that it lacks, or may.
func (s *scanner) askerOf(owner *model.Owner, namespace *cel.Namespace, account *cel.Pairs) (asker, bool) {
	a := asker{Owner: owner}
	for _, f := range s.judge(v1alpha1.TargetPod, owner.Namespace, namespace, account, owner.Template.Object) {
		if f.Verdict != cel.Compliant {
			f.MissingContainers = nil // every template lacks them
			a.findings = append(a.findings, f)
		}
	}
	return a, len(a.findings) > 0
}

// countShortage counts an asker that is known to lack pods.
func (s *scanner) countShortage(a asker, has int32) {
	// A DaemonSet that cannot surge has all its pods, and wants one more.
	shortage := &Shortage{Has: has, Wants: max(a.Replicas, has+1), Refusal: clipLong(a.Refusal.Cause(), maxErrorBytes)}
	for i := range a.findings {
		a.findings[i].Shortage = shortage
	}
	s.countUnder(model.Reference{Namespace: a.Namespace, APIVersion: a.APIVersion(), Kind: a.Kind, Name: a.Name}, &Workload{Requirements: a.findings})
}

// countIfRefused counts an asker whose own status proves that it cannot create the pods that it lacks.
func (s *scanner) countIfRefused(a asker) bool {
	live := s.census[a.Ref].live
	refused := a.Refusal != "" && compliance.MayMissReplicas(a.Owner, live)
	if refused {
		s.countShortage(a, live)
	}
	return refused
}

// look is an owner with its pods, at one time.
type look struct {
	owner *model.Owner
	census
	// pods are kept only by a second look.
	pods []*model.Pod
}

func (l *look) add(pod *corev1.Pod) {
	l.census = l.with(pod)
	if unfinished := model.NewPod(pod); unfinished != nil {
		l.pods = append(l.pods, unfinished)
	}
}

// stuck tells whether an owner lacks pods, and has not moved since the first look. One that rolls, scales or finishes has.
func stuck(first, second look) (has int32, _ bool) {
	was, is := first.owner, second.owner
	if is == nil || is.UID != was.UID || is.Generation != was.Generation || is.Replicas < was.Replicas || second.newest > first.newest {
		return 0, false
	}
	missing, short := compliance.MissingReplicasOf(is, second.pods)
	return missing.Has, short
}
