package report

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// MaxNamed is how many workloads a list in a requirement's status has.
const MaxNamed = 20

// Counts sums up, by requirement, what the reports say. It is safe for concurrent use.
type Counts struct {
	// Changed gets each requirement whose summary may have changed, and Completed each whose summary has become whole.
	Changed, Completed model.Topic[string]

	mu        sync.Mutex
	workloads map[model.Ref][]line
	sums      map[string]*sum
	// judged are the latest requirements under which every workload has been judged.
	judged      *model.Requirements
	firstJudged chan struct{}

	verifications verifications
	// past has, by requirement, what has befallen workloads that are in trouble no longer, until an outage's record has taken it.
	past map[string]map[model.Ref]Hit
}

// line is how one workload stands with one requirement.
type line struct {
	requirement, reason, held string
	pods                      int32
	unhealthy                 bool
	// giveWay is nil for nearly all.
	giveWay *giveWay
}

// giveWay is what a report says of a requirement's giving way.
type giveWay struct {
	due        *metav1.Time
	letThrough *v1alpha1.LetThrough
}

func lineOf(r v1alpha1.RequirementResult, held string) line {
	l := line{requirement: r.Name, reason: r.Reason, held: held, pods: r.ViolatingPods, unhealthy: r.ReplacementUnhealthy}
	if r.GiveWayAt != nil || r.LetThrough != nil {
		l.giveWay = &giveWay{r.GiveWayAt, r.LetThrough}
	}
	return l
}

func (l line) equal(other line) bool {
	a, b := l.giveWay, other.giveWay
	l.giveWay, other.giveWay = nil, nil
	return l == other && (a == b || a != nil && b != nil && a.due.Equal(b.due) && equality.Semantic.DeepEqual(a.letThrough, b.letThrough))
}

// letThrough is nil unless the requirement has given way to the workload.
func (l line) letThrough() *v1alpha1.LetThrough {
	if l.giveWay == nil {
		return nil
	}
	return l.giveWay.letThrough
}

type sum struct {
	workloads int32
	blocked   int
	// troubled has the workloads that are not compliant.
	troubled map[model.Ref]trouble
}

type trouble struct {
	line
	since time.Time
}

// Summary is how a requirement stands.
type Summary struct {
	Workloads, ViolatingWorkloads, ViolatingPods, Blocked, Unhealthy, Failed, NotCompared int32
	Violations                                                                            []v1alpha1.Violation
	// GiveWayAt is when the first blocked workload will be let through, or zero.
	GiveWayAt time.Time
	// LetThrough has the first of the LetThroughWorkloads.
	LetThroughWorkloads int32
	LetThrough          []v1alpha1.LetThroughWorkload
	// BlockedNamespaces counts the namespaces that the blocked workloads are in.
	BlockedNamespaces int32
	lastBlocked       string
	// FirstFailed is a workload on which an expression fails, and FirstNotCompared one whose pods cannot be compared.
	FirstFailed, FirstNotCompared model.Ref
	// Held counts the workloads that are left alone, by reason.
	Held map[string]int
}

// NewCounts returns empty counts.
func NewCounts() *Counts {
	return &Counts{workloads: map[model.Ref][]line{}, sums: map[string]*sum{}, past: map[string]map[model.Ref]Hit{}, firstJudged: make(chan struct{})}
}

// Set takes a workload's report, or nil for none, and tells whether it had one before.
func (c *Counts) Set(workload model.Ref, status *v1alpha1.SidecarReportStatus) (had bool) {
	var lines []line
	if status != nil {
		held := ""
		if healing := model.Condition(status, v1alpha1.ConditionHealing); healing != nil && healing.Status == metav1.ConditionFalse {
			held = healing.Reason
		}
		// A Job or bare pod may have its report on another requirement's account.
		transient := workload.Transient()
		lines = make([]line, 0, len(status.Requirements))
		for _, r := range status.Requirements {
			if !transient || r.Reason != v1alpha1.ReasonSidecarPresent {
				lines = append(lines, lineOf(r, held))
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	old, had := c.workloads[workload]
	if slices.EqualFunc(old, lines, line.equal) {
		return had
	}
	now := time.Now()
	for _, l := range old {
		c.remember(l, workload, false, now)
	}
	for _, l := range lines {
		c.add(l, workload, now)
	}
	for _, l := range old {
		c.remove(l, workload, slices.ContainsFunc(lines, func(next line) bool { return next.requirement == l.requirement }))
	}
	c.workloads[workload] = lines
	if lines == nil {
		delete(c.workloads, workload)
	}
	return had
}

func (c *Counts) add(l line, workload model.Ref, now time.Time) {
	s := c.sums[l.requirement]
	if s == nil {
		s = &sum{troubled: map[model.Ref]trouble{}}
		c.sums[l.requirement] = s
	}
	s.workloads++
	if l.reason == v1alpha1.ReasonCreationBlocked {
		s.blocked++
	}
	if l.reason == v1alpha1.ReasonSidecarPresent {
		delete(s.troubled, workload)
	} else {
		s.troubled[workload] = trouble{l, cmp.Or(s.troubled[workload].since, now)}
	}
	c.Changed.Publish(l.requirement)
}

func (c *Counts) remove(l line, workload model.Ref, replaced bool) {
	s := c.sums[l.requirement]
	if l.reason == v1alpha1.ReasonCreationBlocked {
		s.blocked--
	}
	if s.workloads--; s.workloads == 0 {
		delete(c.sums, l.requirement)
	}
	if !replaced {
		delete(s.troubled, workload)
		c.Changed.Publish(l.requirement)
	}
}

// Judged notes that every workload has been judged under these requirements.
func (c *Counts) Judged(requirements *model.Requirements) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.judged == nil {
		close(c.firstJudged)
	}
	for _, r := range requirements.Active {
		if requirements.Changed(c.judged, r.Name) {
			c.Completed.Publish(r.Name)
		}
	}
	c.judged = requirements
}

// FirstJudged is closed once every workload has been judged.
func (c *Counts) FirstJudged() <-chan struct{} { return c.firstJudged }

// Summary sums up a requirement. complete is false until every workload has been judged by its rule.
func (c *Counts) Summary(r *model.Requirement) (summary Summary, complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.judged == nil || c.judged.Get(r.Name) == nil || c.judged.Get(r.Name).Rule() != r.Rule() {
		return summary, false
	}
	if r.Rule().ReadsAccount() && !c.judged.AccountWatch.Listed {
		return summary, false
	}
	s := c.sums[r.Name]
	if s == nil {
		return summary, true
	}
	summary.Workloads, summary.Held = s.workloads, map[string]int{}
	for _, ref := range slices.SortedFunc(maps.Keys(s.troubled), model.Ref.Compare) {
		summary.add(ref, s.troubled[ref].line)
	}
	return summary, true
}

// ViolationOf names a workload as a requirement's status does.
func ViolationOf(ref model.Ref, reason string) v1alpha1.Violation {
	return v1alpha1.Violation{Namespace: ref.Namespace, Kind: text.Clip(ref.Kind, longestName), Name: text.Clip(ref.Name, longestName), Reason: reason}
}

func (s *Summary) add(ref model.Ref, l line) {
	switch l.reason {
	case v1alpha1.ReasonEvaluationFailed:
		s.Failed, s.FirstFailed = s.Failed+1, cmp.Or(s.FirstFailed, ref)
		return
	case v1alpha1.ReasonNotCompared:
		s.NotCompared, s.FirstNotCompared = s.NotCompared+1, cmp.Or(s.FirstNotCompared, ref)
		return
	}
	s.ViolatingWorkloads++
	s.ViolatingPods += l.pods
	if l.reason == v1alpha1.ReasonCreationBlocked {
		s.Blocked++
		if ref.Namespace != s.lastBlocked { // they come sorted
			s.BlockedNamespaces, s.lastBlocked = s.BlockedNamespaces+1, ref.Namespace
		}
	}
	if l.unhealthy {
		s.Unhealthy++
	}
	if l.held != "" {
		s.Held[l.held]++
	}
	violation := ViolationOf(ref, l.reason)
	if len(s.Violations) < MaxNamed {
		s.Violations = append(s.Violations, violation)
	}
	if l.giveWay != nil && l.giveWay.due != nil {
		s.GiveWayAt = model.Sooner(s.GiveWayAt, l.giveWay.due.Time)
	}
	if record := l.letThrough(); record != nil {
		s.LetThroughWorkloads++
		if len(s.LetThrough) < MaxNamed {
			s.LetThrough = append(s.LetThrough, v1alpha1.LetThroughWorkload{Violation: violation, At: record.At})
		}
	}
}

// LetThrough gives the workloads that a requirement has given way to, each with the owners whose pods it admits now.
func (c *Counts) LetThrough(requirement string) map[model.Ref][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	owners := map[model.Ref][]string{}
	if s := c.sums[requirement]; s != nil {
		for ref, l := range s.troubled {
			if record := l.letThrough(); record != nil {
				owners[ref] = record.Owners
			}
		}
	}
	return owners
}

// Blocked counts the workloads that a requirement blocks.
func (c *Counts) Blocked(requirement string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.sums[requirement]; s != nil {
		return s.blocked
	}
	return 0
}

// OthersTroubled tells whether any other workload is not compliant with a requirement.
func (c *Counts) OthersTroubled(requirement string, workload model.Ref) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sums[requirement]
	if s == nil {
		return false
	}
	_, itself := s.troubled[workload]
	return len(s.troubled) > 1 || len(s.troubled) == 1 && !itself
}

// Troubled lists the workloads that are not compliant, in a namespace or with "" in all.
func (c *Counts) Troubled(namespace string) (refs []model.Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sums {
		for ref := range s.troubled {
			if namespace == "" || ref.Namespace == namespace {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}
