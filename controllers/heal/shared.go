package heal

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// peerRecheck is how soon other workloads and quotas are looked at again in the cache, since their changes queue nobody else.
	peerRecheck = 3 * time.Second
	// maxShares is the bound of a report.
	maxShares = 100
)

// findShares names what other workloads must not lose ready pods under, while this one does.
func (c *candidate) findShares() []string {
	var shares []string
	if !c.takesNoReadyPod() {
		shares = c.Shares()
	}
	for _, node := range c.room.scarce {
		shares = append(shares, model.SharedNode+node)
	}
	// A rollout's new pods take whatever room comes free, also what an eviction frees for its own replacement.
	if c.choice.restarts() && !c.owner.Traits().PerNode && c.probe.Resources != nil && c.probe.Resources.Requests != (model.Compute{}) {
		shares = slices.Insert(shares, 0, model.AnyNode)
	}
	return shares[:min(len(shares), maxShares)]
}

func shareTaken(c *candidate) objection {
	holder, share := c.spendings.Holder(c.Ref, c.shares)
	if share == "" {
		return none
	}
	if share == model.AnyNode {
		return because("A workload of namespace %s is being restarted, and its new pods could take the last room on a node that this one needs. This one's turn will come.", holder.Namespace).untilDoneWith(holder)
	}
	if holder.Namespace != c.Ref.Namespace {
		return because("A workload of another namespace counts on the last room on %s. This one's turn will come. If this lasts, read the reports of namespace %s.", text.Clean(share), holder.Namespace).untilDoneWith(holder)
	}
	return because("Another workload that shares %s is being healed. They go one at a time, and this one's turn will come. If this lasts, read the other reports of this namespace.", text.Clean(share)).untilDoneWith(holder)
}

func (c *candidate) mindsPeers() bool { return !c.takesNoReadyPod() && len(c.Shares()) > 0 }

func unknownPeer(c *candidate) Needs { return Needs{Peer: c.mindsPeers() && c.peer == nil} }

func (c *candidate) peerIsShort(ofBudget bool) objection {
	if !c.mindsPeers() || c.peer == nil || c.peer.Settled(c.soakOf(c.gains), c.Now) || strings.HasPrefix(c.peer.Shares, model.SharedBudget) != ofBudget {
		return none
	}
	peer, shares := text.Clean(c.peer.String()), text.Clean(c.peer.Shares)
	o := because("%s shares %s, and lacks a ready pod. No ready pod is disrupted until it has them all. If that lasts, find out why its pods are not ready.", peer, shares)
	if c.peer.ReadyAt != 0 {
		o = because("%s shares %s, and its pods have only just become ready. Healing goes on once they have stayed so for %s. If this lasts, find out why they are replaced.", peer, shares, c.soakOf(c.gains))
	} else if c.peer.GroupKind == model.KindPod {
		o = because("%s of %s is new, and does not yet control a workload as the pods beside it do. Healing goes on once it does, or in 10 minutes.", peer, shares)
	}
	return o.until(c.Now.Add(peerRecheck))
}

func peerUnderBudgetIsShort(c *candidate) objection { return c.peerIsShort(true) }
func peerUnderOwnerIsShort(c *candidate) objection  { return c.peerIsShort(false) }

// wholePod is what a replacement needs of the quotas.
func (c *candidate) wholePod() corev1.ResourceList {
	if len(c.Quotas) == 0 || c.probe.Resources == nil {
		return nil
	}
	var limited []corev1.ResourceName
	for _, q := range c.Quotas {
		limited = append(limited, quota.ResourceNames(q.Free)...)
	}
	return quota.RemoveZeros(quota.Mask(c.probe.Resources.Charge(func(string) bool { return true }), limited))
}

// growth is what the replacements of these pods need of the quotas beyond them.
func (c *candidate) growth(pods []*compliance.Pod) (sum corev1.ResourceList) {
	whole := c.wholePod()
	if len(whole) == 0 {
		return nil
	}
	var view *model.PodView // replicas that look alike share it
	var gain corev1.ResourceList
	for _, pod := range pods {
		if pod.View != view {
			has := func(container string) bool { _, found := pod.View.Image(container); return found }
			view, gain = pod.View, quota.SubtractWithNonNegativeResult(whole, c.probe.Resources.Charge(has))
		}
		sum = quota.Add(sum, gain)
	}
	return quota.RemoveZeros(sum)
}

// disrupted lists the pods that the choice replaces, if it evicts so many.
func (c *candidate) disrupted(evicted int32) []*compliance.Pod {
	if c.choice.restarts() {
		return slices.DeleteFunc(slices.Clone(c.Pods), func(pod *compliance.Pod) bool { return pod.Terminating })
	}
	return c.choice.admitted[:evicted]
}

// charge is what so many evicted pods' replacements need of the quotas. Each counts whole, since its old pod is charged until it has ended.
// A restart waits for that room itself, so it needs only one whole pod, and what the others gain.
func (c *candidate) charge(evicted int32) (sum corev1.ResourceList) {
	whole := c.wholePod()
	switch {
	case len(whole) == 0:
	case c.choice.restarts():
		if pods := c.disrupted(0); len(pods) > 0 {
			sum = quota.Add(whole, c.growth(pods[1:]))
		}
	default:
		for range evicted {
			sum = quota.Add(sum, whole)
		}
	}
	return sum
}

// withinQuotas is how many of so many pods may be evicted beside other workloads'. It is at least one.
func (c *candidate) withinQuotas(pods int32) int32 {
	taken, _ := c.spendings.Charged(c.Ref)
	for pods > 1 && model.Exceeded(c.Quotas, c.charge(pods), taken) != nil {
		pods /= 2
	}
	return pods
}

// quotaTooSmall goes beyond the probe, which shows room for one pod, and not even that where a rule refuses it first.
func quotaTooSmall(c *candidate) objection {
	// Whether a scope takes the pod in is for the API server to say.
	certain := slices.DeleteFunc(slices.Clone(c.Quotas), func(q *model.Quota) bool { return q.Scoped })
	q := model.Exceeded(certain, c.charge(1), nil)
	switch {
	case q == nil:
		return none
	case c.choice.restarts():
		return c.choice.explain("ResourceQuota %s has no room for all the new pods of a restart. Raise the quota, and healing goes on by itself.", q.Name).until(c.Now.Add(peerRecheck))
	}
	return because("ResourceQuota %s has no room for a replacement. Raise the quota, and healing goes on by itself.", q.Name).until(c.Now.Add(peerRecheck))
}

func quotaTaken(c *candidate) objection {
	taken, by := c.spendings.Charged(c.Ref)
	if len(taken) == 0 {
		return none
	}
	if q := model.Exceeded(c.Quotas, c.charge(1), taken); q != nil {
		return because("Other workloads' replacements are about to take the room that ResourceQuota %s has. This workload's turn will come; raise the quota to go faster.", q.Name).untilDoneWith(by)
	}
	return none
}
