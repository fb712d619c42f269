package invariants

import (
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// How soon `status` must name a workload that lacks a sidecar or is refused, one that healing has harmed, and an injector that is down and is watched.
// A replacement is not called unschedulable until the scheduler has had 15 s after the old pod's end.
const workloadNotice, harmNotice, injectorNotice = 15 * time.Second, 25 * time.Second, 25 * time.Second

// outdatedNotice is how soon it must name an outdated workload, once there is cause to look. Each takes several probes, and two are probed at a time.
const outdatedNotice = 30 * time.Second

// Status is what `sidecarguard status -A -o json` gives.
type Status struct {
	ExitCode int `json:"-"`
	// Ended is when the command did.
	Ended time.Time `json:"-"`

	Requirements []struct {
		Name              string           `json:"name"`
		InjectorAvailable metav1.Condition `json:"injectorAvailable"`
	} `json:"requirements"`
	Reports []struct {
		Name      string           `json:"name"`
		Compliant metav1.Condition `json:"compliant"`
	} `json:"reports"`
}

func (s *Status) blames(workload string) bool {
	for _, r := range s.Reports {
		if r.Name == workload && r.Compliant.Status != metav1.ConditionTrue {
			return s.ExitCode != 0
		}
	}
	return false
}

func (s *Status) vouchesFor(injector string) bool {
	for _, r := range s.Requirements {
		if r.Name == injector && r.InjectorAvailable.Status == metav1.ConditionTrue {
			return true
		}
	}
	return false
}

// greenFaults finds each trouble that had lasted its notice, and that `status` did not show.
func (t *trial) greenFaults() (faults []error) {
	check := func(notice time.Duration, trouble string, holds func(Moment) bool, shown func(*Status) bool) {
		t.lasting(notice, holds, func(since time.Time, m Moment) bool {
			if m.Status == nil || shown(m.Status) {
				return false
			}
			// It may have been over by the time that the command read it.
			if m.Time = m.Status.Ended.Add(time.Second); !holds(m) {
				return false
			}
			faults = append(faults, fmt.Errorf("from %s on, %s, and at %s `status` did not say so (exit code %d)", t.second(since), trouble, t.second(m.Time), m.Status.ExitCode))
			return true
		})
	}
	if !slices.ContainsFunc(t.moments, func(m Moment) bool { return m.Status != nil }) {
		return []error{errors.New("`status` was never asked, since there never was a leader")}
	}
	for _, l := range t.world.Workloads {
		r, blamed := t.with.of(l.Name), func(s *Status) bool { return s.blames(l.Name) }
		check(workloadNotice, l.String()+" had a pod without its sidecar", func(m Moment) bool { return r.at(m.Time).bare != "" }, blamed)
		check(outdatedNotice, l.String()+" had an outdated pod, with cause to look", func(m Moment) bool { return t.plainlyOutdated(l, m) }, blamed)
		if l.Kind.Serves() {
			check(harmNotice, l.String()+" was harmed by healing", func(m Moment) bool { return r.at(m.Time).harmed(m.Wanted[l.Name]) }, blamed)
		}
		check(workloadNotice, l.String()+" had its pods refused", func(m Moment) bool {
			if l.Kind == world.StatefulSet && !l.Has(world.Parallel) && r.awaitsMember(m.Time) {
				return false
			}
			s := r.at(m.Time)
			// Nothing tells that an operator wants more pods than it ever had.
			return s.refused && !l.Kind.OneShot() && (l.Kind != world.PodSet || s.live < min(l.Replicas, m.Wanted[l.Name]))
		}, blamed)
	}
	for _, i := range t.world.Injectors {
		check(injectorNotice, "injector "+i.Name+" was down", func(m Moment) bool { return watched(i, m) }, func(s *Status) bool { return !s.vouchesFor(i.Name) })
	}
	return faults
}

// watched tells that an injector is down in a way that its requirement's settings let the controller see at once.
func watched(i *world.Injector, m Moment) bool {
	settings := i.Requirement.Injector
	return settings.Service != nil && slices.Contains(m.NoPods, i.Name) ||
		settings.CheckInterval != nil && settings.Probe != v1alpha1.ProbeCanary && slices.Contains(m.Down, i.Name)
}
