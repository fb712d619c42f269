package requirement

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

const (
	maxOutages = 10
	// Only this many go on counting who has been healed, which bounds the size of a status.
	countingOutages = 3
)

func isOpen(outages []v1alpha1.Outage) bool {
	return len(outages) > 0 && outages[len(outages)-1].End == nil
}

// nextOutages opens an outage where there is a cause, and closes it where there is none. It may change the list.
func nextOutages(outages []v1alpha1.Outage, cause v1alpha1.Cause, watched bool, now time.Time) []v1alpha1.Outage {
	at, last := metav1.NewTime(now.Truncate(time.Second)), len(outages)-1
	switch open := isOpen(outages); {
	case !open && cause != "":
		return append(outages[max(0, len(outages)+1-maxOutages):], v1alpha1.Outage{Start: at, Cause: cause, BeganUnwatched: !watched})
	case open && cause == "":
		outages[last].End = &at
	case open && outages[last].Cause == v1alpha1.CauseSkipped:
		outages[last].Cause = cause
	}
	return outages
}

// standings is how the workloads stand with one requirement.
type standings struct {
	hits      map[model.Ref]report.Hit
	compliant []model.Ref
}

// countOutages brings the counts and names up to date. wasOpen tells that the last outage was so until just now.
// An outage keeps whom it has counted, in the same write as the counts. So nobody is counted twice, whoever leads.
func countOutages(outages []v1alpha1.Outage, wasOpen bool, standing func() standings) {
	var now *fates
	for i := range outages {
		outage, age := &outages[i], len(outages)-1-i
		takesHits := age == 0 && (wasOpen || outage.End == nil)
		if age >= countingOutages {
			outage.Counted = nil
		}
		if !takesHits && len(outage.Counted) == 0 {
			continue
		}
		if now == nil {
			now = newFates(standing())
		}
		counted := decodeCounted(outage.Counted)
		if takesHits {
			counted.add(outage, now.hits)
		}
		counted.follow(outage, now)
		outage.Counted = counted.encode(outage.End == nil)
	}
}

// workloadID is a hash of a workload's name, long enough that two of 10,000 share one in fewer than one outage of a million.
type workloadID [6]byte

func idOf(namespace, kind, name string) workloadID {
	sum := sha256.Sum256([]byte(namespace + "/" + kind + "/" + name))
	return workloadID(sum[:])
}

func idOfRef(ref model.Ref) workloadID { return idOf(ref.Namespace, ref.Kind, ref.Name) }

// fate is where an affected workload stands now. It shares a stored byte with report.Harm.
type fate uint8

const (
	troubled fate = 0
	healed   fate = 1 << 6
	ended    fate = 1 << 7
)

type fates struct {
	hits map[model.Ref]report.Hit
	// byID lacks the workloads that have ended.
	byID map[workloadID]fate
}

func newFates(s standings) *fates {
	f := &fates{hits: s.hits, byID: map[workloadID]fate{}}
	for _, ref := range s.compliant {
		f.byID[idOfRef(ref)] = healed
	}
	for ref, hit := range s.hits {
		if hit.Troubled {
			f.byID[idOfRef(ref)] = troubled
		} else if hit.Mended {
			f.byID[idOfRef(ref)] = healed
		}
	}
	return f
}

// counted has the workloads that an outage's counts include.
type counted map[workloadID]affected

type affected struct {
	harm report.Harm
	fate fate
}

func decodeCounted(stored []byte) counted {
	const size = len(workloadID{}) + 1
	c := counted{}
	for entry := range slices.Chunk(stored[:len(stored)/size*size], size) {
		f := fate(entry[size-1]) & (healed | ended)
		c[workloadID(entry)] = affected{report.Harm(entry[size-1] &^ byte(f)), f}
	}
	return c
}

// encode leaves out those whose fate is final, once the outage is over.
func (c counted) encode(open bool) (stored []byte) {
	for _, id := range slices.SortedFunc(maps.Keys(c), func(a, b workloadID) int { return bytes.Compare(a[:], b[:]) }) {
		if a := c[id]; open || a.fate == troubled {
			stored = append(append(stored, id[:]...), byte(a.harm)|byte(a.fate))
		}
	}
	return stored
}

// add counts the hits. An outage that an earlier version began has higher counts than it has workloads to show for them.
func (c counted) add(outage *v1alpha1.Outage, hits map[model.Ref]report.Hit) {
	named := len(outage.Workloads)
	for _, ref := range slices.SortedFunc(maps.Keys(hits), model.Ref.Compare) {
		id := idOfRef(ref)
		a, known := c[id]
		if hits[ref].Harm == 0 || !known && len(c) >= report.MaxHits {
			continue
		}
		c[id] = affected{a.harm | hits[ref].Harm, a.fate}
		name := report.ViolationOf(ref, "")
		if !slices.ContainsFunc(outage.Workloads[:named], func(w v1alpha1.AffectedWorkload) bool {
			return w.Name == name.Name && w.Namespace == name.Namespace && w.Kind == name.Kind
		}) {
			outage.Workloads = append(outage.Workloads, v1alpha1.AffectedWorkload{Namespace: name.Namespace, Kind: name.Kind, Name: name.Name})
		}
	}
	outage.Workloads = c.worthNaming(outage.Workloads)
	count := func(harm report.Harm) (n int32) {
		for _, a := range c {
			if a.harm&harm != 0 {
				n++
			}
		}
		return n
	}
	outage.BlockedWorkloads = max(outage.BlockedWorkloads, count(report.Blocked))
	outage.LetThroughWorkloads = max(outage.LetThroughWorkloads, count(report.LetThrough))
	outage.UninjectedWorkloads = max(outage.UninjectedWorkloads, count(report.Uninjected))
	outage.AffectedWorkloads = max(int32(len(c)), outage.BlockedWorkloads, outage.UninjectedWorkloads)
}

// worthNaming keeps the first of those that nothing else would tell of afterwards. Workloads that have long lacked the sidecar must not take their place.
func (c counted) worthNaming(workloads []v1alpha1.AffectedWorkload) []v1alpha1.AffectedWorkload {
	var ranks [4][]v1alpha1.AffectedWorkload
	for _, w := range workloads {
		rank := 3
		switch harm := c[idOf(w.Namespace, w.Kind, w.Name)].harm; {
		case harm&report.LetThrough != 0:
			rank = 0
		case harm&report.Uninjected != 0 && slices.Contains([]string{model.KindPod.Kind, model.KindJob.Kind, model.KindCronJob.Kind}, w.Kind):
			rank = 1
		case harm&report.Blocked != 0:
			rank = 2
		}
		ranks[rank] = append(ranks[rank], w)
	}
	kept := slices.Values(slices.Concat(ranks[:]...)[:min(len(workloads), report.MaxNamed)])
	return slices.SortedFunc(kept, func(a, b v1alpha1.AffectedWorkload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// follow counts those whose fate has changed. One that was healed stays so when it ends.
func (c counted) follow(outage *v1alpha1.Outage, now *fates) {
	counts := map[fate]*int32{troubled: new(int32), healed: &outage.HealedWorkloads, ended: &outage.EndedWorkloads}
	for id, a := range c {
		next, exists := now.byID[id]
		switch {
		case exists:
		case a.fate == healed:
			continue
		default:
			next = ended
		}
		*counts[a.fate]--
		*counts[next]++
		c[id] = affected{a.harm, next}
	}
	for i := range outage.Workloads {
		w := &outage.Workloads[i]
		if a, known := c[idOf(w.Namespace, w.Kind, w.Name)]; known {
			w.Blocked, w.LetThrough, w.Uninjected = a.harm&report.Blocked != 0, a.harm&report.LetThrough != 0, a.harm&report.Uninjected != 0
			w.Healed, w.Ended = a.fate == healed, a.fate == ended
		}
	}
}
