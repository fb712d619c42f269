package coldstart

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Guard is sidecarguard's own part in a cold start.
type Guard struct {
	Installed    cluster.Installed
	Requirements *model.Requirements
	// Admission tells what their policies do with a violator. Without it they refuse nothing.
	Admission func(*model.Requirement, model.Violator) model.Admission
	// Presets have no policy. They tell who asks for a sidecar that no requirement guards.
	Presets *model.Requirements
	// Proposed names those that are not applied as they are here.
	Proposed []string
}

// injector is what adds a requirement's sidecar.
type injector struct {
	*model.Requirement
	// preset tells that it is no requirement of the cluster's.
	preset bool
	hooks  []*hook
	// guessed is set where hooks are all that could be the injector's, and have several servers.
	guessed *Finding
	// status is the controller's, or zero for a requirement that is not applied as it is here.
	status v1alpha1.SidecarRequirementStatus
}

// ask is a workload's request for a sidecar that its template lacks.
type ask struct {
	*injector
	missing []string
	// admission is empty for a preset.
	admission model.Admission
	// calls are those of its new pod to the injector.
	calls []call
	// doubt says why the injector may not serve it although it is called.
	doubt *Finding
	// firm says why the requirement may not give way to it.
	firm *Finding
}

func (a *ask) refused() bool { return a.admission == model.Refuses }

// leftOut tells that the injector is not called for it.
func (a *ask) leftOut() bool { return len(a.calls) == 0 }

func (a *ask) giveWayAfter() time.Duration { return a.Spec().GiveWayAfter() }

// addPolicies finds what each workload asks for, and whether it is refused without that.
func (s *scene) addPolicies() {
	asks := s.addAsks(s.guard.Requirements, false)
	for _, name := range s.guard.Proposed {
		verify(asks, name)
	}
	s.doubtGivingWay(asks)
	s.addAsks(s.guard.Presets, true)
}

func (s *scene) addAsks(requirements *model.Requirements, presets bool) (asks []*ask) {
	injectors := map[string]*injector{}
	for _, r := range requirements.Active {
		// Under inject the API server adds the sidecar, and under target Deployment the template has it.
		if r.Spec().Target == v1alpha1.TargetPod && (r.Spec().Inject == nil || r.Suspended) && (!presets || !s.guard.Requirements.IsActive(r.Name)) {
			injectors[r.Name] = s.injectorOf(r, presets)
			s.addDependencies(injectors[r.Name])
		}
	}
	for _, w := range s.workloads {
		if w.stored == nil {
			continue
		}
		object, namespace := model.AtAdmission(&w.pod.ObjectMeta, &w.pod.Spec), &w.stored.Namespace.Namespace
		for _, v := range compliance.Judge(requirements, v1alpha1.TargetPod, object, namespace) {
			guarded := presets && slices.ContainsFunc(w.asks, func(a *ask) bool { return !a.preset && slices.Equal(a.missing, v.Missing) })
			if i := injectors[v.Requirement]; i != nil && v.Outcome == cel.Violation && !guarded {
				a := s.newAsk(w, i, model.Violator{Object: object, Namespace: namespace, PodLabels: object.Labels})
				a.missing, w.asks, asks = v.Missing, append(w.asks, a), append(asks, a)
			}
		}
	}
	return asks
}

// verify does to a proposed requirement what its probes would. One workload that is not served keeps it from refusing any.
func verify(asks []*ask, requirement string) {
	waiting := slices.DeleteFunc(slices.Clone(asks), func(a *ask) bool { return a.Name != requirement || a.admission != model.AdmitsUnverified })
	if !slices.ContainsFunc(waiting, (*ask).leftOut) {
		for _, a := range waiting {
			a.admission = model.Refuses
		}
	}
}

func (s *scene) doubtGivingWay(asks []*ask) {
	for _, a := range asks {
		if s.controller.stored == nil && len(s.guard.Installed.Requirements) > 0 && a.refused() && a.giveWayAfter() > 0 {
			a.firm = s.doubts.add(Finding{Reason: MayNotGiveWay, Message: "No workload runs sidecarguard's controller, and without the controller no requirement gives way."})
		}
	}
}

// injectorOf goes by the requirement's word, then by what is known of its preset, and else suspects every mutating webhook.
func (s *scene) injectorOf(r *model.Requirement, preset bool) *injector {
	i, spec := &injector{Requirement: r, preset: preset}, r.Spec().Injector
	for _, installed := range s.guard.Installed.Requirements {
		if installed.Name == r.Name && !slices.Contains(s.guard.Proposed, r.Name) {
			i.status = installed.Status
		}
	}
	stated := diagnose.Webhooks(spec, s.mutating)
	known := slices.Clone(stated)
	// A second revision of an injector has a Service of its own, and webhooks of the same names.
	for _, w := range cluster.WithPresets(s.mutating, []*cel.Rule{r.Rule()}) {
		sibling := func(other diagnose.Webhook) bool {
			return other.Name == w.Name && other.Service().Namespace == w.Service().Namespace
		}
		if (spec.WebhookConfiguration == "" || len(stated) == 0) && (len(w.Presets) > 0 || slices.ContainsFunc(stated, sibling)) {
			known = append(known, w.Webhook)
		}
	}
	named := len(known) > 0 || spec.WebhookConfiguration != "" || preset
	i.hooks = slices.DeleteFunc(slices.Clone(s.hooks), func(h *hook) bool {
		is := func(w diagnose.Webhook) bool { return w.Configuration == h.Configuration && w.Name == h.Name }
		return h.Validating || !slices.Contains(h.stages, creation) || named && !slices.ContainsFunc(known, is)
	})
	if !named && (len(serversOf(i.hooks)) > 1 || len(i.hooks) > 0 && spec.Service != nil) {
		next := "Set injector.service."
		if spec.Service != nil {
			next = "None leads to its injector.service. Correct that or, for a URL, set injector.webhookConfiguration."
		}
		i.guessed = &Finding{Reason: UnknownInjector, Requirement: r.Name, Message: fmt.Sprintf("The API does not show which webhook is the injector of SidecarRequirement %s. %s", r.Name, next)}
	}
	for _, h := range i.hooks {
		h.server.injects = h.server.injects || named
	}
	return i
}

func serversOf(hooks []*hook) (servers []*server) {
	for _, h := range hooks {
		if !slices.Contains(servers, h.server) {
			servers = append(servers, h.server)
		}
	}
	return servers
}

// guess lists the doubt about which webhook it is, now that something rests on that.
func (s *scene) guess(i *injector) *Finding {
	if i.guessed != nil {
		i.guessed = s.doubts.add(*i.guessed)
	}
	return i.guessed
}

func (s *scene) addDependencies(i *injector) {
	declared := cel.NewExemptions(cel.ExemptedBy(v1alpha1.Injector{DependsOn: i.Spec().Injector.DependsOn}))
	for _, w := range s.workloads {
		if w.stored == nil || len(i.Spec().Injector.DependsOn) == 0 || !declared.Include(w.Namespace, cel.NewPairs(w.pod.Labels)) {
			continue
		}
		for _, server := range serversOf(i.hooks) {
			server.needs = append(server.needs, need{w, fmt.Sprintf("needs, by injector.dependsOn of SidecarRequirement %s, the pods of", i.Name), s.guess(i)})
		}
	}
}

func (s *scene) newAsk(w *workload, i *injector, violator model.Violator) *ask {
	a := &ask{injector: i}
	if s.guard.Admission != nil && !i.preset {
		a.admission = s.guard.Admission(i.Requirement, violator)
	}
	var certain []*hook
	for _, c := range w.calls {
		if c.stage == creation && slices.Contains(i.hooks, c.hook) {
			if a.calls = append(a.calls, c); c.doubt == nil {
				certain = append(certain, c.hook)
			}
		}
	}
	skipped := slices.ContainsFunc(i.status.Skipped, func(v v1alpha1.Violation) bool {
		return v.Namespace == w.Namespace && v.Kind == w.Kind && v.Name == w.Name
	})
	if a.leftOut() && a.refused() && a.giveWayAfter() > 0 && w.stored.IsOperator() && !skipped {
		a.firm = s.doubts.add(Finding{Reason: MayNotGiveWay, Requirement: i.Name, Message: fmt.Sprintf(
			"The injector of SidecarRequirement %s is not called for an operator's pods. The requirement gives way to those only once their report says NextPod=False.", i.Name)}, w)
	}
	if a.leftOut() || !a.refused() && a.admission != model.AdmitsUnverified {
		return a
	}
	maySkip := func(format string) {
		a.doubt = s.doubts.add(Finding{Reason: MaySkip, Requirement: i.Name, Message: fmt.Sprintf(format, i.Name)}, w)
	}
	switch available := meta.FindStatusCondition(i.status.Conditions, v1alpha1.ConditionInjectorAvailable); {
	case len(certain) == 0:
		a.doubt = a.calls[0].doubt
	case s.guess(i) != nil && (len(serversOf(certain)) < len(serversOf(i.hooks)) || i.Spec().Injector.Service != nil):
		a.doubt = i.guessed
	case available != nil && available.Status == metav1.ConditionFalse:
		maySkip("The injector of SidecarRequirement %s is not injecting now, and may not once it has started again. `sidecarguard doctor` says why.")
	case skipped: // which may be from before an outage
		maySkip("By the controller's latest probe, the injector of SidecarRequirement %s skips some workloads. `sidecarguard plan` tries their next pods.")
	case a.giveWayAfter() == 0 && (available == nil || available.Status != metav1.ConditionTrue) && !s.wasServed(w, i):
		maySkip("No running pod shows that the injector of SidecarRequirement %s serves some workloads. `sidecarguard plan` tries their next pods.")
	}
	return a
}

// wasServed tells whether the workload's newest pod has the sidecar.
func (s *scene) wasServed(w *workload, i *injector) bool {
	live := w.live.pod()
	return live != nil && slices.ContainsFunc(
		compliance.Judge(s.guard.Requirements, v1alpha1.TargetPod, cel.NewObject(&live.ObjectMeta, &live.Spec), &w.stored.Namespace.Namespace),
		func(v model.NamedVerdict) bool { return v.Requirement == i.Name && v.Outcome == cel.Compliant })
}
