package heal

import (
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Needs names what is not watched, and what a decision would have read. Without it, the decision
// takes the account to have no rights, a foreign owner to have no hold, and claims to restrict nothing.
type Needs struct {
	Access, OwnerHold bool
	Claims            []string
}

func (n *Needs) add(more Needs) {
	n.Access, n.OwnerHold = n.Access || more.Access, n.OwnerHold || more.OwnerHold
	for _, name := range more.Claims {
		n.Claims = model.AddName(n.Claims, name)
	}
}

// Lookups read what a decision needs, for one workload. A caller whose Input has an answer already may leave its function nil.
type Lookups struct {
	Access func() (*model.Access, error)
	// OwnerHold reads do-not-heal on a workload of a foreign kind. An error stops healing, and is shown in the report.
	OwnerHold func() (model.Hold, error)
	Claim     func(name string) model.Claim
}

// Resolve decides, adds to the input what the decision needs, and decides again until it needs nothing.
// It never looks the same thing up twice. Its only error is that of Lookups.Access.
func Resolve(in *Input, lookups Lookups) (Result, error) {
	for {
		result := Decide(*in)
		switch needs := result.Needs; {
		case needs.OwnerHold:
			hold, err := lookups.OwnerHold()
			if err != nil {
				in.OwnerUnread = err.Error()
			}
			in.OwnerHold = &hold
		case needs.Access:
			access, err := lookups.Access()
			if err != nil {
				return result, err
			}
			in.Access = access
		case len(needs.Claims) > 0:
			if in.Claims == nil {
				in.Claims = map[string]model.Claim{}
			}
			for _, name := range needs.Claims {
				in.Claims[name] = lookups.Claim(name)
			}
		default:
			return result, nil
		}
	}
}
