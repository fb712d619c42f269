package heal

import (
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// ownerRecheck is how soon a foreign owner, which is not watched, is read again while it carries do-not-heal or cannot be read.
const ownerRecheck = 15 * time.Second

func noController(c *candidate, pod *compliance.Pod) objection {
	switch {
	case pod.Controller == nil:
		return because("Pod %s has no controller, so nothing would recreate it. Delete it and create it again once the injector works.", pod.Name)
	case pod.Stranded && !pod.Unreachable: // such a node has a taint too, which is not the cause
		return because("%s would not recreate pod %s, since it does not tolerate a taint of node %s. Remove the taint or tolerate it.", c.Ref, pod.Name, pod.Node)
	}
	return none
}

func unknownController(_ *candidate, pod *compliance.Pod) objection {
	if pod.Owner != nil {
		return none
	}
	return because("Pod %s is owned by %s %s, which is not known to recreate it. Replace the pod through that owner once the injector works.",
		pod.Name, pod.Controller.GroupKind, pod.Controller.Name)
}

func notInEvictOwners(c *candidate, v violation) objection {
	if c.owner == nil || !c.owner.Operator || v.Requirement.Evicts(c.owner.GroupKind) {
		return none
	}
	return because("Pod %s is owned by %s %s, which is not known to recreate it. Replace the pod through that owner once the injector works. If its pods are safe to evict, list that kind in remediation.evictOwners of SidecarRequirement %s.",
		v.pod.Name, c.owner.GroupKind, c.owner.Name, v.Requirement.Name)
}

func jobPod(_ *candidate, pod *compliance.Pod) objection {
	if pod.Owner.Traits().Recreates || pod.Owner.Operator {
		return none
	}
	return because("Pod %s belongs to %s, which an eviction could fail or make repeat its work. Let it finish, or run the Job again once the injector works.", pod.Name, pod.Owner)
}

func protectedWorkload(c *candidate) objection {
	if c.ownerUnread != "" {
		return because("%s may carry %s, and cannot be read: %s. It is read again shortly.", c.Ref, v1alpha1.AnnotationDoNotHeal, text.Quote(c.ownerUnread)).until(c.Now.Add(ownerRecheck))
	}
	return c.heldBy("Namespace "+c.Ref.Namespace, model.HoldIn(c.Namespace.Labels, c.Namespace.Annotations)).and(c.heldByRoot())
}

func protected(c *candidate, pod *compliance.Pod) objection {
	if pod.Unreachable {
		return because("Pod %s is on node %s, which is unreachable or deleted, so it may still be running. It is healed if the node returns. Otherwise Kubernetes replaces it.", pod.Name, pod.Node)
	}
	if annotation, ends := doNotEvict(pod, c.Now); annotation != "" {
		return because("Pod %s carries %s. Remove it to allow healing, or replace the pods yourself.", pod.Name, annotation).until(ends)
	}
	own := model.HoldIn(pod.View.Labels, pod.View.Annotations)
	if !max(own, pod.Owner.Hold).InForce(c.Now) { // this runs for each pod, so it words no names in vain
		return none
	}
	return c.heldBy(pod.Owner.String(), pod.Owner.Hold).and(c.heldBy("Pod "+pod.Name, own))
}

func (f *facts) heldBy(carrier string, hold model.Hold) objection {
	if !hold.InForce(f.Now) {
		return none
	}
	end := ""
	if until := hold.Until(); !until.IsZero() {
		end = " until " + observed.Clock(until)
	}
	return because("%s carries %s%s. Remove it to allow healing, or replace the pods yourself.", carrier, v1alpha1.AnnotationDoNotHeal, end).until(hold.Until())
}

func (f *facts) heldByRoot() objection {
	switch {
	case f.Root != nil:
		return f.heldBy(f.String(), f.Root.Hold)
	case f.ownerOrders != nil && f.ownerOrders.Hold.InForce(f.Now):
		return f.heldBy(f.String(), f.ownerOrders.Hold).until(f.Now.Add(ownerRecheck))
	}
	return none
}

func foreignOwnerOrders(c *candidate) Needs {
	return Needs{OwnerOrders: c.Root == nil && c.ownerOrders == nil && c.ownerUnread == ""}
}

// doNotEvict returns the annotation by which another tool spares a pod, and when that ends if it does. It reads each as its own tool does.
func doNotEvict(pod *compliance.Pod, now time.Time) (annotation string, ends time.Time) {
	annotations := pod.View.Annotations
	if protects, until := karpenterProtects(pod, now); protects {
		return model.KarpenterDoNotDisrupt, until
	}
	switch {
	case annotations.Get(model.KarpenterDoNotEvict) == "true":
		annotation = model.KarpenterDoNotEvict
	case strings.EqualFold(annotations.Get(model.AutoscalerSafeToEvict), "false"):
		annotation = model.AutoscalerSafeToEvict + "=false"
	case annotations.Has(model.DeschedulerNoEviction):
		annotation = model.DeschedulerNoEviction
	}
	return annotation, time.Time{}
}

// karpenterProtects reads the annotation as Karpenter does: "true", or a duration from the pod's start.
func karpenterProtects(pod *compliance.Pod, now time.Time) (protects bool, until time.Time) {
	value := pod.View.Annotations.Get(model.KarpenterDoNotDisrupt)
	if value == "" || value == "true" {
		return value == "true", time.Time{}
	}
	duration, err := time.ParseDuration(value)
	switch {
	case err != nil || duration <= 0:
		return false, time.Time{}
	case pod.Started == 0:
		return true, time.Time{}
	}
	until = pod.Started.Time().Add(duration)
	return now.Before(until), until
}

// paused stops all healing. Reports and waking go on.
func paused(c *candidate) objection {
	if !c.pause.InForce(c.Now) {
		return none
	}
	end := "with no end"
	if until := c.pause.Until(); !until.IsZero() {
		end = "until " + observed.Clock(until)
	}
	return because("Healing is paused in the whole cluster %s, by sidecarguard.io/do-not-heal on the controller's namespace. `sidecarguard resume` ends the pause.", end).until(c.pause.Until())
}

func askedLater(c *candidate, v violation) objection {
	if !v.AskedLater || v.Requirement.Spec().Remediation.OnOptInChange == v1alpha1.OptInChangeHeal {
		return none
	}
	subject := c.String()
	if v.pod != nil {
		subject = "Pod " + v.pod.Name
	}
	return because("%s began to ask for the sidecar only after it was created, so it is left running. Restart the workload when it suits you, or set remediation.onOptInChange to Heal in SidecarRequirement %s.",
		subject, v.Requirement.Name)
}

func scaledToZero(c *candidate) objection {
	if c.owner.Template != nil {
		return none
	}
	return because("%s is scaled to zero and is removing %s. Nothing needs to be done.", c.owner, text.Count(len(c.violators()), "pod"))
}
