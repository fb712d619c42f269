package status

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/coldstart"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// reasonCycle is that of the finding on webhooks that wait for each other.
const reasonCycle = "ColdStartCycle"

// findCycles has a finding for each cycle, or one that says that they could not be looked for.
func findCycles(ctx context.Context, c client.Client, installed cluster.Installed) (findings []Finding, err error) {
	const about = "webhooks"
	cycles, err := coldstart.Cycles(ctx, c, installed)
	if apierrors.IsForbidden(err) || errors.Is(err, coldstart.ErrNotRead) {
		return []Finding{{Severity: SeverityWarning, about: about, Reason: "CyclesHidden",
			Message: fmt.Sprintf("It is not known whether webhooks wait for each other: %s.", err)}}, nil
	}
	for _, cycle := range cycles {
		severity, sentences := SeverityProblem, []string{"If these pods were all gone at once, they could not start again."}
		if !cycle.Certain {
			severity, sentences = SeverityWarning, []string{"If these pods were all gone at once, they might not start again."}
		}
		for _, wait := range cycle.Waits {
			sentences = append(sentences, wait.Message)
		}
		findings = append(findings, Finding{Severity: severity, about: about, Reason: reasonCycle, Message: text.Sentences(sentences...)})
	}
	return findings, err
}
