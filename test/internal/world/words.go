package world

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// String tells the world and its history in plain words.
func (w *World) String() string {
	var text strings.Builder
	line := func(parts ...string) { fmt.Fprintf(&text, "  %s\n", list(parts...)) }
	fmt.Fprintf(&text, "The world of seed %d. Each pod requests %dm of CPU, and each sidecar %dm.\n", w.Seed, AppCPU, SidecarCPU)
	for _, n := range w.Nodes {
		line(n.Name+" is in "+n.Zone, when(n.Dedicated, "is dedicated"), when(n.Spare < ample, "has %dm to spare", n.Spare))
	}
	for _, n := range w.Namespaces {
		if limits := list(when(n.Quota, "a quota with %dm to spare", n.QuotaSpare), when(n.Baseline, "Pod Security at baseline")); limits != "" {
			line("Namespace " + n.Name + " has " + limits)
		}
	}
	for _, i := range w.Injectors {
		needs := ""
		if i.Needs != nil {
			needs = "needs " + i.Needs.Name + " in order to start"
		}
		line(fmt.Sprintf("Injector %s serves pods that ask by %s", i.Name, i.OptIn), needs, when(i.Native, "adds a native sidecar"),
			when(i.Privileged, "adds NET_ADMIN"), when(i.Picky, "ignores the controller's dry runs"),
			when(i.Trust.In != "", "sets its trust in %s", i.Trust.In), when(i.Trust.Beside != "", "beside %s", i.Trust.Beside))
		line("  Its requirement is " + settings(i.Requirement))
	}
	for _, v := range w.Validators {
		line("A validator fails closed", when(v.GuardsItself, "for its own namespace too"))
	}
	for _, l := range w.Workloads {
		line(l.details()...)
	}
	for _, b := range w.Budgets {
		line(fmt.Sprintf("A budget over %s ", strings.Join(b.Workloads, " and ")) + when(b.MinAvailable > 0, "keeps %d", b.MinAvailable) + when(b.MaxUnavailable > 0, "lets %d go", b.MaxUnavailable))
	}
	text.WriteString("Its history:\n")
	for _, e := range w.History {
		line(e.String())
	}
	return text.String()
}

func (l *Workload) String() string { return fmt.Sprintf("%s %s/%s", l.Kind, l.Namespace, l.Name) }

func (l *Workload) details() []string {
	parts := []string{
		fmt.Sprintf("%s wants %d", l, l.Replicas), when(len(l.Asks) > 0, "asks for %s", strings.Join(l.Asks, " and ")),
		when(l.BornBare > 0, "began with %d bare", l.BornBare), when(l.Start > 0, "starts in %s", l.Start), when(l.Stop > 0, "stops in %s", l.Stop),
		when(l.Parent != "", "belongs to %s", l.Parent),
	}
	for _, t := range l.Traits {
		parts = append(parts, "has "+string(t))
	}
	return parts
}

func (e Event) String() string {
	subject, detail := e.Node, ""
	switch {
	case e.Workload != nil:
		subject = e.Workload.String()
	case e.Injector != nil:
		subject = "injector " + e.Injector.Name
	case e.Namespace != "":
		subject = "namespace " + e.Namespace
	}
	switch e.Kind {
	case Stop:
		detail = fmt.Sprintf(", and the controller %ds after the first", e.Number) + when(e.Unwatched, ". The controller stops first")
	case Scale:
		detail = fmt.Sprintf(" to %d", e.Number)
	case LosePods:
		detail = fmt.Sprintf(": %d", e.Number)
	case BeginAsking:
		detail = " for " + e.Injector.Name
	case Narrow:
		detail = " to leave out " + e.Namespace
	case EditRequirement:
		detail = " to " + settings(e.Spec)
	case Request:
		detail = ", dated " + string(e.Dating) + when(e.Lasts > 0, ", and then withdrawn")
	default:
	}
	return fmt.Sprintf("at %2.0fs%s: %s%s", e.At.Seconds(), when(e.Lasts > 0, ", for %s", e.Lasts), strings.TrimSpace(subject+" "+string(e.Kind)), detail)
}

// settings leaves out what the injector's line has said.
func settings(spec v1alpha1.SidecarRequirementSpec) string {
	spec.Annotation, spec.Selector, spec.NamespaceSelector, spec.RequiredContainer = nil, nil, nil, v1alpha1.RequiredContainer{}
	text, _ := json.Marshal(spec) // It has nothing that JSON cannot hold.
	return strings.NewReplacer(`"`, "", ",", ", ", ":", ": ").Replace(string(text))
}

func when(holds bool, format string, args ...any) string {
	if !holds {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func list(parts ...string) string {
	var said []string
	for _, part := range parts {
		if part != "" {
			said = append(said, part)
		}
	}
	return strings.Join(said, ", ")
}
