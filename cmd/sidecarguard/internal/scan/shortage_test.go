package scan

import (
	"testing"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestOnlyAnOwnerThatHasNotMovedIsStuck(t *testing.T) {
	first := look{owner: &model.Owner{Ref: model.Ref{GroupKind: model.KindJob}, Template: &model.PodView{}, Replicas: 3, Observed: true}, census: census{live: 1, newest: 100}}
	for name, c := range map[string]struct {
		change func(*look)
		want   bool
	}{
		"nothing changed":            {func(*look) {}, true},
		"it wants still more":        {func(l *look) { l.owner.Replicas++ }, true},
		"it is creating pods":        {func(l *look) { l.newest++ }, false},
		"it has its pods":            {func(l *look) { l.pods = []*model.Pod{{}, {}, {}} }, false},
		"some of its work is done":   {func(l *look) { l.owner.Replicas-- }, false},
		"it was edited":              {func(l *look) { l.owner.Generation++ }, false},
		"its controller is not done": {func(l *look) { l.owner.Observed = false }, false},
		"it was created again":       {func(l *look) { l.owner.UID = "other" }, false},
		"it is gone":                 {func(l *look) { l.owner = nil }, false},
	} {
		second := look{owner: new(*first.owner), census: first.census, pods: []*model.Pod{{}}}
		c.change(&second)
		if _, got := stuck(first, second); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
