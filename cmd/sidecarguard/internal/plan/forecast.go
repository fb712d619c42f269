package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// forecast fills in a candidate's row. It probes even if the template does not ask, since a webhook may add the opt-in.
func (p *planner) forecast(ctx context.Context, c *candidate, source client.Object) {
	template := model.AtAdmission(cluster.PodParts(source))
	ofPod := compliance.Judge(p.requirements, v1alpha1.TargetPod, template, c.namespace())
	ofDeployment := c.DeploymentVerdicts()
	request := model.ProbeRequest{
		Workload: c.Ref, Namespace: c.Namespace,
		// A stored Deployment makes its pods from the template that it has.
		Reinject: p.manifests != nil && len(ofDeployment) > 0,
	}
	for _, v := range slices.Concat(ofPod, ofDeployment) {
		request.Wants = append(request.Wants, v.Requirement)
	}
	addToAll := func(f Forecast) {
		for _, name := range request.Wants {
			c.row.add(name, f)
		}
	}
	switch {
	case p.Client == nil:
		addToAll(Forecast{Unknown, "It asks for a sidecar. Only a cluster can tell whether it would be injected."})
		return
	case p.manifests != nil && p.manifests.storedNamespaces[c.Ref.Namespace] == nil:
		addToAll(forecastf(Unknown, "Namespace %s does not exist yet, so no pod can be tried in it. Create it, and plan again.", c.Ref.Namespace))
		return
	}
	c.dryRun = p.try(ctx, request, source)
	if c.dryRun.Result.Outcome == model.Admitted {
		p.judgeAdmitted(c)
	} else {
		addToAll(p.notAdmitted(c.dryRun))
	}
	if p.manifests != nil && len(c.row.Requirements) > 0 {
		p.qualify(c, template, ofPod)
	}
	if custom, is := source.(*cluster.Custom); is {
		qualifyCustom(c, custom)
	}
}

// notAdmitted is the forecast where the dry run returned no pod.
func (p *planner) notAdmitted(run *dryRun) Forecast {
	detail := text.Quote(run.Result.Detail)
	outcome := run.Result.Outcome
	switch {
	case p.requirements.IsActive(run.blockedBy) && p.requirements.Get(run.blockedBy).Denies():
		return forecastf(Blocked, "SidecarRequirement %s refuses it, since it does not get the sidecar. Even with the sidecar, it would still be refused: %s.", run.blockedBy, detail)
	case outcome == model.Forbidden:
		return forecastf(Unknown, "You may not try it, since a dry run needs the same permission as a real write: %s.", detail)
	case run.maybeCaller:
		return forecastf(Unknown, "A rule refuses your dry run, and may be about who creates the pod. Only a canary could tell, and plan makes none: %s.", detail)
	case outcome == model.Refused, outcome == model.Outage:
		return forecastf(Refused, "The API server refuses it: %s.", detail)
	}
	return forecastf(Unknown, "The dry run failed: %s.", detail)
}

// judgeAdmitted gives the verdicts on the pod, and on its Deployment, as admission left them.
func (p *planner) judgeAdmitted(c *candidate) {
	pod := model.NewPod(c.dryRun.Admitted)
	judge := func(target v1alpha1.Target, object cel.Object) {
		violator := model.Violator{Object: object, Namespace: c.namespace(), PodLabels: pod.View.Labels, StandsAlone: pod.StandsAlone(), Report: c.report}
		for _, v := range compliance.Judge(p.requirements, target, object, c.namespace()) {
			switch v.Outcome {
			case cel.Compliant:
				c.row.add(v.Requirement, Forecast{NextPod: Injected})
			case cel.Violation:
				c.row.add(v.Requirement, p.ofViolator(c, v, violator))
			default:
				c.row.add(v.Requirement, forecastf(Unknown, "SidecarRequirement %s fails on it, and so admits it as it is: %s.", v.Requirement, text.Quote(fmt.Sprint(v.Err))))
			}
		}
	}
	judge(v1alpha1.TargetPod, pod.View.Object)
	if write := c.dryRun.deployment; write != nil {
		judge(v1alpha1.TargetDeployment, model.NewDeployment(write.after).Self.Object)
	} else if root := c.Root; root != nil && root.Self != nil {
		judge(v1alpha1.TargetDeployment, root.Self.Object)
	}
}

// ofViolator is the forecast for a pod, or a Deployment, that came back from its dry run without a sidecar.
func (p *planner) ofViolator(c *candidate, v model.NamedVerdict, violator model.Violator) Forecast {
	r := p.requirements.Get(v.Requirement)
	account := client.ObjectKey{Namespace: c.Ref.Namespace, Name: violator.Object.ServiceAccount()}
	lacks := "It would lack " + text.List(v.Missing)
	admitted := func(why, because string) Forecast {
		return forecastf(Uninjected, "%s. %s SidecarRequirement %s admits it, since %s.", lacks, why, r.Name, because)
	}
	switch {
	case r.Rule().ReadsAccount() && p.manifests != nil && p.manifests.changedAccounts[account]:
		return forecastf(Unknown, "The manifests annotate ServiceAccount %s, but the dry run saw it without that change. Apply the ServiceAccount, and plan again.", account.Name)
	case beyondDryRun(r) != "":
		return Forecast{Unknown, beyondDryRun(r)}
	case r.Spec().Target == v1alpha1.TargetDeployment && !p.newlyViolates(c, r):
		return admitted("Its Deployment's template lacks it.", "the Deployment violates already")
	}
	why, admission := p.whyMissing(c, r, v.Missing), p.admission(r, violator)
	if admission != model.Refuses {
		because := cluster.WhyAdmitted(r, admission, violator.Namespace)
		if admission == model.AdmitsUnverified {
			because += ", and cannot be until this workload gets its sidecar. Under Deny, this pod would be blocked"
		}
		return admitted(why, because)
	}
	if after := r.Spec().GiveWayAfter(); after > 0 {
		why += fmt.Sprintf(" The requirement gives way once the workload has been mostly down for %s.", after)
	}
	return forecastf(Blocked, "%s, so SidecarRequirement %s refuses it. %s", lacks, r.Name, why)
}

// admission is what a requirement's policy does with a violator.
func (p *planner) admission(r *model.Requirement, violator model.Violator) model.Admission {
	// Only these two settle it without the exemptions, which take several lists and the right to them.
	if admission := p.requirements.Admission(r, violator); admission == model.AdmitsByLabel || admission == model.AdmitsStandalone {
		return admission
	}
	return p.withExemptions().Admission(r, violator)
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
func (p *planner) newlyViolates(c *candidate, r *model.Requirement) bool {
	write := c.dryRun.deployment
	if write == nil || write.before == nil {
		return write != nil
	}
	before := cel.NewObject(&write.before.ObjectMeta, &write.before.Spec.Template.Spec)
	return !slices.ContainsFunc(compliance.Judge(p.requirements, v1alpha1.TargetDeployment, before, c.namespace()), func(v model.NamedVerdict) bool {
		return v.Requirement == r.Name && v.Outcome == cel.Violation
	})
}

// whyMissing is the controller's diagnosis, but for the check of a webhook's certificate.
func (p *planner) whyMissing(c *candidate, r *model.Requirement, missing []string) string {
	e, sent := c.dryRun.Evidence(r, missing)
	if !sent {
		return ""
	}
	if write := c.dryRun.deployment; write != nil {
		e.Took += write.took
	}
	webhooks, err := p.webhooks()
	e.Now, e.Service, e.Configurations, e.Readable = p.now, p.services[r.Name], webhooks, err == nil
	d := diagnose.Diagnose(e)
	if !e.Readable && d.Cause == v1alpha1.CauseSkipped {
		return "The injector is down, or skips this pod."
	}
	return d.Message
}

// changesNamespace tells whether the manifests change the labels or annotations of a namespace in which a dry run was made.
func (p *planner) changesNamespace(c *candidate) bool {
	if p.manifests == nil {
		return false
	}
	stored, applied := p.manifests.storedNamespaces[c.Ref.Namespace], c.namespace()
	return !stored.Labels.Equal(applied.Labels) || !stored.Annotations.Equal(applied.Annotations)
}

// qualify takes back a forecast that the rest of the manifests, which the dry run did not meet, may overturn.
func (p *planner) qualify(c *candidate, template cel.Object, asked []model.NamedVerdict) {
	row := &c.row
	if p.changesNamespace(c) {
		before := compliance.Judge(p.requirements, v1alpha1.TargetPod, template, p.manifests.storedNamespaces[c.Ref.Namespace])
		same := slices.EqualFunc(before, asked, func(a, b model.NamedVerdict) bool { return a.Requirement == b.Requirement })
		if row.NextPod != Injected || !same {
			row.Forecast = forecastf(Unknown, "The manifests change namespace %s, but the dry run saw it as it is now. Apply the Namespace, and plan again.", row.Namespace)
		}
	}
	if account := c.dryRun.missingAccount; account != "" {
		if row.NextPod == Refused {
			row.NextPod = Unknown
		}
		row.Message = strings.TrimSpace(fmt.Sprintf("%s It was tried with the ServiceAccount default, since %s does not exist yet.", row.Message, account))
	}
}
