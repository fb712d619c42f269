package limits

import (
	"slices"
	"strings"

	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// shared is who takes which budgets, owners, nodes and quotas, whatever the requirement.
type shared struct {
	// spendings is replaced on each change, so that decisions can share it.
	spendings model.Spendings
	// waitsOn has, for each workload that waits, the one that it waits for.
	waitsOn map[model.Ref]model.Ref
}

func newShared() shared { return shared{waitsOn: map[model.Ref]model.Ref{}} }

func (s *shared) admits(workload model.Ref, booking *model.Booking) bool {
	if _, taken := s.spendings.Holder(workload, booking.Attempt.Shares); taken != "" {
		return false
	}
	if len(booking.Attempt.QuotaCharge) == 0 {
		return true
	}
	unseen := slices.DeleteFunc(slices.Clone(s.spendings), func(other *model.Spending) bool { return slices.Contains(booking.Spendings, other) })
	charged, _ := slices.Concat(booking.Spendings, unseen).Charged(workload)
	return len(charged) == 0 || model.Exceeded(booking.Quotas, booking.Attempt.QuotaCharge, charged) == nil
}

// observe returns a few of the workloads that have waited for what this one has given up.
func (s *shared) observe(workload model.Ref, last *v1alpha1.HealingAttempt, use model.SlotUse) (next []model.Ref) {
	s.waitsOn[workload] = use.WaitsOn
	if use.WaitsOn.Name == "" {
		delete(s.waitsOn, workload)
	}
	spending, old := &model.Spending{Workload: workload}, &model.Spending{}
	if use.Holds {
		spending.Shares = slices.DeleteFunc(slices.Clone(last.Shares), func(share string) bool {
			return use.Placed && strings.HasPrefix(share, model.SharedNode) || use.Stalled && share == model.AnyNode
		})
	}
	if use.Charges {
		spending.Charge = last.QuotaCharge
	}
	own := func(other *model.Spending) bool { return other.Workload == workload }
	if i := slices.IndexFunc(s.spendings, own); i >= 0 {
		old = s.spendings[i]
	}
	if slices.Equal(old.Shares, spending.Shares) && quota.Equals(old.Charge, spending.Charge) {
		return nil
	}
	s.spendings = slices.DeleteFunc(slices.Clone(s.spendings), own)
	if len(spending.Shares)+len(spending.Charge) > 0 {
		s.spendings = append(s.spendings, spending)
	}
	if len(spending.Shares) >= len(old.Shares) && len(spending.Charge) >= len(old.Charge) {
		return nil
	}
	// Those that waited for an earlier one of their namespace may not have been reconciled since.
	for waiter, holder := range s.waitsOn {
		gone := !slices.ContainsFunc(s.spendings, func(other *model.Spending) bool { return other.Workload == holder })
		if holder == workload || gone && waiter.Namespace == workload.Namespace {
			if next = append(next, waiter); len(next) == few {
				break
			}
		}
	}
	return next
}
