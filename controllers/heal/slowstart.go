package heal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// orderPatience lets workloads that risk less ask for their turn first.
const orderPatience = 2 * time.Second

// findGains names the requirements, of any mode, whose sidecar the probe has and some pod has not. Each with a slow start gets a stake.
func (c *candidate) findGains() (gains []string, stakes []model.Stake) {
	violated := c.violated()
	for _, result := range c.Results {
		r := result.Requirement
		sidecars, present := c.probe.Present[r.Name]
		lacks := func(pod *compliance.Pod) bool {
			own := c.Sidecars(pod, r)
			return own == nil || !sidecars.Within(own)
		}
		if !slices.Contains(violated, r) && (!present || !result.Outdated && c.Count(lacks) == 0) {
			continue
		}
		if gains = append(gains, r.Name); r.Soak() > 0 {
			stakes = append(stakes, c.stakeUnder(r, sidecars))
		}
	}
	return gains, stakes
}

func (c *candidate) stakeUnder(r *model.Requirement, sidecars model.Images) model.Stake {
	sidecar := fmt.Append(nil, sidecars) // maps print in key order
	// Workloads that gain the same values share their survivors, whatever values they keep.
	var gained []string
	for _, value := range c.Result(r.Name).OutdatedValues {
		gained = model.AddName(gained, value.CurrentHash)
	}
	hash := sha256.Sum256(append(sidecar, strings.Join(gained, "")...))
	stake := model.Stake{
		Requirement: r, Sidecar: hex.EncodeToString(hash[:8]),
		Own: model.SurvivorsOf(c.Ref, model.CountOf(&c.record, r.Name)), AtRisk: model.AtRisk(&c.record, r.Name, c.Now),
	}
	for _, pod := range c.Pods {
		if slices.ContainsFunc(pod.Violations, func(v compliance.Violation) bool { return v.Requirement == r && v.Missing() }) {
			stake.MissedAt = max(stake.MissedAt, pod.Created)
		}
	}
	return stake
}

func (c *candidate) slowStart(stake *model.Stake) model.SlowStart {
	return c.limits[stake.Requirement.Name].SlowStart
}

// ownAllowance is how many more of its ready pods the workload itself may have evicted.
func (c *candidate) ownAllowance(stake *model.Stake) int32 {
	return min(1+c.slowStart(stake).OwnSurvivors(stake, c.Now), max(1, c.Replicas()/2), maxReplacements) - stake.AtRisk
}

// evictable is how many of so many ready pods slow start lets go.
func (c *candidate) evictable(pods int32) int32 {
	for i := range c.stakes {
		stake := &c.stakes[i]
		pods = min(c.ownAllowance(stake), c.slowStart(stake).Allows(stake, pods, c.Now))
	}
	return pods
}

// takesNoReadyPod tells that only pods that are not ready would go, which lose nothing.
func (c *candidate) takesNoReadyPod() bool { return c.choice.unready || !c.anyReady() }

// ofStake makes a test that asks under each requirement whose sidecar ready pods would be put at risk for.
func ofStake(objects func(*candidate, *model.Stake) objection) test {
	return ofWorkload(func(c *candidate) objection {
		for i := 0; i < len(c.stakes) && !c.takesNoReadyPod(); i++ {
			if o := objects(c, &c.stakes[i]); o.applies() {
				return o
			}
		}
		return none
	})
}

func ownPodsAtRisk(c *candidate, stake *model.Stake) objection {
	if c.choice.restarts() || c.ownAllowance(stake) > 0 {
		return none
	}
	return because("This workload's latest replacements must stay ready for %s with the sidecar of SidecarRequirement %s. More of its pods are replaced after that.", stake.Requirement.Soak(), stake.Requirement.Name)
}

func tooManyAtRisk(c *candidate, stake *model.Stake) objection {
	r := stake.Requirement
	if c.slowStart(stake).Admits(stake, c.fewestPods(), c.choice.restarts(), c.Now) {
		return none
	}
	return because("SidecarRequirement %s has as many pods at risk as slow start allows. This workload follows once replacements have stayed ready for %s. If this lasts, read the reports that say Evicting, Restarting or BackingOff.",
		r.Name, r.Soak()).untilTurnAt(r)
}

// othersRiskLess has workloads with replicas to spare go first, and restarts last.
func othersRiskLess(c *candidate, stake *model.Stake) objection {
	r, risk := stake.Requirement, c.risk()
	limit, patienceEnds := c.limits[r.Name], c.stakingSince.Add(orderPatience)
	yields := because("Under SidecarRequirement %s, workloads with replicas to spare try the sidecar first, and restarts go last. This workload's turn will come.", r.Name).untilTurnAt(r)
	switch {
	case risk == model.RiskSparePod:
	case limit.LeastRisk != 0 && limit.LeastRisk < risk && (limit.Urgent || !c.anyMissing()):
		return yields
	case limit.Contested && c.Now.Before(patienceEnds) && limit.SlowStart.Count(stake, 1, c.Now) == 0:
		return yields.until(patienceEnds)
	}
	return none
}

// withCounts begins the count of survivors again where it is not of this healing.
func (c *candidate) withCounts(record v1alpha1.HealingRecord, stakes []model.Stake, at metav1.Time) v1alpha1.HealingRecord {
	record.SlowStart = slices.DeleteFunc(slices.Clone(record.SlowStart), func(old v1alpha1.SurvivorCount) bool { return !c.Requirements().IsActive(old.Requirement) })
	for i := range stakes {
		stake := &stakes[i]
		fresh := v1alpha1.SurvivorCount{Requirement: stake.Requirement.Name, SidecarHash: stake.Sidecar, Since: at}
		switch count := model.CountOf(&record, fresh.Requirement); {
		case count == nil:
			record.SlowStart = append(record.SlowStart, fresh)
		case !c.slowStart(stake).Counts(&stake.Own, stake, c.Now):
			*count = fresh
		}
	}
	return record
}
