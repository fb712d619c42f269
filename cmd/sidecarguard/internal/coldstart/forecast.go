// Package coldstart works out what would happen if every pod were recreated at once. It only reads.
//
// read.go reads a cluster, and scene.go makes of it who waits for whom. simulate.go plays that under one set of
// assumptions, cycles.go finds the cycles and their changes, and predict.go fills in the types of this file.
package coldstart

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Forecast is what `plan --cold-start -o json` prints. Fields may be added, but none changes.
type Forecast struct {
	Answer
	kube.Fleet
	// Answers has each of several clusters' own.
	Answers []Answer `json:"answers,omitempty"`

	Cycles []Cycle `json:"cycles"`
	// Blocked has each wait that never ends.
	Blocked Findings `json:"blocked"`
	Order   []Start  `json:"order"`
	// Timeouts has the fail-open webhooks that together may outlast a request.
	Timeouts Findings `json:"timeouts"`
	// Controller has the fail-closed webhooks that sidecarguard's own pods wait for.
	Controller   Findings `json:"controller"`
	Uninjected   Findings `json:"uninjected"`
	SinglePoints Findings `json:"singlePoints"`
	Unknown      Findings `json:"unknown"`
	// Notes are sentences on what could not be read. Their wording may change.
	Notes []string `json:"notes"`

	// members are printed one after the other.
	members []kube.Member[*Forecast]
}

// Answer says in one line whether every workload would get its pods.
type Answer struct {
	Cluster string `json:"cluster,omitempty"`
	// Wakes is Yes, No or Unknown. Over several clusters it is the worst.
	Wakes   Verdict `json:"wakes"`
	Message string  `json:"message"`
	// BlockedAfterChanges counts the workloads that the changes of the certain cycles leave waiting. It is absent without such a change.
	BlockedAfterChanges *int `json:"blockedAfterChanges,omitempty"`
}

// Verdict is the answer in a word.
type Verdict string

// The verdicts.
const (
	No      Verdict = "No"
	Unknown Verdict = "Unknown"
	Yes     Verdict = "Yes"
)

// Webhook names one.
type Webhook struct {
	Kind          string `json:"kind"`
	Configuration string `json:"configuration"`
	Name          string `json:"name"`
}

// Start is when what answers some webhooks can start.
type Start struct {
	Cluster string `json:"cluster,omitempty"`
	// Step counts from 1. It is absent for what never starts, and where Starts is Unknown.
	Step   int     `json:"step,omitempty"`
	Starts Verdict `json:"starts"`
	// Service is NAMESPACE/NAME. A webhook has that or a URL.
	Service   string            `json:"service,omitempty"`
	URL       string            `json:"url,omitempty"`
	Webhooks  []Webhook         `json:"webhooks"`
	Workloads []model.Reference `json:"workloads"`
	// WaitsFor has Services and URLs.
	WaitsFor []string `json:"waitsFor"`
}

// Cycle is Services that wait for each other, or one that waits for itself.
type Cycle struct {
	Cluster string `json:"cluster,omitempty"`
	// Certain is false where one of its waits rests on something unknown.
	Certain bool   `json:"certain"`
	Waits   []Link `json:"waits"`
	// Message says what the changes do. All of them together are the smallest change that breaks it.
	Message string   `json:"message"`
	Changes []Change `json:"changes"`
}

// Link is one wait of a cycle: a Service needs a workload, whose pods wait for the next Service.
type Link struct {
	Service  string          `json:"service"`
	Workload model.Reference `json:"workload"`
	WaitsFor string          `json:"waitsFor"`
	Message  string          `json:"message"`
}

// Change is a new selector for one webhook.
type Change struct {
	Webhook
	Field    Field                 `json:"field"`
	Selector *metav1.LabelSelector `json:"selector"`
	// Patch is a strategic merge patch of the configuration.
	Patch string `json:"patch"`
}

// Field is one of a webhook's two selectors.
type Field string

// The fields.
const (
	NamespaceSelector Field = "namespaceSelector"
	ObjectSelector    Field = "objectSelector"
)

// Finding is one fact, and all the workloads of which it holds.
type Finding struct {
	Cluster     string            `json:"cluster,omitempty"`
	Reason      Reason            `json:"reason"`
	Message     string            `json:"message"`
	Service     string            `json:"service,omitempty"`
	Requirement string            `json:"requirement,omitempty"`
	Webhooks    []Webhook         `json:"webhooks,omitempty"`
	Workloads   []model.Reference `json:"workloads,omitempty"`
	// Decisive marks something unknown that could by itself keep the cluster from waking.
	Decisive bool `json:"decisive,omitempty"`
}

// Reason is the kind of a finding.
type Reason string

// Reasons in blocked, the only list that makes the answer No.
const (
	FailsClosed Reason = "FailsClosed" // it waits for a Service that never answers
	Refused     Reason = "Refused"     // by a requirement whose injector never answers, or is not called for it
)

// Deadline is the reason in timeouts: webhooks that fail open could hang until the API server refuses the pod.
const Deadline Reason = "Deadline"

// Reasons in controller: a webhook fails closed for sidecarguard's own pods.
const (
	StartsLater Reason = "StartsLater"
	NeverStarts Reason = "NeverStarts"
)

// Reasons in uninjected.
const (
	FailsOpen  Reason = "FailsOpen"  // nothing makes the pod wait for its injector
	NotServed  Reason = "NotServed"  // the injector is not called for it
	LetThrough Reason = "LetThrough" // it starts only once the requirement gives way
)

// Reasons in singlePoints: a webhook's Service has one ready pod, or all on one node.
const (
	OnePod  Reason = "OnePod"
	OneNode Reason = "OneNode"
)

// Reasons in unknown. Each says what is not known.
const (
	ByURL           Reason = "URL"             // what answers a webhook that is called by URL
	UnknownPods     Reason = "UnknownPods"     // whether a Service's pods come back
	NotReady        Reason = "NotReady"        // whether a Service with no ready pod would get one
	MayMatch        Reason = "MayMatch"        // whether a webhook is called
	MayHang         Reason = "MayHang"         // whether a call to a Service without pods fails at once
	SystemPods      Reason = "SystemPods"      // whether a webhook needs system pods that it holds up
	NodesOrLeases   Reason = "NodesOrLeases"   // whether those must be written while their webhook is down
	UnknownInjector Reason = "UnknownInjector" // which webhook is a requirement's injector
	MaySkip         Reason = "MaySkip"         // whether an injector serves a workload that is refused without it
	MayNotGiveWay   Reason = "MayNotGiveWay"   // whether a requirement gives way
	NotRead         Reason = "NotRead"         // which requirements or workloads there are
	Dependencies    Reason = "Dependencies"    // what else a webhook's pods need; it never changes the answer
)

// Findings has no message twice.
type Findings []*Finding

// add returns the finding with that message, which is new if there is none, and adds the workloads to it.
func (all *Findings) add(f Finding, workloads ...*workload) *Finding {
	i := slices.IndexFunc(*all, func(known *Finding) bool { return known.Message == f.Message })
	if i < 0 {
		i, *all = len(*all), append(*all, &f)
	}
	(*all)[i].include(workloads...)
	return (*all)[i]
}

// include takes workloads in order, so a repetition can only be of the last.
func (f *Finding) include(workloads ...*workload) {
	for _, w := range workloads {
		if n := len(f.Workloads); n == 0 || f.Workloads[n-1] != w.Reference {
			f.Workloads = append(f.Workloads, w.Reference)
		}
	}
}

func newForecast() *Forecast {
	f := &Forecast{Cycles: []Cycle{}, Order: []Start{}, Notes: []string{}}
	for _, list := range f.lists() {
		*list = Findings{}
	}
	return f
}

func (f *Forecast) lists() []*Findings {
	return []*Findings{&f.Blocked, &f.Timeouts, &f.Controller, &f.Uninjected, &f.SinglePoints, &f.Unknown}
}

// Violated tells whether some wait never ends.
func (f *Forecast) Violated() bool { return f.Wakes == No }

// Incomplete says why that does not mean that the cluster wakes, if it does not.
func (f *Forecast) Incomplete() error {
	switch {
	case f.IsFleet():
		return f.AnyIncomplete()
	case f.Wakes == Unknown:
		return errors.New("it is not known whether the cluster would wake")
	}
	return nil
}

// Merge makes one forecast of several clusters', worst first.
func Merge(clusters kube.Fleet, members []kube.Member[*Forecast]) *Forecast {
	all := newForecast()
	worstFirst := []Verdict{No, Unknown, Yes}
	slices.SortStableFunc(members, func(a, b kube.Member[*Forecast]) int {
		return cmp.Compare(slices.Index(worstFirst, a.Found.Wakes), slices.Index(worstFirst, b.Found.Wakes))
	})
	all.Fleet, all.members = clusters, members
	names := map[Verdict][]string{}
	for _, m := range members {
		all.include(m.Name, m.Found)
		names[m.Found.Wakes] = append(names[m.Found.Wakes], m.Name)
	}
	for _, c := range clusters.Clusters {
		if c.Error != "" {
			names[Unknown] = append(names[Unknown], c.Name)
		}
	}
	all.Wakes = Yes
	all.Message = fmt.Sprintf("%d of %s would wake.", len(names[Yes]), text.Count(len(clusters.Clusters), "cluster"))
	if len(names[No]) > 0 {
		all.Message += fmt.Sprintf(" Would not: %s.", text.Some(names[No], 10))
	}
	if len(names[Unknown]) > 0 {
		all.Wakes, all.Message = Unknown, all.Message+fmt.Sprintf(" Not known: %s.", text.Some(names[Unknown], 10))
	}
	if len(names[No]) > 0 {
		all.Wakes = No
	}
	return all
}

func (f *Forecast) include(cluster string, one *Forecast) {
	answer := one.Answer
	answer.Cluster = cluster
	f.Answers = append(f.Answers, answer)
	for _, c := range one.Cycles {
		c.Cluster = cluster
		f.Cycles = append(f.Cycles, c)
	}
	for _, s := range one.Order {
		s.Cluster = cluster
		f.Order = append(f.Order, s)
	}
	for i, list := range f.lists() {
		for _, finding := range *one.lists()[i] {
			finding.Cluster = cluster
			*list = append(*list, finding)
		}
	}
	for _, note := range one.Notes {
		f.Notes = append(f.Notes, kube.Label(cluster, note))
	}
}
