package cluster

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestExclusionsNameRequirementsAndClustersOnlyWhereTheyDiffer(t *testing.T) {
	g := NewWithT(t)
	lists := map[string][]string{"istio": {"kube-system"}, "vault": {"kube-system", "legacy"}}
	g.Expect(excludedBy(lists, Only("")).Sentences()).To(Equal([]string{"Namespaces left out: kube-system, legacy (by vault)."}))
	g.Expect(excludedBy(lists, Only("legacy"))).To(Equal(Exclusions{{Namespace: "legacy", Requirements: []string{"vault"}}}))
	g.Expect(excludedBy(lists, Only("shop")).Sentences()).To(BeEmpty())

	var fleet Exclusions
	fleet.Include("west", ExcludedByFlag([]string{"a", "a"}, Only("")))
	fleet.Include("north", ExcludedByFlag([]string{"b"}, Only("")))
	fleet.Include("east", ExcludedByFlag([]string{"a"}, Only("")))
	g.Expect(fleet.Sentences()).To(Equal([]string{"east, west: Namespaces left out: a.", "north: Namespaces left out: b."}))
}
