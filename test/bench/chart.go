package main

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
)

// curve is peak memory against pods, at the worse of the two ways to list them.
type curve struct {
	name         string
	ours, dashed bool
	mib          map[int]float64
}

func (c *curve) raise(pods int, mib float64) {
	if c.mib == nil {
		c.mib = map[int]float64{}
	}
	c.mib[pods] = max(c.mib[pods], mib)
}

// drawChart gives an SVG with logarithmic axes, since the curves lie more than tenfold apart.
func drawChart(curves []*curve) []byte {
	const left, right, top, bottom = 70.0, 600.0, 40.0, 320.0
	measured, most := map[int]float64{}, 100.0
	for _, c := range curves {
		for pods, mib := range c.mib {
			measured[pods], most = mib, max(most, mib)
		}
	}
	sizes := slices.Sorted(maps.Keys(measured))
	ceiling := math.Pow(10, math.Ceil(math.Log10(most)))
	x := func(pods int) float64 {
		return left + (right-left)*math.Log(float64(pods)/float64(sizes[0]))/max(1, math.Log(float64(slices.Max(sizes))/float64(sizes[0])))
	}
	y := func(mib float64) float64 { return bottom - (bottom-top)*math.Log(mib/10)/math.Log(ceiling/10) }

	var svg bytes.Buffer
	write := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	write(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 370" width="660" font-family="sans-serif" font-size="12" fill="#333">`)
	write(`<title>Peak memory against pods</title><rect width="660" height="370" fill="#fff"/>`)
	write(`<text x="%g" y="22" font-size="14">Peak resident memory in MiB, cold start included</text>`, left)
	write(`<text x="%g" y="360" text-anchor="middle">Pods (both axes are logarithmic)</text>`, (left+right)/2)
	for mib := 10.0; mib <= ceiling; mib *= 10 {
		write(`<path d="M%g %.0fH%g" stroke="#ddd"/><text x="%g" y="%.0f" text-anchor="end">%g</text>`, left, y(mib), right, left-10, y(mib)+4, mib)
	}
	for _, pods := range sizes {
		write(`<text x="%.0f" y="%g" text-anchor="middle">%d</text>`, x(pods), bottom+20, pods)
	}
	for i, c := range curves {
		color, dashes, labelOffset := "#b35806", "none", 16.0
		if c.ours {
			color = "#2166ac"
		}
		if c.dashed {
			dashes, labelOffset = "5 4", -7
		}
		stroke, points := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"`, color, dashes), ""
		for _, pods := range slices.Sorted(maps.Keys(c.mib)) {
			px, py := x(pods), y(c.mib[pods])
			points += fmt.Sprintf(" %.0f,%.0f", px, py)
			write(`<g fill="%s"><circle cx="%.0f" cy="%.0f" r="3"/><text x="%.0f" y="%.0f">%.0f</text></g>`, color, px, py, px+4, py+labelOffset, c.mib[pods])
		}
		write(`<polyline points="%s" %s/>`, points, stroke)
		legend := top + 16 + 17*float64(i)
		write(`<path d="M%g %gh24" %s/><text x="%g" y="%g">%s</text>`, left+10, legend, stroke, left+40, legend+4, c.name)
	}
	write(`</svg>`)
	return svg.Bytes()
}
