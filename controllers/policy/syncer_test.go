package policy

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestBacklogGrowsWithWritesAndDrainsWithTime(t *testing.T) {
	g := NewWithT(t)
	var b backlog
	start := time.Now()
	g.Expect(b.add(start, time.Second)).To(Equal(2 * time.Second))
	g.Expect(b.add(start.Add(time.Second), time.Second)).To(Equal(3 * time.Second))
	g.Expect(b.add(start.Add(time.Minute), 0)).To(BeZero())
	g.Expect(b.add(start.Add(time.Minute), time.Hour)).To(Equal(longestBacklog))
}
