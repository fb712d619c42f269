package invariants

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// Edition is what an injector gives each pod for a time.
type Edition struct{ Image, Trust string }

// editionsOf is by container.
func editionsOf(pod *corev1.Pod) map[string]Edition {
	editions := map[string]Edition{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		edition := Edition{c.Image, pod.Annotations[world.InAnnotation.ValueName(c.Name, world.AnchorName)]}
		for _, env := range c.Env {
			if env.Name == world.InEnv.ValueName(c.Name, world.AnchorName) {
				edition.Trust = env.Value
			}
		}
		editions[c.Name] = edition
	}
	return editions
}

// renewal is when an injector began to give an edition.
type renewal struct {
	time time.Time
	Edition
}

// renewals are one injector's, in order. No edition comes twice.
type renewals []renewal

// until leaves out those that came at a time or later.
func (rs renewals) until(t time.Time) renewals {
	if later := slices.IndexFunc(rs, func(r renewal) bool { return !r.time.Before(t) }); later >= 0 {
		return rs[:later]
	}
	return rs
}

// outdate tells that an edition is among them, and is not the last.
func (rs renewals) outdate(e Edition) bool {
	i := slices.IndexFunc(rs, func(r renewal) bool { return r.Edition == e })
	return i >= 0 && i < len(rs)-1
}

func compares(r v1alpha1.Remediation) bool {
	return r.OnOutdated == v1alpha1.OutdatedReport || r.OnOutdated == v1alpha1.OutdatedHeal
}

// compared tells that a kind's pods are.
func compared(k world.Kind) bool { return k.Serves() && k != world.PodSet }

// leaks finds an injector's value in what the controller wrote: reports, Events and all else.
func (p past) leaks(logs ...string) (faults []error) {
	for _, r := range p.requests.Writes() {
		if bytes.Contains(r.Body, []byte(world.Secret)) {
			faults = append(faults, fmt.Errorf("%s: it gives away an injector's value", r))
		}
	}
	for _, log := range logs {
		if at := strings.Index(log, world.Secret); at >= 0 {
			faults = append(faults, fmt.Errorf("the log gives away an injector's value: %s", log[strings.LastIndex(log[:at], "\n")+1:at+len(world.Secret)]))
		}
	}
	return faults
}
