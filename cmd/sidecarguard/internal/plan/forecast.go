package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// NextPod is what becomes of a workload's next pod.
type NextPod string

// What may become of it.
const (
	// Blocked is refused by a requirement's policy.
	Blocked NextPod = "Blocked"
	// Refused is refused by something else, such as a quota.
	Refused NextPod = "Refused"
	// Uninjected is created without its sidecar.
	Uninjected NextPod = "Uninjected"
	Unknown    NextPod = "Unknown"
	Injected   NextPod = "Injected"
)

// Compare puts the worse first. No forecast at all comes last.
func (n NextPod) Compare(other NextPod) int {
	worstFirst := []NextPod{Blocked, Refused, Uninjected, Unknown, Injected, ""}
	return cmp.Compare(slices.Index(worstFirst, n), slices.Index(worstFirst, other))
}

// Forecast is what becomes of a pod, and why.
type Forecast struct {
	NextPod NextPod
	Message string
}

func forecastf(next NextPod, format string, args ...any) Forecast {
	return Forecast{next, fmt.Sprintf(format, args...)}
}

// note keeps the worst forecast of all requirements.
func (w *PreviewedWorkload) note(requirement string, f Forecast) {
	if i, found := slices.BinarySearch(w.Requirements, requirement); !found {
		w.Requirements = slices.Insert(w.Requirements, i, requirement)
	}
	if f.NextPod.Compare(w.NextPod) < 0 {
		w.Forecast = f
	}
}

// forecast probes a workload even if its template does not ask, since a webhook may add the opt-in.
func (p *previewer) forecast(ctx context.Context, w *PreviewedWorkload) {
	template := cluster.OwnerOf(w.Object).Owner.Template.Object
	ofPod, ofDeployment := compliance.Judge(p.requirements, v1alpha1.TargetPod, template, w.In), w.workload.DeploymentVerdicts()
	asked := slices.Concat(ofPod, ofDeployment)
	noteAll := func(f Forecast) {
		for _, v := range asked {
			w.note(v.Requirement, f)
		}
	}
	if why := p.whyNoProbe(w); why != "" {
		noteAll(Forecast{Unknown, why})
		return
	}
	request := model.ProbeRequest{
		Workload: w.workload.Ref, Namespace: w.workload.Namespace,
		// A stored Deployment makes its pods from the template that it has.
		Reinject: p.Manifests != nil && len(ofDeployment) > 0,
	}
	for _, v := range asked {
		request.Wants = append(request.Wants, v.Requirement)
	}
	w.probe = p.try(ctx, w.Object, request)
	if w.probe.Result.Outcome == model.Admitted {
		p.judgeAdmitted(w)
	} else {
		noteAll(p.notAdmitted(w.probe))
	}
	p.qualify(w, ofPod, template)
}

func (p *previewer) whyNoProbe(w *PreviewedWorkload) string {
	switch {
	case p.Client == nil:
		return "It asks for a sidecar. Only a cluster can tell whether it would be injected."
	case p.Manifests != nil && p.stored[w.Namespace] == nil:
		return fmt.Sprintf("Namespace %s does not exist yet, so no pod can be tried in it. Create it, and plan again.", w.Namespace)
	}
	return ""
}

// notAdmitted is the forecast where the dry run returned no pod.
func (p *previewer) notAdmitted(t *cluster.Trial) Forecast {
	detail := text.Quote(t.Result.Detail)
	switch outcome := t.Result.Outcome; {
	case p.requirements.IsActive(t.BlockedBy) && p.requirements.Get(t.BlockedBy).Denies():
		return forecastf(Blocked, "SidecarRequirement %s refuses it, since it does not get the sidecar. Even with the sidecar, it would still be refused: %s.", t.BlockedBy, detail)
	case outcome == model.Forbidden:
		return forecastf(Unknown, "You may not try it, since a dry run needs the same permission as a real write: %s.", detail)
	case t.MaybeCaller:
		return forecastf(Unknown, "A rule refuses your dry run, and may be about who creates the pod. Only a canary could tell, and plan makes none: %s.", detail)
	case outcome == model.Refused, outcome == model.Outage:
		return forecastf(Refused, "The API server refuses it: %s.", detail)
	}
	return forecastf(Unknown, "The dry run failed: %s.", detail)
}

// judgeAdmitted gives the verdicts on the pod, and on its Deployment, as admission left them.
func (p *previewer) judgeAdmitted(w *PreviewedWorkload) {
	pod := model.NewPod(w.probe.Admitted).View.Object
	judge := func(target v1alpha1.Target, object cel.Object) {
		for _, v := range compliance.Judge(p.requirements, target, object, w.In) {
			switch v.Outcome {
			case cel.Compliant:
				w.note(v.Requirement, Forecast{NextPod: Injected})
			case cel.Violation:
				w.note(v.Requirement, p.ofViolator(w, v, object, pod.Labels))
			default:
				w.note(v.Requirement, forecastf(Unknown, "SidecarRequirement %s fails on it, and so admits it as it is: %s.", v.Requirement, text.Quote(fmt.Sprint(v.Err))))
			}
		}
	}
	judge(v1alpha1.TargetPod, pod)
	if applied := w.probe.Applied; applied != nil {
		judge(v1alpha1.TargetDeployment, model.NewDeployment(applied).Self.Object)
	} else if root := w.workload.Root; root != nil && root.Self != nil {
		judge(v1alpha1.TargetDeployment, root.Self.Object)
	}
}

// ofViolator follows the action that would be in effect.
func (p *previewer) ofViolator(w *PreviewedWorkload, v model.NamedVerdict, object cel.Object, podLabels cel.Pairs) Forecast {
	r := p.requirements.Get(v.Requirement)
	lacks, why := "It would lack "+text.List(v.Missing), p.cause(w, r, v.Missing)
	admitted := func(because string, args ...any) Forecast {
		return forecastf(Uninjected, "%s. %s SidecarRequirement %s admits it, since %s.", lacks, why, r.Name, fmt.Sprintf(because, args...))
	}
	switch {
	case r.Rule().ReadsAccount() && p.reannotated[client.ObjectKey{Namespace: w.Namespace, Name: object.ServiceAccount()}]:
		return forecastf(Unknown, "The manifests annotate ServiceAccount %s, but the dry run saw it without that change. Apply the ServiceAccount, and plan again.", object.ServiceAccount())
	case beyondDryRun(r) != "":
		return Forecast{Unknown, beyondDryRun(r)}
	case r.Spec().Target == v1alpha1.TargetDeployment && !p.newlyViolates(w, r):
		why = "Its Deployment's template lacks it."
		return admitted("the Deployment violates already")
	case w.In.Labels.Get(v1alpha1.LabelAdmission) == v1alpha1.LabelAdmissionDisabled:
		return admitted("the namespace is labelled %s=%s", v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
	case r.Spec().RefusesOnlyRetried() && !model.NewPod(w.probe.Admitted).Retried():
		return admitted("nobody would create this pod again after a refusal")
	case p.exempting().Spares(w.In, podLabels):
		return admitted("it never refuses what an injector needs or the API server calls")
	case r.Spec().GiveWayAfter() > 0 && model.IsLetThrough(model.StatusOf(p.reports[w.workload.Ref], w.workload.Workload), r.Name):
		return admitted("it has given way to this workload")
	case r.Denies() && !p.exempting().Tolerates(r, object, podLabels, w.In):
		if after := r.Spec().GiveWayAfter(); after > 0 {
			why += fmt.Sprintf(" The requirement gives way once the workload has been mostly down for %s.", after)
		}
		return forecastf(Blocked, "%s, so SidecarRequirement %s refuses it. %s", lacks, r.Name, why)
	case r.Denies() && !r.Rule().Verifying():
		return admitted("its status.neverRefused takes this pod in")
	case r.Rule().Verifying():
		return admitted("it is not verified, and cannot be until this workload gets its sidecar. Under Deny, this pod would be blocked")
	case r.Rule().Action() == v1alpha1.ActionDeny:
		return admitted("it has no policy in force")
	}
	return admitted("its action is %s", r.Rule().Action())
}

// beyondDryRun says why a dry run without a requirement's sidecar proves nothing, if it does not.
func beyondDryRun(r *model.Requirement) string {
	switch {
	case r.Spec().Injector.Probe == v1alpha1.ProbeCanary:
		return fmt.Sprintf("The injector of SidecarRequirement %s serves only Kubernetes' own controllers, and left the dry run as it was. Only a canary could tell, and plan makes none.", r.Name)
	case r.Spec().Inject != nil && !r.Suspended && (r.LastGood == nil || r.LastGood.Spec().Inject == nil):
		return fmt.Sprintf("SidecarRequirement %s adds the sidecar itself, which no dry run shows until it is applied.", r.Name)
	}
	return ""
}

// newlyViolates tells whether a policy on Deployments would look at the write of a manifest.
func (p *previewer) newlyViolates(w *PreviewedWorkload, r *model.Requirement) bool {
	if w.probe.Applied == nil || w.probe.Replaced == nil {
		return w.probe.Applied != nil
	}
	before := cel.NewObject(&w.probe.Replaced.ObjectMeta, &w.probe.Replaced.Spec.Template.Spec)
	return !slices.ContainsFunc(compliance.Judge(p.requirements, v1alpha1.TargetDeployment, before, w.In), func(v model.NamedVerdict) bool {
		return v.Requirement == r.Name && v.Outcome == cel.Violation
	})
}

// cause is the controller's own diagnosis, less what takes a Service's endpoints or a handshake.
func (p *previewer) cause(w *PreviewedWorkload, r *model.Requirement, missing []string) string {
	t, labels := w.probe, maps.Collect(w.In.Labels.All())
	webhooks, err := p.webhooks()
	e := diagnose.Evidence{
		Now: p.Now, Injector: r.Spec().Injector, Service: p.services[r.Name], Configurations: webhooks, Readable: err == nil,
		Request: diagnose.Creating(t.Sent, labels), Took: t.Result.Ended.Sub(t.Result.Began), Missing: missing,
	}
	if t.Applied != nil && r.Spec().Target == v1alpha1.TargetDeployment {
		e.Request = diagnose.Updating(t.Applied, labels)
	}
	if !r.Rule().AnyOf() {
		e.Gained = gainedBy(t)
	}
	d := diagnose.Diagnose(e)
	if !e.Readable && d.Cause == v1alpha1.CauseSkipped {
		return "The injector is down, or skips this pod."
	}
	return d.Message
}

// gainedBy names the containers that admission added, and that no requirement asks for.
func gainedBy(t *cluster.Trial) []string {
	gained := maps.Clone(t.Result.Containers)
	for name := range cel.NewObject(&t.Sent.ObjectMeta, &t.Sent.Spec).Images() {
		delete(gained, name)
	}
	for _, required := range t.Result.Present {
		maps.DeleteFunc(gained, func(name, _ string) bool { _, found := required[name]; return found })
	}
	return slices.Sorted(maps.Keys(gained))
}

// qualify takes back a forecast that the rest of the manifests, which the dry run did not meet, may overturn.
func (p *previewer) qualify(w *PreviewedWorkload, asked []model.NamedVerdict, template cel.Object) {
	if p.relabels(w.In) {
		before := compliance.Judge(p.requirements, v1alpha1.TargetPod, template, p.stored[w.Namespace])
		same := slices.EqualFunc(before, asked, func(a, b model.NamedVerdict) bool { return a.Requirement == b.Requirement })
		if w.NextPod != "" && (w.NextPod != Injected || !same) {
			w.Forecast = forecastf(Unknown, "The manifests change namespace %s, but the dry run saw it as it is now. Apply the Namespace, and plan again.", w.Namespace)
		}
	}
	if account := w.probe.Account; account != "" && w.NextPod != "" {
		if w.NextPod == Refused {
			w.NextPod = Unknown
		}
		standIn := fmt.Sprintf("It was tried with the ServiceAccount default, since %s does not exist yet.", account)
		if w.Message != "" {
			standIn = " " + standIn
		}
		w.Message += standIn
	}
}
