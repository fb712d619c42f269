package dryrun

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestCanaryServesAgain(t *testing.T) {
	const moment = 10 * time.Millisecond
	began := time.Now()
	made := &canary{began: began, seen: began.Add(2 * moment)}
	heal, watch := model.ProbeRequest{Purpose: model.ToHeal}, model.ProbeRequest{Purpose: model.ToWatch}
	otherwise := metav1.ObjectMeta{Annotations: map[string]string{"dapr.io/config": "other"}}
	for name, c := range map[string]struct {
		request model.ProbeRequest
		asked   metav1.ObjectMeta
		changed time.Time
		age     time.Duration
		want    bool
	}{
		"a workload that asks alike":          {request: heal, want: true},
		"healing of one that asks otherwise":  {request: heal, asked: otherwise},
		"watching of one that asks otherwise": {request: watch, asked: otherwise, want: true},
		"probes that must agree":              {request: model.ProbeRequest{Purpose: model.ToCompare, InARow: 2}},
		"once it is old":                      {request: heal, age: canaryReuse},
		"the injector changed before it":      {request: heal, changed: began.Add(-moment), want: true},
		"the injector changed meanwhile":      {request: heal, changed: began.Add(moment)},
		"the injector changed after it":       {request: watch, changed: made.seen.Add(moment), age: 2 * moment},
	} {
		if got := made.serves(c.request, c.asked, c.changed, made.seen.Add(c.age)); got != c.want {
			t.Errorf("%s: serves is %t, want %t", name, got, c.want)
		}
	}
}
