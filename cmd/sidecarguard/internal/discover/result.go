package discover

import (
	"cmp"
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

// Result is what the dry runs showed.
type Result struct {
	// Findings has one for each webhook, in the order of their calls, and then those without a single source.
	Findings []*Finding
	// Lacks has the workloads whose running pods lack something, worst first.
	Lacks []Lack
	// Losses has those whose running pods have something that a new pod would not get.
	Losses []Loss
	// Untried has the samples for which a webhook matches, and whose dry run returned no pod.
	Untried []*Sample
	// Tried counts the workloads whose dry run did, and Compared their running pods.
	Tried, Compared int

	samples []*Sample
	presets []*cel.Rule
	// down lists the webhooks that fail open, added nothing, and whose Service has no ready endpoint.
	down     []*cluster.Webhook
	drafts   []*Draft
	notes    []string
	excluded cluster.Exclusions
	// gap is set where some workloads could not be looked at.
	gap error
	// flags are those that chose the namespaces.
	flags []string
}

// Finding is what one source adds.
type Finding struct {
	// Webhooks has the source. With several it is one of them, and with none it is no webhook that the API lists.
	Webhooks []*cluster.Webhook
	// Guessed is set where something in Adds could also be another webhook's work.
	Guessed bool
	Adds    Marks
	Presets []string
	// Matched counts the tried workloads that the webhook matches, and Served those that gained something.
	Matched, Served int

	gained map[*Sample]Marks
	// unguarded has the samples that gained something, and that none of Presets sees ask.
	unguarded []*Sample
	// suspects names the pods that only Presets find to lack something.
	suspects []string
}

// Idle tells that a webhook which fails open matched pods and added nothing, as it would if it were down.
func (f *Finding) Idle() bool {
	return len(f.Webhooks) == 1 && f.Matched > 0 && f.Served == 0 && f.Webhooks[0].FailsOpen()
}

// Lack is what a workload's running pods lack of one finding.
type Lack struct {
	Workload
	Of    *Finding
	Marks Marks
	// Pods names those that lack something, among Running.
	Pods    []string
	Running int
}

// Loss is what a workload's next pod would not get.
type Loss struct {
	Workload
	Marks Marks
}

// analyze takes the samples in order of their workloads, and may repeat a few of their dry runs.
func analyze(webhooks []*cluster.Webhook, samples []*Sample, presets []*cel.Rule) *Result {
	r := &Result{
		Untried: where(samples, func(s *Sample) bool { return s.Untried != "" && len(s.Matched) > 0 }),
		samples: where(samples, func(s *Sample) bool { return s.Untried == "" }),
		presets: presets,
	}
	prefixes := generatedNames(r.samples)
	running := map[Workload]int{}
	for _, s := range r.samples {
		s.Gained = s.Gained.generalized(prefixes)
		running[s.Workload] += len(s.Pods)
		r.Compared += len(s.Pods)
		r.noteLoss(s, prefixes)
	}
	r.Tried = len(running)
	found := newTracer(r.samples, webhooks, presets).findings()
	for _, w := range webhooks {
		f := &Finding{Webhooks: []*cluster.Webhook{w}}
		if i := slices.IndexFunc(found, func(other *Finding) bool { return slices.Equal(other.Webhooks, f.Webhooks) }); i >= 0 {
			f = found[i]
		}
		f.Presets = distinct(slices.Concat(f.Presets, w.Presets))
		f.Matched = len(workloadsOf(where(r.samples, func(s *Sample) bool { return slices.Contains(s.Matched, w) })))
		r.Findings = append(r.Findings, f)
	}
	r.Findings = append(r.Findings, where(found, func(f *Finding) bool { return len(f.Webhooks) != 1 })...)
	for _, f := range r.Findings {
		served, own := r.servedBy(f), named(presets, f.Presets)
		f.Served, f.unguarded = len(workloadsOf(served)), where(served, func(s *Sample) bool { return s.overlookedBy(own) })
		f.suspects = r.suspectsOf(f)
		r.Lacks = append(r.Lacks, r.lacksOf(f, running)...)
	}
	slices.SortStableFunc(r.Lacks, func(a, b Lack) int { return cmp.Compare(len(b.Pods), len(a.Pods)) })
	return r
}

func (r *Result) servedBy(f *Finding) []*Sample {
	return where(r.samples, func(s *Sample) bool { return len(f.gained[s]) > 0 })
}

func (r *Result) lacksOf(f *Finding, running map[Workload]int) (lacks []Lack) {
	for _, s := range r.servedBy(f) {
		for _, pod := range s.Pods {
			missing := f.gained[s].without(pod.Marks)
			if len(missing) == 0 {
				continue
			}
			if len(lacks) == 0 || lacks[len(lacks)-1].Workload != s.Workload {
				lacks = append(lacks, Lack{Workload: s.Workload, Of: f, Running: running[s.Workload]})
			}
			last := &lacks[len(lacks)-1]
			last.Pods, last.Marks = append(last.Pods, pod.Name), setOf(append(last.Marks, missing...))
		}
	}
	return lacks
}

// noteLoss is how a webhook that is down and fails open shows. Variables come and
// go with an injector's version, so they count only where nothing was gained.
func (r *Result) noteLoss(s *Sample, prefixes Marks) {
	lost := s.surplus().generalized(prefixes).without(s.Admitted)
	if len(s.Gained) > 0 || len(lost) > 0 && lost[0].Kind == Container {
		lost = where(lost, func(m Mark) bool { return m.Kind != Variable })
	}
	if len(lost) > 0 && (len(r.Losses) == 0 || r.Losses[len(r.Losses)-1].Workload != s.Workload) {
		r.Losses = append(r.Losses, Loss{s.Workload, lost})
	}
}
