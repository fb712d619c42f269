package compliance

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// spread is how long, in seconds, an injector's replicas may take to agree on a new value, as in its rollout.
const spread = 120

// failuresToTell outlasts a probe that a change of the template has overtaken.
const failuresToTell = 3

// Comparison is how a workload's pods compare with its next pod, under one requirement. It is zero where that ignores outdated pods.
type Comparison struct {
	// Images and Values are what the next pod would get: as probes have shown it, or else as the report last gave it.
	Images model.Images
	Values *model.Values

	// Outdated tells that a pod is. OutdatedContainers and OutdatedValues say in what.
	Outdated           bool
	OutdatedContainers []v1alpha1.OutdatedContainer
	// OutdatedValues also has those that differ only in pods that contradict the probe, or are of an older revision.
	OutdatedValues []v1alpha1.OutdatedValue
	// Restless lists the values that differ, but keep changing and so are not compared.
	Restless []model.ValueName
	// Refused tells that no probe can show what the next pod would get.
	Refused bool
	// Undecided tells that a pod differs, and that no probe has followed it yet.
	Undecided bool
	// Refuted tells that a pod contradicts the probe, and that no late replica of the injector explains it.
	Refuted bool
	// ProbeAt is when another probe would tell more, or zero.
	ProbeAt time.Time

	requirement *model.Requirement
	report      *v1alpha1.SidecarReportStatus
	reported    *model.Values
	// probed is when the latest probe began, if it showed the values.
	probed time.Time
	// differences are those of view. Replicas that look alike share one, and come one after another.
	view        *model.PodView
	differences []model.Difference
}

func newComparison(r *model.Requirement, probe model.ProbeResult, report *v1alpha1.SidecarReportStatus) (c Comparison) {
	c.requirement, c.report = r, report
	has, admitted := probe.Has(r.Name), probe.Outcome == model.Admitted
	if admitted && !has && !probe.Lacks(r.Name) { // the next pod does not ask
		return c
	}
	c.Images, c.reported = model.ReportedImages(report, r.Name), r.Compared.Reported(report, r.Name)
	if has && probe.Confirmed {
		c.Images = probe.Present[r.Name]
	}
	c.Values = cmp.Or(probe.Values[r.Name], c.reported)
	switch reported := model.ReportedResult(report, r.Name); {
	case probe.Outcome == model.Refused, probe.Outcome == model.Forbidden, probe.Outcome == model.Failed && probe.InARow >= failuresToTell,
		has && probe.ByRule && !r.Compared.Empty() && !probe.Values[r.Name].AsOf(probe.Began):
		c.Refused = true
	case !admitted:
		c.Refused = reported.Reason == v1alpha1.ReasonNotCompared && len(reported.OutdatedValues) == 0
	case has && probe.Values[r.Name].AsOf(probe.Began):
		c.probed = probe.Began
	}
	for _, value := range c.Values.Changing() {
		c.probeAfter(value.Wait())
	}
	return c
}

func (c *Comparison) probeAfter(wait time.Duration) {
	if !c.probed.IsZero() {
		c.ProbeAt = model.Sooner(c.ProbeAt, c.probed.Add(max(wait, time.Nanosecond)))
	}
}

// add compares an object that has the named sidecars, and fills in its violation.
func (c *Comparison) add(object admitted, names []string, v *Violation) {
	v.OutdatedContainers = outdatedContainers(object.view.Object, names, c.Images)
	c.OutdatedContainers = appendNew(c.OutdatedContainers, v.OutdatedContainers)
	for _, d := range c.differencesOf(object.view) {
		if value, counts := c.judgeBy(d); counts && c.outdates(value, d, object) {
			v.OutdatedValues = append(v.OutdatedValues, *c.entry(d.Name, value))
		}
	}
	c.Outdated = c.Outdated || !v.Missing()
}

// addOfOldRevision is for a pod whose template may rightly give other values. Only a value that is known to have changed is noted.
func (c *Comparison) addOfOldRevision(object admitted) {
	for _, d := range c.differencesOf(object.view) {
		if _, changed := d.Recalled(d.Name, c.report, c.requirement.Name); changed {
			if value, counts := c.judgeBy(d); counts && object.created <= value.Since {
				c.entry(d.Name, value)
			}
		}
	}
}

// differencesOf includes those from the report's values, until probes agree on others.
func (c *Comparison) differencesOf(view *model.PodView) []model.Difference {
	if view == c.view {
		return c.differences
	}
	c.view, c.differences = view, c.Values.Differences(view)
	for _, d := range c.reported.Differences(view) {
		if probed, known := c.Values.Get(d.Name); known && probed.Hash == d.Own && !probed.Steady() && !probed.Restless() {
			d.Value = probed
			c.differences = append(c.differences, d)
		}
	}
	return c.differences
}

// judgeBy returns the value by which a difference counts, if it does. The report's stands until probes agree on another.
func (c *Comparison) judgeBy(d model.Difference) (model.Value, bool) {
	if d.Steady() {
		value, _ := d.Recalled(d.Name, c.report, c.requirement.Name)
		return value, true
	}
	c.probeAfter(d.Wait())
	if d.Restless() {
		c.Restless = appendNew(c.Restless, []model.ValueName{d.Name})
		return d.Value, false
	}
	reported, wasReported := c.reported.Get(d.Name)
	return reported, wasReported && reported.Hash != d.Own
}

// outdates never lets a probe condemn an object that was admitted after it. Such an object casts doubt on the probe instead.
func (c *Comparison) outdates(value model.Value, d model.Difference, object admitted) bool {
	// It has what earlier probes got, so it may have met a replica of the injector that was late.
	straggler, spreadEnds := d.Own == value.Former && object.created <= value.Since+spread, value.Since+spread
	switch {
	case object.created <= value.Since, straggler && value.Last > spreadEnds && !value.Contradicted():
		return true
	case object.created >= value.Last:
		c.Undecided = true
		c.probeAfter(time.Duration(object.created+1-value.Last) * time.Second)
		return false
	case straggler:
		c.probeAfter(time.Duration(spreadEnds+1-value.Last) * time.Second)
	default:
		c.Refuted = true
	}
	if entry := c.entry(d.Name, value); entry.ContradictedBy == "" || object.name < entry.ContradictedBy {
		entry.ContradictedBy = object.name
	}
	return false
}

// entry finds a value among OutdatedValues, which are sorted, or adds it.
func (c *Comparison) entry(name model.ValueName, value model.Value) *v1alpha1.OutdatedValue {
	i, found := c.find(name)
	if !found {
		c.OutdatedValues = slices.Insert(c.OutdatedValues, i, v1alpha1.OutdatedValue{
			Container: name.Container, Name: name.Name, CurrentHash: value.Hash, FormerHash: value.Former, Since: metav1.NewTime(value.Since.Time()),
		})
	}
	return &c.OutdatedValues[i]
}

func (c *Comparison) find(name model.ValueName) (int, bool) {
	return slices.BinarySearchFunc(c.OutdatedValues, name, func(v v1alpha1.OutdatedValue, name model.ValueName) int { return model.NameOf(v).Compare(name) })
}

// Contradiction says why no pod is replaced for a value. It is empty unless a pod contradicts the probe.
func (c *Comparison) Contradiction(value v1alpha1.OutdatedValue) string {
	i, found := c.find(model.NameOf(value))
	if !found || c.OutdatedValues[i].ContradictedBy == "" {
		return ""
	}
	return string(c.requirement.Spec().Target) + " " + c.OutdatedValues[i].ContradictedBy + " was admitted after a probe, and yet differs from it in " + model.NameOf(value).String() +
		". So no pod is replaced for that value. If the injector was in mid-rollout, wait two minutes or delete that pod. If real pods always get another value than probes, take its name out of remediation.compare."
}

// outdatedContainers lists those of the named containers that run another image than the current one.
func outdatedContainers(object cel.Object, names []string, current model.Images) []v1alpha1.OutdatedContainer {
	const longest = 1024
	var outdated []v1alpha1.OutdatedContainer
	for _, name := range names {
		running, _ := object.Image(name)
		if image, known := current[name]; known && !model.SameImage(running, image) {
			outdated = append(outdated, v1alpha1.OutdatedContainer{
				Name: name, RunningImage: text.Clip(running, longest), CurrentImage: text.Clip(image, longest),
			})
		}
	}
	return outdated
}
