package main

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
)

const manyExceptions = 100

// exceptions measures the worst case: all are for the pod's namespace, and only the last takes it in.
func (b *bench) exceptions(ctx context.Context) error {
	for version := range strings.SplitSeq(b.admissionVersions, ",") {
		without, twin := &contender{setUp: oneRequirement}, &contender{setUp: oneRequirement}
		compliant, excused := &contender{setUp: withExceptions}, &contender{setUp: withExceptions, excused: true}
		if err := b.compete(ctx, version, without, twin, compliant, excused); err != nil {
			return fmt.Errorf("on %s: %w", version, err)
		}
		cpu := fmt.Sprintf("%s CPU per create, ", version)
		b.add(compared(cpu+"100 exceptions, compliant pod", compliant.cpu, without.cpu, "no exception", 0))
		b.add(compared(cpu+"100 exceptions, excused by the last", excused.cpu, without.cpu, "no exception", 0))
		b.add(compared(cpu+"no exception again (noise)", twin.cpu, without.cpu, "no exception", 0))
	}
	return nil
}

func withExceptions(ctx context.Context, c *contender) error {
	r := requirement(v1alpha1.ActionDeny, v1alpha1.ModeReport)
	for team := 1; team <= manyExceptions; team++ {
		r.Spec.Exceptions = append(r.Spec.Exceptions, v1alpha1.Exception{
			Namespace: admissionNamespace, Until: "2999-01-01", Reason: "a benchmark",
			Selector: &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"team": v1alpha1.LabelValue(fmt.Sprint(team))}},
		})
	}
	return leavePolicies(ctx, c, fleet.Annotation, r)
}

// pod is one that the contender admits.
func (c *contender) pod() *corev1.Pod {
	pod := askingPod()
	fleet.Inject(&pod.Spec)
	if c.excused {
		// Renamed and not removed, so that the pod is as large as a compliant one.
		for i := range pod.Spec.Containers {
			pod.Spec.Containers[i].Name = fmt.Sprint("other-", i)
		}
		metav1.SetMetaDataLabel(&pod.ObjectMeta, "team", fmt.Sprint(manyExceptions))
	}
	return pod
}
