package cluster

import (
	"maps"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Exclusion is a namespace that a command left out. Fields may be added, but none changes.
type Exclusion struct {
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace"`
	// Requirements names those that exclude it. It is absent where all do.
	Requirements []string `json:"requirements,omitempty"`
}

// Exclusions are in order of their clusters and namespaces.
type Exclusions []Exclusion

// ExcludedByRules lists what the rules leave out of the namespaces that a command has met. Presets name many that few clusters have.
func ExcludedByRules(rules []*cel.Rule, met func(namespace string) bool) Exclusions {
	lists := map[string][]string{}
	for _, rule := range rules {
		lists[rule.Name()] = rule.ExcludedNamespaces()
	}
	return excludedBy(lists, met)
}

// ExcludedByController lists what the statuses say that the controller leaves out of one namespace or, given "", of all.
func ExcludedByController(requirements []*v1alpha1.SidecarRequirement, namespace string) Exclusions {
	lists := map[string][]string{}
	for _, r := range requirements {
		// One that is in force excludes at least the controller's namespace.
		if len(r.Status.ExcludedNamespaces) > 0 {
			lists[r.Name] = r.Status.ExcludedNamespaces
		}
	}
	return excludedBy(lists, Only(namespace))
}

// ExcludedByFlag lists what a command without requirements leaves out.
func ExcludedByFlag(names []string, met func(namespace string) bool) Exclusions {
	return excludedBy(map[string][]string{"": names}, met)
}

// Only holds for one namespace or, given "", for all.
func Only(namespace string) func(string) bool {
	return func(other string) bool { return namespace == "" || namespace == other }
}

func excludedBy(lists map[string][]string, met func(namespace string) bool) Exclusions {
	by := map[string][]string{}
	for _, requirement := range slices.Sorted(maps.Keys(lists)) {
		for _, namespace := range lists[requirement] {
			if met(namespace) && !slices.Contains(by[namespace], requirement) {
				by[namespace] = append(by[namespace], requirement)
			}
		}
	}
	all := Exclusions{}
	for _, namespace := range slices.Sorted(maps.Keys(by)) {
		e := Exclusion{Namespace: namespace}
		if len(by[namespace]) < len(lists) {
			e.Requirements = by[namespace]
		}
		all = append(all, e)
	}
	return all
}

// Include adds those of one of several clusters.
func (all *Exclusions) Include(cluster string, more Exclusions) {
	for _, e := range more {
		e.Cluster = cluster
		*all = append(*all, e)
	}
}

// Sentences has one for all the clusters that leave out the same, and none if nothing is left out.
func (all Exclusions) Sentences() (sentences []string) {
	names := map[string][]string{}
	for _, e := range all {
		name := e.Namespace
		if len(e.Requirements) > 0 {
			name += " (by " + text.Some(e.Requirements, 3) + ")"
		}
		names[e.Cluster] = append(names[e.Cluster], name)
	}
	clusters := map[string][]string{}
	for _, cluster := range slices.Sorted(maps.Keys(names)) {
		list := text.Some(names[cluster], 10)
		clusters[list] = append(clusters[list], cluster)
	}
	for list, alike := range clusters {
		sentences = append(sentences, kube.Label(text.Some(alike, 5), "Namespaces left out: "+list+"."))
	}
	slices.Sort(sentences)
	return sentences
}

// Print writes the sentences.
func (all Exclusions) Print(p *terminal.Printer) {
	for _, sentence := range all.Sentences() {
		p.Linef(terminal.Plain, "%s", sentence)
	}
}
