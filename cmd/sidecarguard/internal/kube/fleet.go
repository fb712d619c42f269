package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const clustersAtOnce = 16

// Findings is what a command found in one cluster.
type Findings interface {
	// Violated tells whether the command should exit with 1.
	Violated() bool
	// Incomplete says why it should otherwise exit with 2, if it should.
	Incomplete() error
}

// Member is a cluster that answered, under the name of its context.
type Member[T any] struct {
	Name  string
	Found T
}

// Fleet is the part of a command's result that names its clusters. It is empty for a single cluster.
// A result embeds it, and gives its rows a Cluster field.
type Fleet struct {
	Clusters []Cluster `json:"clusters,omitempty"`
}

// Cluster is how one cluster stands.
type Cluster struct {
	Name     string `json:"name"`
	Violated bool   `json:"violated"`
	// Error is why it could not be read, and Incomplete why not all of it could be judged.
	Error      string `json:"error,omitempty"`
	Incomplete string `json:"incomplete,omitempty"`
}

// ReadClusters gives what read finds in the one cluster that the flags name or, for several, what merge
// makes of those that answered. A cluster's failure is then part of the Fleet, and no error.
func ReadClusters[T Findings](ctx context.Context, flags *Flags, read func(context.Context, *Flags) (T, error), merge func(Fleet, []Member[T]) T) (T, error) {
	if !flags.IsFleet() {
		return read(ctx, flags)
	}
	var none T
	contexts, err := flags.members()
	if err != nil {
		return none, err
	}
	found, errs := make([]T, len(contexts)), make([]error, len(contexts))
	var group errgroup.Group
	group.SetLimit(clustersAtOnce)
	for i, cluster := range contexts {
		group.Go(func() error {
			errs[i] = cluster.reach(ctx)
			if errs[i] == nil {
				found[i], errs[i] = read(ctx, cluster)
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return none, err
	}
	var fleet Fleet
	var members []Member[T]
	for i, cluster := range contexts {
		c := Cluster{Name: cluster.Context(), Error: oneLine(errs[i])}
		if errs[i] == nil {
			c.Violated, c.Incomplete = found[i].Violated(), oneLine(found[i].Incomplete())
			members = append(members, Member[T]{c.Name, found[i]})
		}
		fleet.Clusters = append(fleet.Clusters, c)
	}
	return merge(fleet, members), nil
}

func oneLine(err error) string {
	if err == nil {
		return ""
	}
	return strings.Join(strings.Fields(err.Error()), " ")
}

// IsFleet tells whether several clusters were asked for.
func (f Fleet) IsFleet() bool { return len(f.Clusters) > 0 }

// AnyViolated tells whether anything violates in any of the clusters.
func (f Fleet) AnyViolated() bool {
	return slices.ContainsFunc(f.Clusters, func(c Cluster) bool { return c.Violated })
}

// AnyIncomplete names the clusters that could not be read, or not judged in full.
func (f Fleet) AnyIncomplete() error {
	var causes []string
	for _, c := range f.Clusters {
		if why := c.trouble(); why != "" {
			causes = append(causes, why)
		}
	}
	if len(causes) == 0 {
		return nil
	}
	return errors.New(strings.Join(causes, "; "))
}

func (c Cluster) trouble() string {
	switch {
	case c.Error != "":
		return fmt.Sprintf("cluster %s could not be read: %s", c.Name, c.Error)
	case c.Incomplete != "":
		return fmt.Sprintf("cluster %s could not be judged in full: %s", c.Name, c.Incomplete)
	}
	return ""
}

// Table writes rows whose first cell is their cluster. For a single cluster, it leaves that column out.
func (f Fleet) Table(p *terminal.Printer, heading []string, rows [][]terminal.Cell) {
	if f.IsFleet() {
		p.Table(append([]string{"CLUSTER"}, heading...), rows)
		return
	}
	var rest [][]terminal.Cell
	for _, row := range rows {
		rest = append(rest, row[1:])
	}
	p.Table(heading, rest)
}

// PrintClusters names the clusters that were read, which may have no row, and says what is missing.
func (f Fleet) PrintClusters(p *terminal.Printer) {
	var read []string
	for _, c := range f.Clusters {
		if c.Error == "" {
			read = append(read, c.Name)
		}
	}
	if len(read) > 0 {
		p.Linef(terminal.Plain, "Read %d of %s: %s.", len(read), text.Count(len(f.Clusters), "cluster"), strings.Join(read, ", "))
	}
	for _, c := range f.Clusters {
		if why := c.trouble(); why != "" {
			p.Linef(terminal.Bad, "The %s", why)
		}
	}
}

// Label puts a cluster's name, if there is one, in front of a message about it.
func Label(cluster, message string) string {
	if cluster == "" {
		return message
	}
	return cluster + ": " + message
}
