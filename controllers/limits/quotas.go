package limits

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// quotaResync is how often Kubernetes counts each quota anew, by default.
const quotaResync = 5 * time.Minute

// ledger is what healing has taken of a namespace's quotas. Their status alone will not do: when a pod ends,
// Kubernetes counts them anew, and leaves out a pod that it has just admitted.
type ledger struct {
	// before has the quotas as they were before the first of these attempts.
	before []*model.Quota
	growth map[attemptKey]corev1.ResourceList
	until  time.Time
}

// ledgers are by namespace.
type ledgers map[string]*ledger

// current returns nil where Kubernetes has counted since, or the quotas were edited.
func (all ledgers) current(namespace string, quotas []*model.Quota, now time.Time) *ledger {
	l := all[namespace]
	if l == nil || !now.Before(l.until) || !slices.EqualFunc(l.before, quotas, func(a, b *model.Quota) bool { return a.Name == b.Name && quota.Equals(a.Hard, b.Hard) }) {
		return nil
	}
	return l
}

func (all ledgers) book(workload model.Ref, booking *model.Booking, now time.Time) {
	if len(booking.Growth) == 0 {
		return
	}
	maps.DeleteFunc(all, func(_ string, l *ledger) bool { return !now.Before(l.until) })
	l := all.current(workload.Namespace, booking.Quotas, now)
	if l == nil {
		l = &ledger{before: booking.Quotas, growth: map[attemptKey]corev1.ResourceList{}}
		all[workload.Namespace] = l
	}
	l.growth[attemptKeyOf(workload, &booking.Attempt)], l.until = booking.Growth, now.Add(quotaResync)
}

// Room returns a namespace's quotas with no more room than healing's own attempts have left.
func (l *Limiter) Room(namespace string, quotas []*model.Quota, now time.Time) []*model.Quota {
	l.mu.Lock()
	defer l.mu.Unlock()
	booked := l.ledgers.current(namespace, quotas, now)
	if booked == nil {
		return quotas
	}
	var growth corev1.ResourceList
	for _, one := range booked.growth {
		growth = quota.Add(growth, one)
	}
	left := make([]*model.Quota, len(quotas))
	for i, q := range quotas {
		left[i] = new(*q)
		left[i].Free = maps.Clone(q.Free)
		for name, most := range quota.SubtractWithNonNegativeResult(booked.before[i].Free, growth) {
			if _, grown := growth[name]; grown && most.Cmp(q.Free[name]) < 0 {
				left[i].Free[name] = most
			}
		}
	}
	return left
}
