package heal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// ownerRecheck is how soon a foreign owner, which is not watched, is read again while it holds.
const ownerRecheck = 15 * time.Second

func onlyReported(_ *candidate, v violation) string {
	switch r := v.Requirement; {
	case r.Suspended:
		return fmt.Sprintf("SidecarRequirement %s heals nothing while its latest edit cannot be used. See its Ready condition, and correct it.", r.Name)
	case r.InvalidWindow != nil:
		return fmt.Sprintf("SidecarRequirement %s heals nothing while its remediation.windows cannot be used. See its Ready condition, and correct them.", r.Name)
	case r.Mode() == v1alpha1.ModeReport:
		return fmt.Sprintf("SidecarRequirement %s only reports. Replace the pods once the injector works, or set its remediation.mode to Auto.", r.Name)
	case !v.Missing() && r.Spec().Remediation.OnOutdated != v1alpha1.OutdatedHeal:
		return fmt.Sprintf("SidecarRequirement %s only reports outdated sidecars. Restart the workload, or set its remediation.onOutdated to Heal.", r.Name)
	}
	return ""
}

func noController(c *candidate, pod *compliance.Pod) string {
	switch {
	case pod.Controller == nil:
		return fmt.Sprintf("Pod %s has no controller, so nothing would recreate it. Delete it and create it again once the injector works.", pod.Name)
	case pod.Stranded && !pod.Unreachable: // such a node has a taint too, which is not the cause
		return fmt.Sprintf("%s would not recreate pod %s, since it does not tolerate a taint of node %s. Remove the taint or tolerate it.", c.Ref, pod.Name, pod.Node)
	}
	return ""
}

func unknownController(_ *candidate, pod *compliance.Pod) string {
	if pod.Owner != nil {
		return ""
	}
	return fmt.Sprintf("Pod %s is owned by %s %s, which is not known to recreate it. Replace the pod through that owner once the injector works.",
		pod.Name, pod.Controller.GroupKind, pod.Controller.Name)
}

func jobPod(_ *candidate, pod *compliance.Pod) string {
	if pod.Owner.Traits().Recreates || pod.Owner.Operator {
		return ""
	}
	return fmt.Sprintf("Pod %s belongs to %s, which an eviction could fail or make repeat its work. Let it finish, or run the Job again once the injector works.", pod.Name, pod.Owner)
}

func protectedWorkload(c *candidate) string {
	if c.OwnerUnread != "" {
		c.requeueAt(c.Now.Add(ownerRecheck))
		return fmt.Sprintf("%s may carry %s, and cannot be read: %s. It is read again shortly.", c.Ref, v1alpha1.AnnotationDoNotHeal, text.Quote(c.OwnerUnread))
	}
	return cmp.Or(c.heldBy("Namespace "+c.Ref.Namespace, model.HoldIn(c.Namespace.Labels, c.Namespace.Annotations)), c.heldBy(c.String(), c.rootHold()))
}

func protected(c *candidate, pod *compliance.Pod) string {
	if pod.Unreachable {
		return fmt.Sprintf("Pod %s is on node %s, which is unreachable or deleted, so it may still be running. It is healed if the node returns. Otherwise Kubernetes replaces it.", pod.Name, pod.Node)
	}
	if mark := c.doNotEvictMark(pod); mark != "" {
		return fmt.Sprintf("Pod %s carries %s. Remove it to allow healing, or replace the pods yourself.", pod.Name, mark)
	}
	return cmp.Or(c.heldBy(pod.Owner.String(), pod.Owner.Hold), c.heldBy("Pod "+pod.Name, model.HoldIn(pod.View.Labels, pod.View.Annotations)))
}

func (p *planner) heldBy(carrier string, hold model.Hold) string {
	if !hold.InForce(p.Now) {
		return ""
	}
	end := ""
	if until := hold.Until(); p.until(until) {
		end = " until " + clock(until)
	}
	return fmt.Sprintf("%s carries %s%s. Remove it to allow healing, or replace the pods yourself.", carrier, v1alpha1.AnnotationDoNotHeal, end)
}

func (p *planner) rootHold() model.Hold {
	switch {
	case p.Root != nil:
		return p.Root.Hold
	case p.OwnerHold == nil:
		p.result.Needs.OwnerHold = true
		return 0
	case p.OwnerHold.InForce(p.Now):
		p.requeueAt(p.Now.Add(ownerRecheck))
	}
	return *p.OwnerHold
}

// doNotEvictMark reads each annotation as its own tool does.
func (p *planner) doNotEvictMark(pod *compliance.Pod) string {
	switch annotations := pod.View.Annotations; {
	case p.karpenterProtects(pod):
		return model.KarpenterDoNotDisrupt
	case annotations.Get(model.KarpenterDoNotEvict) == "true":
		return model.KarpenterDoNotEvict
	case strings.EqualFold(annotations.Get(model.AutoscalerSafeToEvict), "false"):
		return model.AutoscalerSafeToEvict + "=false"
	case annotations.Has(model.DeschedulerNoEviction):
		return model.DeschedulerNoEviction
	}
	return ""
}

// karpenterProtects reads the annotation as Karpenter does: "true", or a duration from the pod's start.
func (p *planner) karpenterProtects(pod *compliance.Pod) bool {
	value := pod.View.Annotations.Get(model.KarpenterDoNotDisrupt)
	duration, err := time.ParseDuration(value)
	if err != nil || duration <= 0 {
		return value == "true"
	}
	return pod.Started == 0 || p.until(pod.Started.Time().Add(duration))
}

func askedLater(c *candidate, v violation) string {
	if !v.AskedLater || v.Requirement.Spec().Remediation.OnOptInChange == v1alpha1.OptInChangeHeal {
		return ""
	}
	subject := c.String()
	if v.pod != nil {
		subject = "Pod " + v.pod.Name
	}
	return fmt.Sprintf("%s began to ask for the sidecar only after it was created, so it is left running. Restart the workload when it suits you, or set remediation.onOptInChange to Heal in SidecarRequirement %s.",
		subject, v.Requirement.Name)
}

func scaledToZero(c *candidate) string {
	if c.owner.Template != nil {
		return ""
	}
	return fmt.Sprintf("%s is scaled to zero and is removing %s. Nothing needs to be done.", c.owner, text.Count(len(c.violators()), "pod"))
}

// mayNotHeal comes before the probe is awaited, which would not change it.
func mayNotHeal(c *candidate) string {
	switch access, mode := c.access(), c.mode(); {
	case !access.Restart && (c.reinject || mode == v1alpha1.ModeRestart && c.Root != nil):
		return c.forbidden("patch " + c.String())
	case !access.Evict && (mode == v1alpha1.ModeEvict || mode == v1alpha1.ModeAuto && !access.Restart):
		return c.forbidden("evict pods")
	case c.probe.Outcome == model.Forbidden:
		return fmt.Sprintf("The controller's account may not probe the injector: %s. Grant it that right (a read-only install leaves it out), or replace the pods yourself.", text.Quote(c.probe.Detail))
	}
	return ""
}

func mayNotRead(c *candidate) string {
	if !c.ReadDenied {
		return ""
	}
	return fmt.Sprintf("The controller reads a workload again before it disrupts it, and may not: %s. Grant that right, and healing goes on.", text.Quote(c.ReadError))
}

func readFailed(c *candidate) string {
	if c.ReadError == "" {
		return ""
	}
	return fmt.Sprintf("The controller reads a workload again before it disrupts it, and that failed: %s. It keeps trying. If this lasts, check the API server's load.", text.Quote(c.ReadError))
}

func mayNotAct(c *candidate, ch *choice) string {
	switch access := c.access(); {
	case ch.restarts() && !access.Restart:
		return c.forbidden("patch " + c.String())
	case !ch.restarts() && !access.Evict:
		return c.forbidden("evict pods")
	}
	return ""
}

func (p *planner) forbidden(action string) string {
	p.requeueAt(p.Now.Add(model.AccessRecheck))
	return fmt.Sprintf("The controller's account may not %s in namespace %s. Grant it that right (a read-only install leaves it out), or replace the pods yourself.", action, p.Ref.Namespace)
}
