package report

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

const maxViolations = 20

// Counts is safe for concurrent use.
type Counts struct {
	changed func(requirement string)

	mu        sync.Mutex
	workloads map[model.Ref][]line
	sums      map[string]*sum
	// judged is the latest catalog under which every workload has been judged.
	judged *model.Requirements
}

// line is how one workload stands with one requirement.
type line struct {
	requirement, reason, held string
	pods                      int32
}

type sum struct {
	workloads int32
	// troubled has the workloads that are not compliant.
	troubled map[model.Ref]line
}

// Summary is how a requirement stands.
type Summary struct {
	Workloads, ViolatingWorkloads, ViolatingPods, Blocked, Failed int32
	Violations                                                    []v1alpha1.Violation
	// FirstFailed is a workload on which an expression fails.
	FirstFailed model.Ref
	// Held counts the workloads that are left alone, by reason.
	Held map[string]int
}

// NewCounts returns counts that call changed, under their lock, for each requirement whose summary may have changed.
func NewCounts(changed func(requirement string)) *Counts {
	return &Counts{changed: changed, workloads: map[model.Ref][]line{}, sums: map[string]*sum{}}
}

// Set takes a workload's report, or nil for none, and tells whether it had one before.
func (t *Counts) Set(workload model.Ref, status *v1alpha1.SidecarReportStatus) (had bool) {
	var lines []line
	if status != nil {
		held := ""
		if c := Condition(status, v1alpha1.ConditionHealing); c != nil && c.Status == metav1.ConditionFalse {
			held = c.Reason
		}
		// A Job or bare pod may have its report on another requirement's account.
		transient := workload.Transient()
		lines = make([]line, 0, len(status.Requirements))
		for _, r := range status.Requirements {
			if !transient || r.Reason != v1alpha1.ReasonSidecarPresent {
				lines = append(lines, line{r.Name, r.Reason, held, r.ViolatingPods})
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	old, had := t.workloads[workload]
	if slices.Equal(old, lines) {
		return had
	}
	for _, l := range lines {
		if t.sums[l.requirement] == nil {
			t.sums[l.requirement] = &sum{troubled: map[model.Ref]line{}}
		}
		t.sums[l.requirement].workloads++
	}
	for _, l := range old {
		s := t.sums[l.requirement]
		delete(s.troubled, workload)
		if s.workloads--; s.workloads == 0 {
			delete(t.sums, l.requirement)
		}
		t.changed(l.requirement)
	}
	for _, l := range lines {
		if l.reason != v1alpha1.ReasonSidecarPresent {
			t.sums[l.requirement].troubled[workload] = l
		}
		t.changed(l.requirement)
	}
	if t.workloads[workload] = lines; lines == nil {
		delete(t.workloads, workload)
	}
	return had
}

// Judged notes that every workload has been judged under a catalog.
func (t *Counts) Judged(c *model.Requirements) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.judged = c
	for _, r := range c.Active {
		t.changed(r.Name)
	}
}

// Summary sums up a requirement. complete is false until every workload has been judged by its rule.
func (t *Counts) Summary(r *model.Requirement) (summary Summary, complete bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.judged == nil || t.judged.Get(r.Name) == nil || t.judged.Get(r.Name).Rule() != r.Rule() {
		return summary, false
	}
	s := t.sums[r.Name]
	if s == nil {
		return summary, true
	}
	summary.Workloads, summary.Held = s.workloads, map[string]int{}
	for _, ref := range slices.SortedFunc(maps.Keys(s.troubled), byName) {
		l := s.troubled[ref]
		if l.reason == v1alpha1.ReasonEvaluationFailed {
			summary.Failed++
			summary.FirstFailed = cmp.Or(summary.FirstFailed, ref)
			continue
		}
		summary.ViolatingWorkloads++
		summary.ViolatingPods += l.pods
		if l.reason == v1alpha1.ReasonCreationBlocked {
			summary.Blocked++
		}
		if l.held != "" {
			summary.Held[l.held]++
		}
		if len(summary.Violations) < maxViolations {
			summary.Violations = append(summary.Violations, v1alpha1.Violation{Namespace: ref.Namespace, Kind: text.Clip(ref.Kind, 253), Name: text.Clip(ref.Name, 253), Reason: l.reason})
		}
	}
	return summary, true
}

func byName(a, b model.Ref) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group))
}

// Troubled lists the workloads that are not compliant, in a namespace or with "" in all.
func (t *Counts) Troubled(namespace string) (refs []model.Ref) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sums {
		for ref := range s.troubled {
			if namespace == "" || ref.Namespace == namespace {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}
