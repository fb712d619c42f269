package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/plan"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

type planFlags struct {
	requirements        *requirementFlags
	cluster             *kube.Flags
	action, mode        *choice
	from                []string
	offline, everywhere bool

	notes []string
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Predict each workload's next pod, and what healing would do; changes nothing",
		Long: `Try each workload's next pod in a dry run, and say whether it would be Injected,
Blocked by a requirement, created Uninjected, or Refused by something else. Then
say what healing would do about the pods that lack their sidecar now.

This changes nothing, and needs nothing installed. A dry run needs permission
to create pods. It uses the cluster's requirements, unless --preset or -f names
others. Where the cluster has none, it uses every preset.

Exit status: 1 if a pod would be blocked or go uninjected, or a manifest has a
likely mistake; otherwise 2 if a pod is refused or cannot be tried; otherwise 0.`,
		Example: `  # Who would be blocked, and what would be healed, with Vault's preset?
  sidecarguard plan --preset vault --action Deny --mode Auto

  # In CI: would this chart's pods get their sidecars?
  helm template . | sidecarguard plan --from - -n shop

  # The same without a cluster: which workloads ask, and is an opt-in misplaced?
  helm template . | sidecarguard plan --from - --offline`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &planFlags{
		requirements: addRequirementFlags(cmd),
		cluster:      kube.AddFlags(cmd, "Plan only for this namespace; with --from, the namespace of objects that name none"),
		action: addChoice(cmd, "action", "", "Plan as if the requirements had this admission.action", "",
			v1alpha1.ActionDenyOnceVerified, v1alpha1.ActionDeny, v1alpha1.ActionWarn, v1alpha1.ActionAudit, v1alpha1.ActionDisabled),
		mode: addChoice(cmd, "mode", "", "Plan as if the requirements had this remediation.mode", "",
			v1alpha1.ModeReport, v1alpha1.ModeEvict, v1alpha1.ModeRestart, v1alpha1.ModeAuto),
	}
	out := addOutputFlag(cmd)
	cmd.Flags().StringArrayVar(&f.from, "from", nil, "Plan for the workloads in this file or folder, or - for standard input; may be repeated")
	cmd.Flags().BoolVar(&f.offline, "offline", false, "With --from, use no cluster: list the workloads that ask for a sidecar, and the likely mistakes")
	cmd.Flags().BoolVarP(&f.everywhere, "all-namespaces", "A", false, "Plan for all namespaces, even with -n; without -n, that is the default")
	cobra.CheckErr(cmd.MarkFlagFilename("from", "yaml", "yml", "json"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		warnOfUnreadInput(cmd, f.from, f.requirements.paths)
		found, err := f.plan(cmd)
		if err != nil {
			return err
		}
		if err := out.write(cmd, f.cluster, found); err != nil {
			return err
		}
		return conclude(found.Violated(), found.Incomplete())
	}
	return cmd
}

func (f *planFlags) plan(cmd *cobra.Command) (*plan.Plan, error) {
	switch {
	case slices.Contains(f.from, files.Stdin) && slices.Contains(f.requirements.paths, files.Stdin):
		return nil, errors.New("-f and --from cannot both read standard input")
	case f.offline && len(f.from) == 0:
		return nil, errors.New("--offline reads no cluster: name the manifests with --from")
	}
	progress := terminal.NewProgress(cmd.ErrOrStderr())
	defer progress.Clear()
	request := plan.PreviewRequest{Now: time.Now(), Progress: progress.Showf}
	var config *rest.Config
	var err error
	if !f.offline {
		if config, err = f.cluster.Config(cmd.ErrOrStderr()); err != nil {
			return nil, err
		}
	}
	if err := f.chooseWorkloads(cmd, &request); err != nil {
		return nil, err
	}
	installed, err := f.chooseRequirements(cmd, &request)
	if err != nil {
		return nil, err
	}
	for _, r := range request.Requirements {
		f.suppose(cmd.Context(), r)
	}
	found, err := plan.Predict(cmd.Context(), config, request)
	if err != nil {
		return nil, err
	}
	found.Gap = cmp.Or(found.Gap, installed.Unjudged(found.Rules))
	return plan.New(found, plan.Source{Manifests: request.Manifests != nil, Offline: f.offline}, f.notes), nil
}

func (f *planFlags) chooseWorkloads(cmd *cobra.Command, request *plan.PreviewRequest) error {
	namespace, err := f.cluster.GivenNamespace()
	if err == nil && len(f.from) > 0 && !f.offline {
		namespace, err = f.cluster.Namespace() // as kubectl apply would have it
	}
	if err != nil || len(f.from) == 0 {
		if !f.everywhere {
			request.Namespace = namespace
		}
		return err
	}
	from, err := files.Open(cmd.Context(), f.from, f.requirements.recursive, cmd.InOrStdin())
	if err != nil {
		return err
	}
	defer from.Close()
	var subfolders []string
	for _, skip := range from.Skipped() {
		if skip.Reason == files.Subfolder {
			subfolders = append(subfolders, skip.Path)
		}
	}
	if len(subfolders) > 0 {
		f.notes = append(f.notes, "Not read without -R: "+terminal.Some(subfolders, 3)+".")
	}
	request.Manifests, err = plan.ReadManifests(cmd.Context(), from, cmp.Or(namespace, metav1.NamespaceDefault))
	return err
}

// chooseRequirements returns the cluster's requirements, if those are the ones.
func (f *planFlags) chooseRequirements(cmd *cobra.Command, request *plan.PreviewRequest) (requirement.Installed, error) {
	var installed requirement.Installed
	if !f.offline {
		c, err := f.cluster.Client(cmd.ErrOrStderr())
		if err != nil {
			return nil, err
		}
		switch installed, err = requirement.ListInstalled(cmd.Context(), c); {
		case apierrors.IsForbidden(err) && f.requirements.given():
			f.notes = append(f.notes, "You may not list the cluster's own SidecarRequirements, which may refuse more.")
		case apierrors.IsForbidden(err):
			return nil, fmt.Errorf("%w; name some with --preset or -f", err)
		case err != nil:
			return nil, err
		case len(installed) == 0 && !f.requirements.given():
			f.notes = append(f.notes, "The cluster has no SidecarRequirement. Planned with all presets, as if they were applied.")
		}
	}
	if request.Scope = installed.Scope(f.requirements.excluded); cmd.Flags().Changed("exclude-namespaces") {
		request.Scope.ExcludedNamespaces = f.requirements.excluded
	}
	if len(installed) > 0 && !f.requirements.given() {
		request.Requirements, f.notes = installed, append(f.notes, installed.Notes()...)
		return installed, nil
	}
	set, err := f.requirements.load(cmd, "")
	if err != nil {
		return nil, err
	}
	for _, r := range set.Requirements() {
		request.Requirements = append(request.Requirements, installed.Applying(r))
	}
	if others := installed.Besides(request.Requirements); len(others) > 0 {
		f.notes = append(f.notes, "Planned as if the cluster had only the requirements that you named. It has others: "+terminal.Some(others, 5)+".")
	}
	return nil, nil
}

// suppose applies --action and --mode, each where the requirement can take it.
func (f *planFlags) suppose(ctx context.Context, r *v1alpha1.SidecarRequirement) {
	change := func(flag, value string, set func(*v1alpha1.SidecarRequirementSpec)) {
		if value == "" {
			return
		}
		if err := requirement.Change(ctx, r, set); err != nil {
			f.notes = append(f.notes, fmt.Sprintf("Requirement %s cannot take --%s %s, and keeps its own: %s.", r.Name, flag, value, err))
		}
	}
	change("action", f.action.value, func(spec *v1alpha1.SidecarRequirementSpec) {
		if spec.Admission.Action = v1alpha1.AdmissionAction(f.action.value); spec.Admission.Action == v1alpha1.ActionDeny {
			spec.Admission.GiveWayAfter = nil // the schema would refuse the two together
		}
	})
	change("mode", f.mode.value, func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Remediation.Mode = v1alpha1.RemediationMode(f.mode.value)
	})
}
