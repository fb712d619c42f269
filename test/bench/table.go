package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// row is one figure. Without a target it is only for information.
type row struct {
	measure, figure, baseline, target string
	met                               bool
}

func (r row) result() string {
	switch {
	case r.target == "":
		return "-"
	case r.met:
		return "met"
	}
	return "MISSED"
}

type table struct{ rows []row }

func (t *table) add(r row) {
	t.rows = append(t.rows, r)
	progress("  %s: %s", r.measure, strings.Join([]string{r.figure, r.baseline, r.result()}, " | "))
}

func (t *table) misses() (n int) {
	for _, r := range t.rows {
		if r.target != "" && !r.met {
			n++
		}
	}
	return n
}

func (t *table) print(out io.Writer) {
	if len(t.rows) == 0 {
		return
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nMEASURE\tFIGURE\tBASELINE\tTARGET\tRESULT")
	for _, r := range t.rows {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", r.measure, r.figure, cmp.Or(r.baseline, "-"), cmp.Or(r.target, "-"), r.result())
	}
	_ = w.Flush()
	fmt.Fprintf(out, "\nTargets missed: %d\n", t.misses())
}

// compared is a row for a time against its baseline's. A limit of 0 sets no target.
func compared(measure string, ours, theirs time.Duration, baseline string, limit float64) row {
	ratio := float64(ours) / float64(theirs)
	r := row{measure: measure, figure: fmt.Sprintf("%.2f× (%s)", ratio, short(ours)), baseline: baseline + " " + short(theirs), met: ratio <= limit}
	if limit > 0 {
		r.target = fmt.Sprintf("at most %g×", limit)
	}
	return r
}

func short(d time.Duration) string {
	switch {
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}

// percentile is by nearest rank, so it is always one of the samples.
func percentile(samples []time.Duration, p float64) time.Duration {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[int(math.Ceil(p*float64(len(sorted))/100))-1]
}
