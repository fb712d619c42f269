package world

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// ColdStart is a world with no history but that every pod is recreated, and with webhooks of any shape.
// Only admission, and what an injector is declared to need, can keep a pod from starting.
type ColdStart struct {
	*World

	Webhooks []Webhook
	Guard    Guard
}

// Guard is how sidecarguard stands when it is asked. What is proposed is then installed before the pods go.
type Guard string

// The three ways to ask.
const (
	NotInstalled Guard = "not installed"
	Installed    Guard = "installed"
	Proposed     Guard = "proposed"
)

// Webhook is an injector's or a validator's. An injector's also has the selector of its opt-in.
type Webhook struct {
	Server      *Workload
	FailsClosed bool
	// Resources are matched on CREATE and UPDATE.
	Resources           []string
	Namespaces, Objects []metav1.LabelSelectorRequirement
	Condition           string
}

// NewColdStart starts from the ordinary world of the seed.
func NewColdStart(seed uint64) *ColdStart {
	m := &maker{dice: dice{rand.New(rand.NewPCG(seed, 2))}, World: New(seed, 1)}
	c := &ColdStart{World: m.World, Guard: pick(m.dice, NotInstalled, Installed, Installed, Proposed)}
	m.History, m.Budgets = nil, nil
	for len(m.Validators) < 2 && m.chance(70) {
		name := fmt.Sprint("validator-", len(m.Validators)+1)
		home := pick(m.dice, m.Namespaces...)
		if m.chance(60) {
			home = m.addNamespace(name + "-system")
		}
		m.Validators = append(m.Validators, Validator{Server: m.addService(pick(m.dice, Deployment, Deployment, StatefulSet, DaemonSet), name, home, 50)})
	}
	m.Workloads = slices.DeleteFunc(m.Workloads, func(l *Workload) bool { return l.Late || !l.Kind.Serves() })
	for _, l := range m.Workloads {
		l.Traits, l.BornBare, l.Start, l.Stop = nil, 0, 0, 0
		if l.Kind != DaemonSet {
			l.Replicas = min(l.Replicas, 2)
		}
	}
	for i := range m.Nodes {
		m.Nodes[i].Spare = ample
	}
	for _, n := range m.Namespaces {
		n.Quota, n.Baseline = false, false
	}
	for _, i := range m.Injectors {
		m.declare(i, c.Guard)
		c.Webhooks = append(c.Webhooks, m.webhook(i.Server, 40, "pods"))
	}
	for _, v := range m.Validators {
		for range pick(m.dice, 1, 1, 2) {
			resources := pick(m.dice, "pods", "pods", "pods", "pods", "pods", "pods/*", "pods/binding", "pods/status", "pods endpointslices", "configmaps")
			c.Webhooks = append(c.Webhooks, m.webhook(v.Server, 75, strings.Fields(resources)...))
		}
	}
	return c
}

// declare puts into the requirement all that an injector needs, or else has it need nothing.
func (m *maker) declare(i *Injector, guard Guard) {
	i.Picky, i.Trust = false, Trust{}
	spec := &i.Requirement
	spec.Remediation, spec.Injector = v1alpha1.Remediation{}, v1alpha1.Injector{Service: &v1alpha1.ServiceReference{Namespace: i.Server.Namespace, Name: i.Server.Name}}
	spec.Injector.CheckInterval = &metav1.Duration{Duration: 5 * time.Second}
	switch m.IntN(6) {
	case 0:
		spec.Admission = v1alpha1.Admission{Action: v1alpha1.ActionDeny}
	case 1:
		spec.Admission = v1alpha1.Admission{GiveWayAfter: &metav1.Duration{}}
	}
	if guard == NotInstalled {
		i.Needs = nil
	} else if i.Needs != nil {
		spec.Injector.DependsOn = []v1alpha1.Dependency{dependencyOn(i.Needs)}
	}
}

func (m *maker) webhook(server *Workload, failsClosed int, resources ...string) Webhook {
	w := Webhook{Server: server, FailsClosed: m.chance(failsClosed), Resources: resources}
	term := func(key string, operator metav1.LabelSelectorOperator, values ...string) []metav1.LabelSelectorRequirement {
		return []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: slices.Compact(slices.Sorted(slices.Values(values)))}}
	}
	const in, notIn = metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn
	other, namespace := pick(m.dice, m.Workloads...), pick(m.dice, m.Namespaces...).Name
	switch m.IntN(10) {
	case 0, 1, 2, 3:
		w.Namespaces = term(corev1.LabelMetadataName, notIn, server.Namespace)
	case 4, 5:
		w.Namespaces = term("team", notIn, server.Namespace, namespace)
	case 6:
		w.Namespaces = term("team", in, other.Namespace, namespace)
	case 7:
		w.Objects = term("app", notIn, server.Name, other.Name)
	}
	// Who creates an operator's pods is not known.
	operated := slices.ContainsFunc(m.Workloads, func(l *Workload) bool { return l.Kind == PodSet })
	switch roll := m.IntN(12); {
	case roll == 0:
		w.Condition = fmt.Sprintf("request.namespace != %q", namespace)
	case roll == 1:
		w.Condition = fmt.Sprintf("object.metadata.?labels.app.orValue('') != %q", server.Name)
	case roll == 2 && !operated:
		w.Condition = "request.userInfo.username != 'system:serviceaccount:kube-system:replicaset-controller'"
	}
	return w
}

func (c *ColdStart) String() string {
	lines := []string{c.World.String(), "sidecarguard is " + string(c.Guard)}
	for _, w := range c.Webhooks {
		lines = append(lines, fmt.Sprintf("webhook of %s on %s, fails closed: %t, namespaces %v, objects %v, condition %q",
			w.Server.Name, w.Resources, w.FailsClosed, w.Namespaces, w.Objects, w.Condition))
	}
	return strings.Join(lines, "\n")
}
