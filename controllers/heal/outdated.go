package heal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// disputeDelay is how soon images are compared again after a probe for healing has shown others.
const disputeDelay = time.Second

// outdatedGoesLast keeps one attempt to one kind of violation.
func outdatedGoesLast(c *candidate, v violation) string {
	if v.Missing() || !c.anyMissing() {
		return ""
	}
	return "Missing sidecars are healed before outdated ones."
}

// imagesUnsettled lets outdated sidecars through only while the injector's answer is steady.
func imagesUnsettled(c *candidate) string {
	if c.anyMissing() {
		return ""
	}
	for _, r := range c.violated() {
		disputed := !c.Images[r.Name].Within(c.probe.Present[r.Name])
		if disputed {
			c.request.Retry, c.compareAt = true, c.probe.Ended.Add(disputeDelay)
		}
		if disputed || c.until(c.Injectors[r.Name].UnsettledUntil) {
			return fmt.Sprintf("The injector of SidecarRequirement %s injects more than one image, as during its own upgrade. Healing goes on once it settles on one.", r.Name)
		}
	}
	return ""
}

// maxImageTries outlasts an injector's rollout. After that, something rewrites the image for good.
const maxImageTries = 3

// imageWasKept is for a replacement that got the old image again.
func imageWasKept(c *candidate, v violation) string {
	record := &c.result.Record
	if v.Missing() || slices.ContainsFunc(v.Outdated, func(o v1alpha1.OutdatedContainer) bool { return !slices.Contains(record.KeptImages, o) }) {
		return ""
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
		return ""
	}
	kept := fmt.Sprintf("A replacement got image %s although the probe showed %s", v.Outdated[0].RunningImage, v.Outdated[0].CurrentImage)
	if tries >= maxImageTries {
		return fmt.Sprintf("%s, %d times, so no more pods are replaced. A webhook probably rewrites images; delete this report to try again.", kept, tries)
	}
	if again := c.lastAttempt().FinishedAt.Add(model.HealingBackoff.After(tries)); c.until(again) {
		return fmt.Sprintf("%s, so no more pods are replaced until %s. Either the injector was in mid-rollout, or a webhook rewrites images.", kept, clock(again))
	}
	return ""
}

// imagesHash is stored in reports, so it must never change.
func (p *planner) imagesHash(requirements []string) string {
	hash := sha256.New()
	for _, name := range requirements {
		_, _ = fmt.Fprintln(hash, name, p.Images[name]) // maps print in key order
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
