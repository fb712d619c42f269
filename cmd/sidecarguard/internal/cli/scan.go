package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/fleet"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/scan"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

type scanFlags struct {
	requirements          *requirementFlags
	cluster               *kube.Flags
	from                  []string
	everywhere, installed bool
}

func newScanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "List the workloads that lack their sidecar; only reads, and needs nothing installed",
		Long: `List the workloads whose pods asked for a sidecar and lack it, in a cluster or
in a saved "kubectl get -o yaml". This only lists objects, and needs nothing
installed. It covers all namespaces and uses all presets, unless told otherwise.
For manifests that have yet to be applied, use plan.

Exit status: 1 if a sidecar is missing; otherwise 2 if something could not be
judged; otherwise 0.`,
		Example: `  # The whole cluster, against every preset.
  sidecarguard scan

  # One namespace, against one preset and your own requirements.
  sidecarguard scan -n shop --preset istio -f requirements/

  # Two clusters, in one table.
  sidecarguard scan --context east --context west

  # A cluster that you cannot reach from here.
  kubectl get namespaces,serviceaccounts,pods,replicasets,deployments,jobs -A -o yaml > dump.yaml
  sidecarguard scan --from dump.yaml -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &scanFlags{requirements: addRequirementFlags(cmd), cluster: kube.AddFleetFlags(cmd, "Scan only this namespace")}
	out := addOutputFlag(cmd)
	cmd.Flags().StringArrayVar(&f.from, "from", nil, "Scan this file or folder of saved objects, or - for standard input, instead of a cluster; may be repeated")
	cmd.Flags().BoolVar(&f.installed, "installed", false, "Use the cluster's own SidecarRequirements, instead of the presets")
	cmd.Flags().BoolVarP(&f.everywhere, "all-namespaces", "A", false, "Scan all namespaces, even with -n; without -n, that is the default")
	cobra.CheckErr(cmd.MarkFlagFilename("from", "yaml", "yml", "json"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		warnOfUnreadInput(cmd, f.from, f.requirements.paths)
		found, err := f.scan(cmd)
		if err != nil {
			return err
		}
		if found.Context.Own = f.installed; !f.installed {
			found.Context.Presets, found.Context.Paths = f.requirements.presetsInUse(), f.requirements.paths
			found.Context.Flags = f.explainFlags(cmd, found)
			found.TrustNamesOf(found.Context.Presets)
		}
		found.Context.PlanFlags = f.planFlags()
		if err := out.write(cmd, f.cluster, found); err != nil {
			return err
		}
		return conclude(found.Violated(), found.Incomplete())
	}
	return cmd
}

func (f *scanFlags) scan(cmd *cobra.Command) (*scan.Result, error) {
	if slices.Contains(f.from, files.Stdin) && slices.Contains(f.requirements.paths, files.Stdin) {
		return nil, errors.New("-f and --from cannot both read standard input")
	}
	if f.installed && f.requirements.given() {
		return nil, errors.New("--installed uses the cluster's requirements: leave out --preset and -f")
	}
	namespace, err := f.cluster.GivenNamespace()
	if err != nil {
		return nil, err
	}
	if f.everywhere {
		namespace = ""
	}
	set, err := f.requirements.load(cmd, "")
	if err != nil {
		return nil, err
	}
	progress := terminal.NewProgress(cmd.ErrOrStderr())
	if !cmd.Flags().Changed("from") {
		if f.cluster.IsFleet() {
			progress.Showf("Scanning the clusters")
			defer progress.Clear()
			progress = terminal.NewProgress(io.Discard) // several cannot share one line
		}
		return fleet.Read(cmd.Context(), f.cluster, func(ctx context.Context, cluster *kube.Flags) (*scan.Result, error) {
			c, err := cluster.Client(cmd.ErrOrStderr())
			if err != nil {
				return nil, err
			}
			scanCluster := func(rules []*cel.Rule) (*scan.Result, error) {
				return f.asChosen(scan.Cluster(ctx, c, namespace, rules, progress))
			}
			if f.installed {
				return f.withInstalled(ctx, c, scanCluster)
			}
			found, err := scanCluster(set.Rules())
			if err == nil {
				noteUnused(ctx, c, set, found)
				f.noteUncovered(ctx, c, set, found)
			}
			return found, err
		}, scan.Merge)
	}
	if f.cluster.IsFleet() {
		return nil, errors.New("--from reads no cluster: leave out --context and --all-contexts")
	}
	progress.Showf("Checking the files")
	defer progress.Clear()
	from, err := files.OpenDump(cmd.Context(), f.from, f.requirements.recursive, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	defer from.Close()
	scanFiles := func(rules []*cel.Rule) (*scan.Result, error) {
		return f.asChosen(scan.Files(cmd.Context(), from, namespace, rules, progress))
	}
	if !f.installed {
		return scanFiles(set.Rules())
	}
	c, err := f.cluster.Client(cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	return f.withInstalled(cmd.Context(), c, scanFiles)
}

// asChosen keeps a scan from passing where a requirement that the user chose was not checked.
func (f *scanFlags) asChosen(found *scan.Result, err error) (*scan.Result, error) {
	if err == nil && (f.installed || f.requirements.given()) {
		found.RequireAll()
	}
	return found, err
}

// withInstalled scans by a cluster's own requirements and exclusions.
func (f *scanFlags) withInstalled(ctx context.Context, c client.Reader, by func([]*cel.Rule) (*scan.Result, error)) (*scan.Result, error) {
	installed, err := requirement.ListInstalled(ctx, c)
	if err != nil {
		return nil, err
	}
	rules := model.CompileRequirements(installed, installed.Scope(f.requirements.excluded), nil).Rules()
	if len(rules) == 0 {
		return nil, errors.New("the cluster has no SidecarRequirement that can be evaluated; without --installed, scan uses the presets")
	}
	found, err := by(rules)
	if err == nil {
		found.Notes = append(found.Notes, installed.Notes()...)
		found.Lacks(installed.Unjudged(rules))
	}
	return found, err
}

// noteUnused says nothing where the requirements cannot be listed, since scan must work without that right.
func noteUnused(ctx context.Context, c client.Reader, used *requirement.Set, found *scan.Result) {
	installed, _ := requirement.ListInstalled(ctx, c)
	if unused := installed.Besides(used.Requirements()); len(unused) > 0 {
		found.Notes = append(found.Notes, fmt.Sprintf("This scan did not use %s of the cluster: %s. --installed uses them.",
			terminal.Count(len(unused), "SidecarRequirement"), terminal.Some(unused, 5)))
	}
}

// noteUncovered is for a scan by all presets. It says nothing where the webhooks cannot be listed.
func (f *scanFlags) noteUncovered(ctx context.Context, c client.Reader, presets *requirement.Set, found *scan.Result) {
	if f.requirements.given() {
		return
	}
	webhooks, _ := cluster.PodWebhooks(ctx, c, presets.Rules())
	if note := scan.Uncovered(webhooks); note != "" {
		found.Notes = append(found.Notes, note)
	}
}

// planFlags make plan read the same files, by the same requirements.
func (f *scanFlags) planFlags() (words []string) {
	namespace, _ := f.cluster.GivenNamespace() // the scan has checked it
	for _, flag := range []struct {
		name   string
		values []string
	}{{"--from", f.from}, {"--preset", f.requirements.presets}, {"-f", f.requirements.paths}, {"-n", strings.Fields(namespace)}} {
		for _, value := range flag.values {
			words = append(words, flag.name, value)
		}
	}
	if f.requirements.recursive {
		words = append(words, "-R")
	}
	return words
}

// explainFlags make explain judge the worst workload as this scan did, whatever is installed.
func (f *scanFlags) explainFlags(cmd *cobra.Command, found *scan.Result) []string {
	var words []string
	if len(found.Workloads) > 0 {
		for _, finding := range found.Workloads[0].Requirements {
			if finding.Verdict == found.Workloads[0].Verdict && slices.Contains(f.requirements.presetsInUse(), finding.Name) {
				words = append(words, "--preset", finding.Name)
			}
		}
	}
	for _, path := range f.requirements.paths {
		words = append(words, "-f", path)
	}
	if f.requirements.recursive {
		words = append(words, "-R")
	}
	if cmd.Flags().Changed("exclude-namespaces") {
		words = append(words, "--exclude-namespaces="+strings.Join(f.requirements.excluded, ","))
	}
	return words
}
