package heal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// disputeDelay is how soon pods are compared again after a probe for healing has shown something else.
const disputeDelay = time.Second

// outdatedGoesLast keeps one attempt to one kind of violation.
func outdatedGoesLast(c *candidate, v violation) objection {
	if v.Missing() || !c.anyMissing() {
		return none
	}
	return because("Missing sidecars are healed before outdated ones.")
}

// answerUnsettled lets outdated pods through only while the injector's answer is steady.
func answerUnsettled(c *candidate) objection {
	if c.anyMissing() {
		return none
	}
	const unsettled = "The injector of SidecarRequirement %s injects more than one %s, as during its own upgrade. Healing goes on once it settles on one."
	for _, r := range c.violated() {
		if !c.Result(r.Name).Images.Within(c.probe.Present[r.Name]) {
			return because(unsettled, r.Name, "image").untilProbe(sameAnswer)
		}
		if until := c.Injectors[r.Name].UnsettledUntil; c.Now.Before(until) {
			return because(unsettled, r.Name, "image").until(until)
		}
	}
	for _, v := range c.violations {
		for _, value := range v.OutdatedValues {
			if got, _ := c.probe.Values[v.Requirement.Name].Get(model.NameOf(value)); got.Hash != value.CurrentHash {
				return because(unsettled, v.Requirement.Name, "value for "+model.NameOf(value).String()).untilProbe(sameAnswer)
			}
		}
	}
	return none
}

// newerPodDiffers waits for the probe that tells a further change from a value that real pods never get.
func newerPodDiffers(c *candidate, v violation) objection {
	if len(v.OutdatedValues) == 0 || !c.Result(v.Requirement.Name).Undecided {
		return none
	}
	return because("A pod that is newer than the latest probe differs from it. Healing waits for another probe.")
}

// valueContradicted is for a pod that is outdated only in values that a newer pod did not get either.
func valueContradicted(c *candidate, v violation) objection {
	result := c.Result(v.Requirement.Name)
	if len(v.OutdatedValues) == 0 || len(v.OutdatedContainers) > 0 && !imageWasKept(c, v.ofImages()).applies() ||
		slices.ContainsFunc(v.OutdatedValues, func(value v1alpha1.OutdatedValue) bool { return result.Contradiction(value) == "" }) {
		return none
	}
	return objection{message: result.Contradiction(v.OutdatedValues[0])}
}

func (v violation) ofImages() violation {
	v.OutdatedValues = nil
	return v
}

// aims lists the values that the outdated pods are to get.
func (c *candidate) aims() (values []v1alpha1.OutdatedValue) {
	for _, v := range c.violations {
		for _, value := range v.OutdatedValues {
			if len(values) < model.MaxValues && indexOfValue(values, value) < 0 && c.Result(v.Requirement.Name).Contradiction(value) == "" {
				values = append(values, value)
			}
		}
	}
	return values
}

func indexOfValue(values []v1alpha1.OutdatedValue, value v1alpha1.OutdatedValue) int {
	return slices.IndexFunc(values, func(other v1alpha1.OutdatedValue) bool {
		return model.NameOf(other) == model.NameOf(value) && other.CurrentHash == value.CurrentHash
	})
}

// aimsAt tells whether an attempt is about an outdated pod. It is not where the injector has moved on again.
func (f *facts) aimsAt(attempt *v1alpha1.HealingAttempt, v compliance.Violation) bool {
	return len(v.OutdatedContainers) > 0 && attempt.ImagesHash != "" && attempt.ImagesHash == f.imagesHash(attempt.Requirements) ||
		slices.ContainsFunc(v.OutdatedValues, func(value v1alpha1.OutdatedValue) bool { return indexOfValue(attempt.Values, value) >= 0 })
}

// unlessContradicted ends an attempt once a newer pod has not got its values. So a value that only probes get stops the whole requirement soon.
func (d *decision) unlessContradicted(attempt *v1alpha1.HealingAttempt, o outcome) outcome {
	if len(attempt.Values) == 0 || !o.pending() && o != healed {
		return o
	}
	for _, r := range d.Results {
		for _, value := range r.OutdatedValues {
			aim := indexOfValue(attempt.Values, value)
			if value.ContradictedBy == "" || aim < 0 {
				continue
			}
			if o = failed("%s did not get what the probe got in %s.", value.ContradictedBy, model.NameOf(value)); !r.Refuted {
				return abandoned(o.message + " It probably met an old replica of the injector.")
			}
			attempt.Values[aim].ContradictedBy = value.ContradictedBy
			return o
		}
		if o == healed && r.Undecided && d.timer.Until(attempt.StartedAt.Add(d.deadline())) {
			o = onlyWaiting
		}
	}
	return o
}

// maxImageTries outlasts an injector's rollout. After that, something rewrites the image for good.
const maxImageTries = 3

// imageWasKept is for a replacement that got the old image again.
func imageWasKept(c *candidate, v violation) objection {
	record := c.record
	if v.Missing() || len(v.OutdatedValues) > 0 || slices.ContainsFunc(v.OutdatedContainers, func(o v1alpha1.OutdatedContainer) bool { return !slices.Contains(record.KeptImages, o) }) {
		return none
	}
	// Since the last attempt that worked.
	tries := 0
	for _, attempt := range slices.Backward(record.Attempts) {
		if attempt.Outcome != v1alpha1.OutcomeAbandoned || attempt.ImagesHash != c.imagesHash(attempt.Requirements) {
			break
		}
		tries++
	}
	if tries == 0 {
		return none
	}
	kept := fmt.Sprintf("A replacement got image %s although the probe showed %s", v.OutdatedContainers[0].RunningImage, v.OutdatedContainers[0].CurrentImage)
	if tries >= maxImageTries {
		return because("%s, %d times, so no more pods are replaced. A webhook probably rewrites images; delete this report to try again.", kept, tries)
	}
	if again := c.lastAttempt().FinishedAt.Add(model.HealingBackoff.After(tries)); c.Now.Before(again) {
		return because("%s, so no more pods are replaced until %s. Either the injector was in mid-rollout, or a webhook rewrites images.", kept, observed.Clock(again)).until(again)
	}
	return none
}

// imagesHash is stored in reports, so it must never change.
func (f *facts) imagesHash(requirements []string) string {
	hash := sha256.New()
	for _, name := range requirements {
		var images model.Images
		if result := f.Result(name); result != nil {
			images = result.Images
		}
		_, _ = fmt.Fprintln(hash, name, images) // maps print in key order
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
