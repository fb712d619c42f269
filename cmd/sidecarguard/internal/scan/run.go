package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Options are the command's flags.
type Options struct {
	Clusters *kube.Flags
	// From names saved objects, which are scanned instead of a cluster.
	From          []string
	AllNamespaces bool
	// Finished also judges the pods that have finished.
	Finished bool
	// Installed uses the cluster's own requirements, instead of Requirements.
	Installed    bool
	Requirements *requirement.Source

	Stdin io.Reader
	// Stderr shows the progress.
	Stderr io.Writer
}

// command is one run of scan.
type command struct {
	Options
	selection
	// named has the requirements that the user named, or else all presets.
	named    *requirement.Set
	progress *terminal.Progress
}

// Run scans the files, or else each cluster.
func Run(ctx context.Context, options Options) (found *Result, err error) {
	if slices.Contains(options.From, files.Stdin) && slices.Contains(options.Requirements.Paths, files.Stdin) {
		return nil, errors.New("-f and --from cannot both read standard input")
	}
	if options.Installed && options.Requirements.Named() {
		return nil, errors.New("--installed uses the cluster's requirements: leave out --preset and -f")
	}
	given, err := options.Clusters.GivenNamespace()
	if err != nil {
		return nil, err
	}
	c := command{Options: options, selection: selection{finished: options.Finished}, progress: terminal.NewProgress(options.Stderr)}
	if !options.AllNamespaces {
		c.namespace = given
	}
	if c.named, err = options.Requirements.Load(ctx); err != nil {
		return nil, err
	}
	defer c.progress.Clear()
	if len(options.From) > 0 {
		found, err = c.readFiles(ctx)
	} else {
		found, err = c.readClusters(ctx)
	}
	if err != nil {
		return nil, err
	}
	found.origin.Options, found.origin.namespace = options, given
	if !options.Installed {
		// A preset's container names are right, even where no pod has them.
		presets := options.Requirements.PresetsInUse()
		found.Hints = slices.DeleteFunc(found.Hints, func(h hint.Hint) bool {
			return h.Mistake == hint.UnknownContainer && slices.Contains(presets, h.Requirement)
		})
	}
	return found, nil
}

func (c command) readFiles(ctx context.Context) (*Result, error) {
	if c.Clusters.IsFleet() {
		return nil, errors.New("--from reads no cluster: leave out --context and --all-contexts")
	}
	c.progress.Showf("Checking the files")
	from, err := files.OpenDump(ctx, c.From, c.Requirements.Recursive, c.Stdin)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	var installed cluster.Installed
	if c.Installed {
		reader, err := c.Clusters.Connect()
		if err != nil {
			return nil, err
		}
		if installed, err = cluster.ReadInstalled(ctx, reader); err != nil {
			return nil, err
		}
	}
	return c.scan(installed, func(rules []*cel.Rule) (*Result, error) { return scanFiles(ctx, from, c.selection, rules, c.progress) })
}

func (c command) readClusters(ctx context.Context) (*Result, error) {
	if c.Clusters.IsFleet() {
		c.progress.Showf("Scanning the clusters")
		c.progress = terminal.NewProgress(io.Discard) // several cannot share one line
	}
	return kube.ReadClusters(ctx, c.Clusters, c.readCluster, merge)
}

func (c command) readCluster(ctx context.Context, flags *kube.Flags) (*Result, error) {
	reader, err := flags.Connect()
	if err != nil {
		return nil, err
	}
	var installed cluster.Installed
	if c.Installed {
		if installed, err = cluster.ReadInstalled(ctx, reader); err != nil {
			return nil, err
		}
	}
	found, err := c.scan(installed, func(rules []*cel.Rule) (*Result, error) {
		return scanCluster(ctx, reader, c.selection, rules, c.progress)
	})
	if err != nil {
		return nil, err
	}
	if !c.Installed {
		// They only make a note. Read first, they would cost a second time-out where the cluster does not answer.
		installed, _ = cluster.ReadInstalled(ctx, reader)
		found.origin.noCRDs, found.origin.applied = installed.NoCRDs, installed.Requirements
		found.Notes = append(found.Notes, c.notesOnCoverage(ctx, reader, installed)...)
	}
	return found, nil
}

// scan chooses the rules, and has read judge the objects by them.
func (c command) scan(installed cluster.Installed, read func([]*cel.Rule) (*Result, error)) (*Result, error) {
	rules := c.named.Rules()
	if c.Installed {
		rules = model.CompileRequirements(installed.Requirements, installed.Scope(c.Requirements.Excluded), nil).Rules()
		if len(rules) == 0 {
			return nil, cmp.Or(installed.Forbidden, errors.New("the cluster has no SidecarRequirement that can be evaluated; without --installed, scan uses the presets"))
		}
	}
	found, err := read(rules)
	if err != nil {
		return nil, err
	}
	found.ExcludedNamespaces = cluster.ExcludedByRules(rules, func(namespace string) bool { return found.met[namespace] })
	if c.Installed || c.Requirements.Named() {
		// A scan must not pass where a requirement that the user chose was not checked.
		found.gap = cmp.Or(found.gap, found.passedOver)
	}
	if c.Installed {
		found.Notes = append(found.Notes, installed.Notes()...)
		found.gap = cmp.Or(found.gap, installed.Unjudged(rules))
	}
	return found, nil
}

// notesOnCoverage names the cluster's requirements and injectors that the scan did not cover.
// It is silent on what cannot be listed, since scan must work without those rights.
func (c command) notesOnCoverage(ctx context.Context, reader client.Reader, installed cluster.Installed) (notes []string) {
	if unused := installed.OthersThan(c.named.Requirements()); len(unused) > 0 {
		notes = append(notes, fmt.Sprintf("This scan did not use %s of the cluster: %s. --installed uses them.",
			text.Count(len(unused), "SidecarRequirement"), text.Some(unused, 5)))
	}
	if c.Requirements.Named() {
		return notes
	}
	webhooks, _ := cluster.PodWebhooks(ctx, reader, c.named.Rules())
	webhooks = slices.DeleteFunc(webhooks, func(w *cluster.Webhook) bool { return !w.FailsOpen() || len(w.Presets) > 0 })
	if len(webhooks) > 0 {
		notes = append(notes, fmt.Sprintf("No preset is known for %s with failurePolicy Ignore: %s. The command discover finds the pods that lack what a webhook adds.",
			text.Count(len(webhooks), "mutating webhook"), text.Some(cluster.WebhookNames(webhooks), 5)))
	}
	return notes
}
