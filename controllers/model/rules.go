package model

import (
	"github.com/sidecarguard/sidecarguard/cel"
)

// Rules returns the rule in effect for each active requirement.
func (c *Requirements) Rules() (rules []*cel.Rule) {
	for _, r := range c.Active {
		rules = append(rules, r.Rule())
	}
	return rules
}
