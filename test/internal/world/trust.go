package world

import (
	"slices"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Secret begins each value that an injector sets, so that one can be found where none may be.
const Secret = "never-to-be-shown"

// Trust is a value that an injector copies into pods, and that its requirement compares. The zero value is none.
type Trust struct {
	In Place
	// Beside is a second value under the same prefix, which no two pods need share. It may be empty.
	Beside Stray
}

// Place is where a pod has a value.
type Place string

// An environment variable is the sidecar's.
const (
	InEnv        Place = "an environment variable"
	InAnnotation Place = "an annotation"
)

// Stray is a value that compare covers by mistake.
type Stray string

// A pod that has no name yet is named by its generateName.
const (
	Nonce   Stray = "a value that differs with each pod"
	PodName Stray = "a value that names the pod"
)

// These end the names of an injector's values.
const (
	AnchorName = "ANCHOR"
	StrayName  = "POD"
)

// ValueName is that of an injector's environment variable or annotation.
func (p Place) ValueName(injector, end string) string {
	if p == InEnv {
		return strings.ToUpper(injector) + "_TRUST_" + end
	}
	return "trust.example.com/" + injector + "-" + end
}

// addTrust comes after all else of an injector, whose requirement it changes.
func (m *maker) addTrust(i *Injector) {
	i.Trust = Trust{In: pick(m.dice, InEnv, InAnnotation), Beside: pick(m.dice, "", "", "", Nonce, PodName)}
	end := "*"
	if i.Trust.Beside == "" {
		end = pick(m.dice, "*", AnchorName)
	}
	compare := v1alpha1.Compare{Env: []string{i.Trust.In.ValueName(i.Name, end)}}
	if i.Trust.In == InAnnotation {
		compare = v1alpha1.Compare{Annotations: compare.Env}
	}
	r := &i.Requirement.Remediation
	if r.Compare = &compare; r.OnOutdated == "" {
		const heal, report = v1alpha1.OutdatedHeal, v1alpha1.OutdatedReport
		r.OnOutdated = pick(m.dice, v1alpha1.OutdatedIgnore, report, report, heal, heal, heal, heal)
	}
	for n := range m.History {
		if e := &m.History[n]; e.Kind == EditRequirement && e.Injector == i {
			e.Spec.Remediation.OnOutdated, e.Spec.Remediation.Compare = r.OnOutdated, compare.DeepCopy()
			// Such an edit must replace no pod.
			if m.chance(50) {
				e.Spec.Remediation.Compare.Env = append(e.Spec.Remediation.Compare.Env, "NOWHERE_SET")
			}
		}
	}
}

// addRotations has a pod follow some of those that restart nothing, since that may be all that shows them.
func (m *maker) addRotations(i *Injector, from time.Duration) {
	at := from + m.seconds(0, 20)
	during := slices.IndexFunc(m.History, func(e Event) bool {
		return e.Injector == i && slices.Contains(outages, e.Kind) && e.At >= from && e.At < from+Chapter
	})
	if during >= 0 && m.chance(40) {
		at = m.History[during].At + m.seconds(1, 4)
	}
	for range pick(m.dice, 1, 1, 2) {
		kind := pick(m.dice, Rotate, RotateAndRestart)
		m.add(Event{Kind: kind, Injector: i, At: at})
		if l := m.pickWorkload(func(l *Workload) bool { return slices.Contains(l.Asks, i.Name) }); l != nil && kind == Rotate && m.chance(60) {
			m.addChurn(pick(m.dice, LosePods, Scale), l, at+m.seconds(1, 4))
		}
		at += m.seconds(2, 15)
	}
}
