package status

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/coldstart"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// reasonCycle is that of the finding on webhooks that wait for each other.
const reasonCycle = "ColdStartCycle"

// findCycles has a finding for each cycle or, given a Service, for each through that. A failure to look is a finding too, and hides no other.
func findCycles(ctx context.Context, c client.Client, installed cluster.Installed, through *v1alpha1.ServiceReference) (findings []Finding) {
	const about = "webhooks"
	cycles, err := coldstart.Cycles(ctx, c, installed)
	if err != nil {
		return []Finding{{Severity: SeverityWarning, about: about, Reason: "CyclesHidden", Message: fmt.Sprintf("It is not known whether webhooks wait for each other: %s.", err)}}
	}
	for _, cycle := range cycles {
		if through != nil && !slices.ContainsFunc(cycle.Waits, func(l coldstart.Link) bool { return l.Service == through.Namespace+"/"+through.Name }) {
			continue
		}
		severity, sentences := SeverityProblem, []string{"If these pods were all gone at once, they could not start again."}
		if !cycle.Certain {
			severity, sentences = SeverityWarning, []string{"If these pods were all gone at once, they might not start again."}
		}
		for _, wait := range cycle.Waits {
			sentences = append(sentences, wait.Message)
		}
		findings = append(findings, Finding{Severity: severity, about: about, Reason: reasonCycle, Message: text.Sentences(sentences...)})
	}
	return findings
}
