package invariants

import (
	"bytes"
	"regexp"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

// coincidence is how close two causes may be for neither to have known of the other.
const coincidence = 3 * time.Second

// disturbance is a change that the test made to the pods of a workload, or of all.
type disturbance struct {
	time     time.Time
	workload string
}

var restartStamp = regexp.MustCompile(`"kubectl\.kubernetes\.io/restartedAt":(null|"[^"]*")`)

func isEviction(r cluster.Request) bool { return r.Resource == "pods/eviction" }

func isRestart(r cluster.Request) bool { return r.Verb == "patch" && restartStamp.Match(r.Body) }

// takesBack tells a restart that restores no stamp, or the one before the last.
func (p past) takesBack(r cluster.Request) bool {
	if !isRestart(r) {
		return false
	}
	stamp := restartStamp.Find(r.Body)
	return bytes.HasSuffix(stamp, []byte("null")) || slices.ContainsFunc(p.requests, func(earlier cluster.Request) bool {
		return earlier.Time.Before(r.Time) && earlier.Verb == r.Verb && earlier.Name == r.Name && earlier.Code < 300 && bytes.Contains(earlier.Body, stamp)
	})
}

// disturbed tells whether the test changed a workload between two times.
func (p past) disturbed(workload string, from, to time.Time) bool {
	return slices.ContainsFunc(p.disturbances, func(d disturbance) bool {
		return (d.workload == "" || d.workload == workload) && !d.time.Before(from) && !d.time.After(to)
	})
}

// byHealing blames the controller for a removal, unless the test disturbed the workload and the controller has not
// restarted it since. Who removed the pod does not tell, since a restart does so through Kubernetes' own controllers.
func (p past) byHealing(removal change) bool {
	until := removal.time.Add(time.Second)
	return !removal.preempted && !p.disturbed(removal.app.name, time.Time{}, until) || slices.ContainsFunc(p.requests, func(r cluster.Request) bool {
		switch {
		case r.Code >= 300 || r.DryRun:
			return false
		case isEviction(r):
			return pinnedUID(r) == removal.uid
		}
		return !removal.preempted && App(r.Name) == removal.app.name && isRestart(r) && r.Time.Before(until) && !p.disturbed(removal.app.name, r.Time.Add(-coincidence), until)
	})
}
