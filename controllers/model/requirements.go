package model

import (
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// Requirement is one generation of a SidecarRequirement, compiled. It is immutable.
type Requirement struct {
	Name       string
	UID        types.UID
	Generation int64

	// Latest is this generation's rule, or nil with the cause in Invalid.
	Latest  *cel.Rule
	Invalid error
	// LastGood is the spec that last became a policy, under this generation's action. It may be nil.
	LastGood *cel.Rule
	// Suspended tells that this generation cannot be used, which stops healing.
	Suspended bool
	// Frozen tells that the stored policy cannot be written, and frozenDenies that it refuses pods.
	Frozen, frozenDenies bool
	// Windows are this generation's. InvalidWindow stops healing, and nothing else.
	Windows       *Windows
	InvalidWindow error
	// Compared is empty unless it FindsOutdated.
	Compared Compared
	// NeverRefused is what its status says that its policy exempts.
	NeverRefused []cel.Exemption
	// SetBackAt is when the latest outage or failure of healing in its status was, or zero.
	SetBackAt time.Time

	// version is that of the first set which had it as it is.
	version uint64
	// unenforced tells that it is suspended with no policy at all.
	unenforced bool
	// ready tells that the API server has had time to load this generation.
	ready          bool
	lastGoodSource string
	lastDenySource string
}

// Rule is the rule that workloads are judged by, or nil if there has never been one.
func (r *Requirement) Rule() *cel.Rule {
	if r.Suspended && r.LastGood != nil {
		return r.LastGood
	}
	return r.Latest
}

// Spec is the spec of Rule.
func (r *Requirement) Spec() *v1alpha1.SidecarRequirementSpec { return r.Rule().Spec() }

// Mode is the remediation mode in effect.
func (r *Requirement) Mode() v1alpha1.RemediationMode {
	if r.Suspended || r.InvalidWindow != nil || r.Spec().Remediation.Mode == "" {
		return v1alpha1.ModeReport
	}
	return r.Spec().Remediation.Mode
}

// Denies tells whether the requirement has a policy that refuses violators: under DenyOnceVerified, from
// its first verification on. While an edit is verified, it admits those that it Tolerates.
func (r *Requirement) Denies() bool {
	if r.Frozen {
		return r.frozenDenies
	}
	return !r.unenforced && r.Rule().Action() == v1alpha1.ActionDeny
}

// Verifying tells whether the rule is yet to be verified.
func (r *Requirement) Verifying() bool { return !r.Suspended && r.Rule().Verifying() }

// ProbesToVerify tells whether the probes that verify the rule may begin. They wait for this generation
// to be in force, since an earlier probe could get its sidecar from a spec.inject that is being removed.
func (r *Requirement) ProbesToVerify() bool { return r.ready && r.Verifying() }

// IsPlaceholder tells whether a container with this image counts as absent.
func (r *Requirement) IsPlaceholder(image string) bool {
	return image != "" && image == r.Spec().RequiredContainer.PlaceholderImage
}

// FindsOutdated tells whether outdated sidecars are looked for.
func (r *Requirement) FindsOutdated() bool {
	policy := r.Spec().Remediation.OnOutdated
	return policy == v1alpha1.OutdatedReport || policy == v1alpha1.OutdatedHeal
}

// Requirements is the set of requirements at one moment. It is immutable.
type Requirements struct {
	// Version grows with each change that a decision could turn on.
	Version uint64
	// Base is the latest Version that could change a verdict, or concern any workload. Later ones
	// concern only the workloads that ask for a requirement, as when that has been verified.
	Base uint64
	// Active lists, by name, the requirements that have a rule.
	Active       []*Requirement
	AccountWatch AccountWatch
	// Reads has all that they read of pods, templates and Deployments.
	Reads Reads
	// Expires is when an exception ends, and the set must be compiled again. It is zero for never.
	Expires time.Time

	byName map[string]*Requirement
	// cached is what every record in the cache keeps.
	cached Reads
	exemptions
}

// Get returns a requirement, active or not, or nil.
func (rs *Requirements) Get(name string) *Requirement { return rs.byName[name] }

// IsActive tells whether a requirement exists and has a rule.
func (rs *Requirements) IsActive(name string) bool {
	return rs.byName[name] != nil && rs.byName[name].Rule() != nil
}

// Expired tells whether an exception has ended since the set was compiled.
func (rs *Requirements) Expired() bool { return hasCome(rs.Expires) }

func (r *Requirement) expires() time.Time { return Sooner(r.Latest.Expires(), r.LastGood.Expires()) }

func hasCome(moment time.Time) bool { return !moment.IsZero() && !time.Now().Before(moment) }

var versions atomic.Uint64

// rebase gives a set that is not yet published a new Base.
func (rs *Requirements) rebase() {
	rs.Version = versions.Add(1)
	rs.Base = rs.Version
}

// Rebased tells whether any workload may stand otherwise than under an earlier set, which may be nil.
func (rs *Requirements) Rebased(earlier *Requirements) bool {
	return earlier == nil || earlier.Base != rs.Base
}

// Changed tells that for the workloads which ask for one requirement.
func (rs *Requirements) Changed(earlier *Requirements, requirement string) bool {
	return rs.Rebased(earlier) || rs.IsActive(requirement) && rs.byName[requirement].version > earlier.Version
}

func (r *Requirement) enforcedAs(earlier *Requirement) bool {
	return r.Rule() == earlier.Rule() && r.Suspended == earlier.Suspended && r.unenforced == earlier.unenforced &&
		r.Frozen == earlier.Frozen && r.frozenDenies == earlier.frozenDenies
}

// judgesAs is so for rules of one spec, whatever their action in effect.
func (r *Requirement) judgesAs(earlier *Requirement) bool {
	return r.enforcedAs(earlier) || r.hasSpecOf(earlier) && !r.Suspended && !earlier.Suspended
}

func (r *Requirement) hasSpecOf(earlier *Requirement) bool {
	return earlier != nil && earlier.Name == r.Name && earlier.UID == r.UID && earlier.Generation == r.Generation && !hasCome(earlier.expires())
}

// CompileRequirements compiles the requirements, reusing what it can of an earlier set, which may be nil.
func CompileRequirements(objects []*v1alpha1.SidecarRequirement, scope cel.Scope, earlier *Requirements) *Requirements {
	if earlier == nil {
		earlier = &Requirements{}
		earlier.rebase()
	}
	rs := &Requirements{
		Version: earlier.Version, Base: earlier.Base, AccountWatch: earlier.AccountWatch,
		byName: make(map[string]*Requirement, len(objects)), cached: earlier.cached,
	}
	var declared []cel.Exemption
	annotations := []cel.Keys{ownAnnotations}
	for _, object := range objects {
		if object.DeletionTimestamp != nil {
			continue
		}
		r := compile(object, scope, earlier.byName[object.Name])
		rs.byName[r.Name], rs.Expires = r, Sooner(rs.Expires, r.expires())
		declared = append(declared, cel.ExemptedBy(object.Spec.Injector)...)
		if r.Rule() == nil {
			continue
		}
		if r.FindsOutdated() {
			r.Compared = comparedBy(&r.Spec().Remediation)
			rs.Reads.Compared = rs.Reads.Compared.With(r.Compared)
		}
		rs.Active, annotations = append(rs.Active, r), append(annotations, r.Rule().Annotations())
		if r.Suspended {
			declared = append(declared, cel.ExemptedBy(r.Spec().Injector)...)
		}
	}
	slices.SortFunc(rs.Active, func(a, b *Requirement) int { return strings.Compare(a.Name, b.Name) })
	slices.Sort(declared)
	rs.Reads.Annotations = rs.Reads.Annotations.With(annotations...)
	if rs.exempt(declared, earlier.called, earlier.exemptions) || !slices.EqualFunc(rs.Active, earlier.Active, (*Requirement).judgesAs) {
		rs.rebase()
		return rs
	}
	for i, r := range rs.Active {
		if r.version = earlier.Active[i].version; !r.enforcedAs(earlier.Active[i]) {
			rs.Version = versions.Add(1)
			r.version = rs.Version
		}
	}
	return rs
}

func compile(object *v1alpha1.SidecarRequirement, scope cel.Scope, earlier *Requirement) *Requirement {
	r := &Requirement{
		Name: object.Name, UID: object.UID, Generation: object.Generation,
		lastGoodSource: object.Status.LastGoodSpec, lastDenySource: LastDenySpec(&object.Status), NeverRefused: object.Status.NeverRefused,
	}
	r.SetBackAt = TimeOf(object.Status.HealingFailedAt)
	if outages := object.Status.Outages; len(outages) > 0 {
		r.SetBackAt = Later(r.SetBackAt, outages[len(outages)-1].Start.Time)
	}
	sameSpec := r.hasSpecOf(earlier)
	if sameSpec {
		r.Windows, r.InvalidWindow = earlier.Windows, earlier.InvalidWindow
	} else {
		r.Windows, r.InvalidWindow = NewWindows(object.Spec.Remediation.Windows)
	}
	// Only under DenyOnceVerified does the rule depend on the last spec that refused.
	sameRule := sameSpec && (earlier.lastDenySource == r.lastDenySource || object.Spec.Admission.Action != v1alpha1.ActionDenyOnceVerified)
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	r.ready = ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == r.Generation
	// A new rule has every workload judged again, which is how verification begins.
	if sameRule && (earlier.ready == r.ready || earlier.Latest == nil || !earlier.Latest.Verifying()) {
		r.Latest, r.Invalid = earlier.Latest, earlier.Invalid
	} else {
		r.Latest, r.Invalid = r.compileRule(&object.Spec, scope)
	}
	var lastGood v1alpha1.SidecarRequirementSpec
	switch {
	case sameRule && earlier.Latest == r.Latest && earlier.lastGoodSource == r.lastGoodSource:
		r.LastGood = earlier.LastGood
	case r.lastGoodSource == EncodeSpec(&object.Spec):
		r.LastGood = r.Latest
	case json.Unmarshal([]byte(r.lastGoodSource), &lastGood) == nil:
		lastGood.Admission = object.Spec.Admission
		r.LastGood, _ = r.compileRule(&lastGood, scope) // one that does not compile counts as none
	}
	stalled := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionStalled)
	r.Suspended = r.Invalid != nil || stalled != nil && stalled.ObservedGeneration == r.Generation && stalled.Reason != v1alpha1.ReasonInvalidWindow
	r.Frozen = object.Status.PolicyFrozen
	r.frozenDenies = r.Frozen && object.Status.AdmissionAction == v1alpha1.ActionDeny
	r.unenforced = r.Suspended && (r.LastGood == nil || r.Invalid == nil && stalled.Reason == v1alpha1.ReasonInjectionUnsupported)
	return r
}

// compileRule compiles a spec as it is enforced after the last one that refused.
func (r *Requirement) compileRule(spec *v1alpha1.SidecarRequirementSpec, scope cel.Scope) (*cel.Rule, error) {
	build := cel.Compile
	if EncodeSpec(spec) == r.lastGoodSource {
		build = cel.Recompile
	}
	rule, err := build(r.Name, spec, scope)
	var lastDeny v1alpha1.SidecarRequirementSpec
	if err == nil && rule.Verifying() && json.Unmarshal([]byte(r.lastDenySource), &lastDeny) == nil {
		lastDeny.Exceptions = nil // only the current spec's exceptions count, and they apply to both rules
		if r.lastDenySource != r.lastGoodSource {
			build = cel.Compile
		}
		last, _ := build(r.Name, &lastDeny, scope) // one that does not compile counts as none
		rule = rule.After(last)
	}
	return rule, err
}

// LastDenySpec is the latest spec that was in force with the action Deny, encoded, or empty.
func LastDenySpec(status *v1alpha1.SidecarRequirementStatus) string {
	// A controller that did not write admissionAction kept only the last good spec.
	var lastGood v1alpha1.SidecarRequirementSpec
	if status.AdmissionAction == "" && json.Unmarshal([]byte(status.LastGoodSpec), &lastGood) == nil && lastGood.Admission.Action == v1alpha1.ActionDeny {
		return status.LastGoodSpec
	}
	return status.LastDenySpec
}

// EncodeSpec gives a spec as the status keeps it.
func EncodeSpec(spec *v1alpha1.SidecarRequirementSpec) string {
	encoded, _ := json.Marshal(spec) //nolint:errchkjson // a spec holds nothing that JSON cannot
	return string(encoded)
}

// Rules returns the rule in effect for each active requirement.
func (rs *Requirements) Rules() (rules []*cel.Rule) {
	for _, r := range rs.Active {
		rules = append(rules, r.Rule())
	}
	return rules
}
