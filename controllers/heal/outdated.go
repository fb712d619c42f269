package heal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// disputeDelay is how soon images are compared again after a probe for healing has shown others.
const disputeDelay = time.Second

// outdatedGoesLast keeps one attempt to one kind of violation.
func outdatedGoesLast(c *candidate, v violation) objection {
	if v.Missing() || !c.anyMissing() {
		return none
	}
	return because("Missing sidecars are healed before outdated ones.")
}

// imagesUnsettled lets outdated sidecars through only while the injector's answer is steady.
func imagesUnsettled(c *candidate) objection {
	if c.anyMissing() {
		return none
	}
	const unsettled = "The injector of SidecarRequirement %s injects more than one image, as during its own upgrade. Healing goes on once it settles on one."
	for _, r := range c.violated() {
		if !c.Images[r.Name].Within(c.probe.Present[r.Name]) {
			return because(unsettled, r.Name).untilProbe(sameImages)
		}
		if until := c.Injectors[r.Name].UnsettledUntil; c.Now.Before(until) {
			return because(unsettled, r.Name).until(until)
		}
	}
	return none
}

// maxImageTries outlasts an injector's rollout. After that, something rewrites the image for good.
const maxImageTries = 3

// imageWasKept is for a replacement that got the old image again.
func imageWasKept(c *candidate, v violation) objection {
	record := c.record
	if v.Missing() || slices.ContainsFunc(v.Outdated, func(o v1alpha1.OutdatedContainer) bool { return !slices.Contains(record.KeptImages, o) }) {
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
	kept := fmt.Sprintf("A replacement got image %s although the probe showed %s", v.Outdated[0].RunningImage, v.Outdated[0].CurrentImage)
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
		_, _ = fmt.Fprintln(hash, name, f.Images[name]) // maps print in key order
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
