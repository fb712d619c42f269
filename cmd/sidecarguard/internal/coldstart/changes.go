package coldstart

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// cut frees a workload from a server: the webhooks that hold it leave out its namespace, or one of its labels.
type cut struct {
	freed      *workload
	hooks      []*hook
	field      Field
	key, value string

	// leftOut are all the workloads that those webhooks then miss. Of them, bare lose a sidecar, and refused are then refused for that.
	leftOut, bare, refused []string
}

func (c *cut) removes(w *workload, call call) bool {
	if !slices.Contains(c.hooks, call.hook) {
		return false
	}
	if c.field == NamespaceSelector {
		return w.Namespace == c.value
	}
	value, has := call.labels[c.key]
	return has && value == c.value
}

// maxLabelled bounds the workloads of one wait that are tried label by label. For the rest, only their namespace is.
const maxLabelled = 5

// smallestCut weighs the ways to end one wait of a cycle.
func (o *outcome) smallestCut(cycle []link) (best *cut) {
	var least []int
	for _, step := range cycle {
		for _, c := range o.cutsBetween(step.from, step.wait.on) {
			if cost := o.costOf(c); best == nil || slices.Compare(cost, least) < 0 {
				best, least = c, cost
			}
		}
	}
	return best
}

// cutsBetween lists, once each, the cuts that free something which one server needs from the other.
func (o *outcome) cutsBetween(from, on *server) (cuts []*cut) {
	var tried []*workload
	for _, l := range o.linksFrom(from) {
		if l.wait.on != on || l.wait.ask != nil || slices.Contains(tried, l.need.workload) {
			continue
		}
		tried = append(tried, l.need.workload)
		for _, c := range o.cutsFor(l.need.workload, on) {
			same := func(other *cut) bool {
				return other.key == c.key && other.value == c.value && slices.Equal(other.hooks, c.hooks)
			}
			if (c.field == NamespaceSelector || len(tried) <= maxLabelled) && !slices.ContainsFunc(cuts, same) {
				cuts = append(cuts, c)
			}
		}
	}
	return cuts
}

// cutsFor lists those that free a workload from every webhook of a server, the namespace's first.
func (o *outcome) cutsFor(w *workload, from *server) []*cut {
	held := slices.DeleteFunc(slices.Clone(w.calls), func(c call) bool { return c.server != from || c.FailsOpen() || !o.made(w, c) })
	var hooks []*hook
	for _, c := range held {
		if !slices.Contains(hooks, c.hook) {
			hooks = append(hooks, c.hook)
		}
	}
	cuts := []*cut{{freed: w, hooks: hooks, field: NamespaceSelector, key: corev1.LabelMetadataName, value: w.Namespace}}
	for _, key := range w.keys {
		byLabel := &cut{freed: w, hooks: hooks, field: ObjectSelector, key: key, value: w.pod.Labels[key]}
		if !slices.ContainsFunc(held, func(c call) bool { return !byLabel.removes(w, c) }) {
			cuts = append(cuts, byLabel)
		}
	}
	return cuts
}

// costOf fills in what a cut does to others. The earlier a number is in the cost, the more it counts.
func (o *outcome) costOf(c *cut) []int {
	after := o.with(c)
	for _, w := range o.workloads {
		remains := func(call call) bool { return after.made(w, call) }
		if w.stored == nil || !slices.ContainsFunc(w.calls, func(call call) bool { return c.removes(w, call) && o.made(w, call) }) {
			continue
		}
		c.leftOut = append(c.leftOut, nameOf(w.Reference))
		lost := slices.DeleteFunc(slices.Clone(w.asks), func(a *ask) bool { return a.leftOut() || slices.ContainsFunc(a.calls, remains) })
		if len(lost) > 0 {
			c.bare = append(c.bare, nameOf(w.Reference))
		}
		if slices.ContainsFunc(lost, (*ask).refused) {
			c.refused = append(c.refused, nameOf(w.Reference))
		}
	}
	// An injector is taken to need its whole namespace, as Linkerd's needs the identity service.
	splitsInjector := 0
	if c.field == ObjectSelector && slices.ContainsFunc(o.servers, func(s *server) bool { return s.injects && s.service.Namespace == c.freed.Namespace }) {
		splitsInjector = 1
	}
	return []int{len(c.refused), splitsInjector, len(o.simulate(after).stuck()), len(c.hooks), len(c.leftOut), len(c.bare)}
}

func (c *cut) inWords() string {
	var names []string
	for _, h := range c.hooks {
		names = append(names, h.Name)
	}
	what, risk := "namespace "+c.value, ""
	if c.field == ObjectSelector {
		what = fmt.Sprintf("whatever is labelled %s=%s, in any namespace", c.key, c.value)
		risk = fmt.Sprintf("Whoever can set that label can then skip the webhook. If that matters, or if these pods need others beside them, leave out namespace %s instead.", c.freed.Namespace)
	}
	list := func(format string, workloads []string) string {
		if len(workloads) == 0 {
			return ""
		}
		return fmt.Sprintf(format, text.Some(workloads, 5))
	}
	return text.Sentences(fmt.Sprintf("Have %s leave out %s.", text.Some(names, 5), what),
		list("The webhook then misses %s.", c.leftOut), list("These then get no sidecar from it: %s.", c.bare),
		list("These are then refused for that, so take them out of the requirement too: %s.", c.refused), risk)
}

// changes gives whole selectors with all the cuts in them, so that one change cannot undo another.
func (c *cut) changes(all []*cut) (changes []Change) {
	for _, h := range c.hooks {
		selector := h.NamespaceSelector.DeepCopy()
		if c.field == ObjectSelector {
			selector = h.ObjectSelector.DeepCopy()
		}
		for _, other := range all {
			if other.field == c.field && slices.Contains(other.hooks, h) {
				leaveOut(selector, other.key, other.value)
			}
		}
		changes = append(changes, Change{Webhook: h.name(), Field: c.field, Selector: selector, Patch: patchOf(h.Name, c.field, selector)})
	}
	return changes
}

func leaveOut(selector *metav1.LabelSelector, key, value string) {
	i := slices.IndexFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
		return e.Key == key && e.Operator == metav1.LabelSelectorOpNotIn
	})
	if i < 0 {
		i, selector.MatchExpressions = len(selector.MatchExpressions), append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn})
	}
	if term := &selector.MatchExpressions[i]; !slices.Contains(term.Values, value) {
		term.Values = append(term.Values, value)
	}
}

func patchOf(webhook string, field Field, selector *metav1.LabelSelector) string {
	name, _ := json.Marshal(webhook)   //nolint:errchkjson // a string
	value, _ := json.Marshal(selector) //nolint:errchkjson // only strings
	return fmt.Sprintf(`{"webhooks":[{"name":%s,%q:%s}]}`, name, field, value)
}
