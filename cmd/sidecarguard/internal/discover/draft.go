package discover

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// maxDrafts bounds the drafts for one finding, and so the dry runs that they take.
const maxDrafts = 5

// Draft is a requirement that refuses nothing and disrupts nothing.
type Draft struct {
	Of          *Finding
	Requirement *v1alpha1.SidecarRequirement
	// Notes say how it judges the running pods.
	Notes []string
	// Reasons say, for each field of the spec, what was seen and what is guessed.
	Reasons map[string][]string
}

// needsDraft tells that a webhook adds something to pods that no preset sees ask.
func (f *Finding) needsDraft() bool { return len(f.Webhooks) > 0 && len(f.unguarded) > 0 }

// makeDrafts makes requirements for the findings that need them. It repeats some dry runs.
// only is the one namespace that was looked at, or empty.
func (r *Result) makeDrafts(only string) (drafts []*Draft) {
	taken := map[string]bool{}
	for _, f := range r.Findings {
		if !f.needsDraft() {
			continue
		}
		// One webhook may add several things, or be asked in several ways.
		left := f.unguarded
		for n := 1; n <= maxDrafts && len(left) > 0; n++ {
			d := newDrafter(r, f, left)
			d.Requirement.Name = freeName(f, d.mark, taken)
			if len(f.Presets) > 0 {
				d.notef("This draft is for %s, on pods that no preset sees ask.", d.mark)
			}
			d.findWhoAsks(only)
			d.check(r.samples)
			drafts = append(drafts, d.Draft)
			left = where(left, func(s *Sample) bool { return !slices.Contains(d.served, s) })
			if n == maxDrafts && len(left) > 0 {
				d.notef("No draft covers %s, which the webhook serves in yet other ways.", text.List(workloadsOf(left)))
			}
		}
	}
	return drafts
}

// drafter makes one draft.
type drafter struct {
	*Draft
	spec *v1alpha1.SidecarRequirementSpec
	mark Mark
	// served gained the mark and are this draft's to cover. unserved were admitted without it.
	served, unserved []*Sample
}

func newDrafter(r *Result, f *Finding, left []*Sample) *drafter {
	requirement := &v1alpha1.SidecarRequirement{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "SidecarRequirement"}}
	d := &drafter{Draft: &Draft{Of: f, Requirement: requirement, Reasons: map[string][]string{}}, spec: &requirement.Spec, mark: surestMark(f, left)}
	d.served = where(left, func(s *Sample) bool { return slices.Contains(f.gained[s], d.mark) })
	d.unserved = where(r.samples, func(s *Sample) bool { return !s.Admitted.has(d.mark) })
	d.spec.Admission.Action, d.spec.Remediation.Mode = v1alpha1.ActionWarn, v1alpha1.ModeReport
	d.require()
	d.nameInjector()
	return d
}

// surestMark is the one that most samples gained. Among equals it is the one that most
// running pods have, since a pod that an older version served may lack the others.
func surestMark(f *Finding, samples []*Sample) Mark {
	gainers, holders := map[Mark]int{}, map[Mark]int{}
	for _, s := range samples {
		for _, m := range f.gained[s] {
			gainers[m]++
			holders[m] += len(where(s.Pods, func(pod Pod) bool { return pod.Marks.has(m) }))
		}
	}
	return slices.MinFunc(f.Adds, func(a, b Mark) int {
		return cmp.Or(cmp.Compare(gainers[b], gainers[a]), cmp.Compare(a.Kind, b.Kind), cmp.Compare(holders[b], holders[a]), a.compare(b))
	})
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// freeName has a prefix, so that applying a draft overwrites no requirement that a person wrote.
func freeName(f *Finding, m Mark, taken map[string]bool) string {
	base := m.Name
	if len(f.Webhooks) == 1 {
		base = f.Webhooks[0].Configuration
	}
	base = notInName.ReplaceAllString("discovered-"+strings.ToLower(base), "-")
	base = strings.TrimRight(base[:min(len(base), 58)], "-")
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	taken[name] = true
	return name
}

func (d *drafter) notef(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func (d *drafter) seen(field, format string, args ...any) {
	d.Reasons[field] = append(d.Reasons[field], "Seen: "+fmt.Sprintf(format, args...))
}

func (d *drafter) guessed(field, format string, args ...any) {
	d.Reasons[field] = append(d.Reasons[field], "GUESSED: "+fmt.Sprintf(format, args...))
}

// require writes the mark into the spec.
func (d *drafter) require() {
	m, field := d.mark, "requiredContainer"
	generated := strings.HasSuffix(m.Name, "*")
	if m.Kind == Container && !generated {
		d.spec.RequiredContainer.Name = m.Name
	} else {
		field = "requiredAnyOf"
		d.spec.RequiredAnyOf = []v1alpha1.Mark{map[Kind]v1alpha1.Mark{Container: {Container: m.Name}, Volume: {Volume: m.Name}, Variable: {Env: m.Name}}[m.Kind]}
	}
	d.seen(field, "a dry run of %s gains %s.", text.List(workloadsOf(d.served)), m)
	if generated {
		d.guessed(field, "the end of the name is generated, since it differs between pods.")
	}
}

func (d *drafter) nameInjector() {
	if len(d.Of.Webhooks) > 1 {
		d.notef("Which of these webhooks adds it is not known, so the draft names no injector.")
		return
	}
	w := d.Of.Webhooks[0]
	if service := w.ClientConfig.Service; service != nil {
		d.spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: service.Namespace, Name: service.Name}
		d.notef("While it is applied, no requirement refuses a pod in the injector's namespace, %s.", service.Namespace)
	} else {
		d.spec.Injector.WebhookConfiguration = w.Configuration
	}
	if d.Of.Guessed {
		d.guessed("injector", "this webhook adds it. Others match the same pods.")
	}
}

// violators tells the objects that the draft, as it stands, reports.
func (d *drafter) violators() func(*Sample, cel.Object) bool {
	rule, err := cel.Compile(d.Requirement.Name, d.spec, cel.Scope{})
	return func(s *Sample, object cel.Object) bool {
		return err == nil && s.verdict(rule, object).Outcome == cel.Violation
	}
}

// mistaken lists the samples that the draft takes to ask, though the webhook gave them nothing.
func (d *drafter) mistaken() []*Sample {
	violates := d.violators()
	return where(d.unserved, func(s *Sample) bool { return violates(s, s.Sent) })
}

// check gives the controller's verdict on every running pod, and says where that differs from what the dry runs showed.
func (d *drafter) check(samples []*Sample) {
	violates := d.violators()
	var reported, missed []string
	for _, s := range samples {
		for _, pod := range s.Pods {
			name := s.Namespace + "/" + pod.Name
			switch {
			case violates(s, pod.Object):
				reported = append(reported, name)
			case slices.Contains(d.served, s) && !pod.Marks.has(d.mark):
				missed = append(missed, name)
			}
		}
	}
	if len(reported) == 0 {
		d.notef("It reports none of the running pods that were compared.")
	} else {
		d.notef("It reports %s of those compared: %s.", text.Count(len(reported), "pod"), text.List(reported))
	}
	if len(missed) > 0 {
		d.notef("CHECK: it does not report %s, which a dry run shows to lack %s.", text.List(missed), d.mark)
	}
	if mistaken := d.mistaken(); len(mistaken) > 0 {
		d.notef("CHECK: it takes %s to ask, where a dry run does not gain %s. No reason was found.", text.List(workloadsOf(mistaken)), d.mark)
	}
}
