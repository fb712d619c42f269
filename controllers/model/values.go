package model

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

const (
	// Agreement is how many probes in a row must show an image or a value before it counts.
	Agreement = 4
	// MaxValues is how many a list in a report has.
	MaxValues = 20
	// A value may change calmChanges times at once, as where an edit is corrected. After restlessChanges it is given up on.
	calmChanges, restlessChanges = 2, 6
)

// trial is how long a value must last that has changed more often. It outgrows the life of one that holds a clock.
var trial = Backoff{First: 10 * time.Second, Longest: time.Hour}

// Value is what the probes of one workload have shown under one name. Its instants are by the API server's clock, as those of pods are.
type Value struct {
	// Hash is of the latest value, and Former of the one before, if any.
	Hash, Former string
	// Since and Last are when the first and the latest probe in a row got it.
	Since, Last Instant
	inARow      int
	// changes counts those since a value last stayed for long.
	changes int
	// formerAt is when the last probe began that got Former, by our clock.
	formerAt time.Time
}

// afterEveryPod is the Last of a report's value that a newer pod contradicts: a probe after that pod got it too.
const afterEveryPod Instant = math.MaxUint32

// Contradicted tells that the value is from a report, which says that a newer pod differs.
func (v Value) Contradicted() bool { return v.Last == afterEveryPod }

func (v Value) lasted() time.Duration { return time.Duration(v.Last-v.Since) * time.Second }

// Wait is how long after the latest probe another could make the value Steady.
func (v Value) Wait() time.Duration {
	switch {
	case v.changes > calmChanges:
		return max(0, trial.After(v.changes-calmChanges)-v.lasted())
	case v.inARow < Agreement:
		return 0
	}
	// So that every replacement is newer than Since, and a clock in the value shows.
	return max(0, time.Second-v.lasted())
}

// Steady tells that pods may be judged by the value.
func (v Value) Steady() bool { return v.inARow >= Agreement && v.Wait() == 0 }

// Restless tells that the value keeps changing, as one does that names the pod.
func (v Value) Restless() bool { return v.changes >= restlessChanges && !v.Steady() }

// Values is what the probes of one workload have shown of all that one requirement compares. It is immutable, and nil shows nothing.
type Values struct {
	byName map[ValueName]Value
	// absent is for each other name that the probe could have had: one that is compared, in one of containers or, with annotations, on the pod.
	absent      Value
	compared    Compared
	containers  []string
	annotations bool
	began       time.Time
	// newNames counts the probes in a row that had a name which none before had.
	newNames int
}

// Probed hashes a pod or a template as one probe got it, at a time that the API server gave.
func (c Compared) Probed(annotations map[string]string, spec *corev1.PodSpec, at Instant, began time.Time) *Values {
	v := &Values{byName: map[ValueName]Value{}, absent: Value{Hash: absent, Since: at, Last: at, inARow: 1}, compared: c, annotations: true, began: began}
	for name, hash := range c.hash(annotations, spec) {
		v.byName[name] = Value{Hash: hash, Since: at, Last: at, inARow: 1}
	}
	for container := range containersOf(spec) {
		v.containers = append(v.containers, container.Name)
	}
	return v
}

// OfCanary is Probed for a pod that only stands in for the workload's. Just what it gained counts.
func (c Compared) OfCanary(sent, created *corev1.Pod, began time.Time) *Values {
	gain := created.DeepCopy()
	maps.DeleteFunc(gain.Annotations, func(key, _ string) bool { _, had := sent.Annotations[key]; return had })
	gain.Spec.Containers = slices.DeleteFunc(gain.Spec.Containers, func(own corev1.Container) bool { return own.Name == sent.Spec.Containers[0].Name })
	v := c.Probed(gain.Annotations, &gain.Spec, Instant(created.CreationTimestamp.Unix()), began)
	v.annotations = false
	return v
}

// Reported returns the values that a report, which may be nil, says new pods would get. That is all that a new leader knows of them.
func (c Compared) Reported(status *v1alpha1.SidecarReportStatus, requirement string) *Values {
	var v *Values
	for _, entry := range ReportedResult(status, requirement).OutdatedValues {
		if !strings.HasPrefix(entry.CurrentHash, hashVersion) || !c.Has(NameOf(entry)) {
			continue
		}
		if v == nil {
			v = &Values{byName: map[ValueName]Value{}}
		}
		since := Instant(entry.Since.Unix())
		value := Value{Hash: entry.CurrentHash, Former: entry.FormerHash, Since: since, Last: since + 1, inARow: Agreement}
		if entry.ContradictedBy != "" {
			value.Last = afterEveryPod
		}
		v.byName[NameOf(entry)] = value
	}
	return v
}

// Recalled gives a value that probes have yet to see change the history that a report, which may be nil, has of it.
// So a new leader, a new template or a moment without pods makes no pod older than the value.
func (v Value) Recalled(name ValueName, status *v1alpha1.SidecarReportStatus, requirement string) (recalled Value, known bool) {
	if v.Former != "" || status == nil {
		return v, v.Former != ""
	}
	lists := [][]v1alpha1.OutdatedValue{ReportedResult(status, requirement).OutdatedValues}
	for _, attempt := range slices.Backward(status.Healing.Attempts) {
		if attempt.Outcome == v1alpha1.OutcomePending || slices.ContainsFunc(attempt.Values, func(aim v1alpha1.OutdatedValue) bool { return aim.ContradictedBy != "" }) {
			lists = append(lists, attempt.Values)
		} else if len(attempt.Values) > 0 {
			break // the value may have gone and come back since
		}
	}
	for _, stored := range slices.Concat(lists...) {
		if NameOf(stored) != name {
			continue
		}
		if known = stored.CurrentHash == v.Hash; known {
			v.Since, v.Former = min(v.Since, Instant(stored.Since.Unix())), stored.FormerHash
		}
		break
	}
	return v, known
}

// Get returns what is known under a name, if anything is.
func (v *Values) Get(name ValueName) (Value, bool) {
	if v == nil {
		return Value{}, false
	}
	if value, found := v.byName[name]; found {
		return value, true
	}
	return v.absent, v.compared.Has(name) && (name.Container == "" && v.annotations || slices.Contains(v.containers, name.Container))
}

// AsOf tells whether the latest probe that showed the values began then.
func (v *Values) AsOf(began time.Time) bool { return v != nil && v.began.Equal(began) }

// After returns one probe's values with the history of those before it.
func (v *Values) After(earlier *Values) *Values {
	if earlier == nil {
		return v
	}
	next := *v
	next.byName, next.absent = map[ValueName]Value{}, v.absent.after(earlier.absent, earlier.began)
	for _, names := range []map[ValueName]Value{v.byName, earlier.byName} {
		for name := range names {
			value, known := v.Get(name)
			if old, wasKnown := earlier.Get(name); wasKnown {
				if _, named := earlier.byName[name]; !named { // a name may hold what differs, too
					old.changes, next.newNames = earlier.newNames, earlier.newNames+1
				} else if old.hasLasted() {
					old.changes = 0
				}
				value = value.after(old, earlier.began)
			}
			switch {
			case !known:
			case value.Hash == absent && value.hasLasted(): // or names that come and go would pile up
				next.absent.Since = max(next.absent.Since, value.Since)
			default:
				next.byName[name] = value
			}
		}
	}
	return &next
}

func (v Value) hasLasted() bool { return v.lasted() >= trial.Longest }

func (v Value) after(old Value, oldAt time.Time) Value {
	if v.Hash == old.Hash {
		old.Last, old.inARow = max(old.Last, v.Last), old.inARow+1
		return old
	}
	v.Former, v.formerAt, v.changes = old.Hash, oldAt, old.changes+1
	return v
}

// Difference is a name under which an object has another value than the latest probe.
type Difference struct {
	Name ValueName
	// Own is the hash of the object's value.
	Own string
	Value
}

// Differences lists them by name. Only containers that both have are compared.
func (v *Values) Differences(view *PodView) (differences []Difference) {
	if v == nil || view.Hashes == (Hashes{}) {
		return nil
	}
	own := maps.Collect(view.Hashes.all())
	for name := range v.byName {
		if _, has := view.Image(name.Container); own[name] == "" && (has || name.Container == "") {
			own[name] = absent
		}
	}
	for name, hash := range own {
		if value, known := v.Get(name); known && value.Hash != hash {
			differences = append(differences, Difference{name, hash, value})
		}
	}
	slices.SortFunc(differences, func(a, b Difference) int { return a.Name.Compare(b.Name) })
	return differences
}

func (v *Values) named() map[ValueName]Value {
	if v == nil {
		return nil
	}
	return v.byName
}

// Changing lists the values that have changed, and are not yet steady.
func (v *Values) Changing() (values []Value) {
	for _, value := range v.named() {
		if value.changes > 0 && !value.Steady() {
			values = append(values, value)
		}
	}
	return values
}

// Rotated is, for a new value that has become steady since the earlier probe, when a probe last got the one before. It is zero if there is none.
func (v *Values) Rotated(earlier *Values) (formerAt time.Time) {
	for name, value := range v.named() {
		if old, _ := earlier.Get(name); value.Steady() && !old.Steady() {
			formerAt = Later(formerAt, value.formerAt)
		}
	}
	return formerAt
}

// Calm has the hashes of the values that are not known to keep changing.
func (v *Values) Calm() map[ValueName]string {
	hashes := map[ValueName]string{}
	for name, value := range v.named() {
		if value.changes <= calmChanges || value.Steady() {
			hashes[name] = value.Hash
		}
	}
	return hashes
}

// Disagree tells whether another probe has got something else for a value that is not known to keep changing.
func (v *Values) Disagree(other *Values) bool {
	for name, hash := range v.Calm() {
		if value, known := other.Get(name); known && value.Hash != hash {
			return true
		}
	}
	for name := range other.named() {
		if _, named := v.named()[name]; !named {
			if _, known := v.Get(name); known {
				return true
			}
		}
	}
	return false
}
