package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/explain"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say why a workload is or is not guarded, and what healing would do now",
		Long: `Say whether a workload has its sidecars. Then show, step by step, how each
requirement judges it, and say what healing would do now and why. If you name a
pod, ReplicaSet or Job, the answer is about the workload that it belongs to.

It uses the cluster's requirements, unless --preset or -f names others. Where
sidecarguard is not installed, it uses every preset. With rights in one
namespace only, the answer comes from the workload's report.

Exit status: 1 if the workload violates a requirement, 2 if that cannot be told,
otherwise 0.`,
		Example: `  # Why is this Deployment not healed?
  sidecarguard explain deploy/web -n shop

  # How would Istio's preset judge this pod?
  sidecarguard explain pod/db-0 -n shop --preset istio`,
		Args: func(_ *cobra.Command, args []string) error {
			_, _, err := kindAndName(args)
			return err
		},
		ValidArgsFunction: cobra.FixedCompletions(
			[]string{"cronjob/", "daemonset/", "deployment/", "job/", "pod/", "replicaset/", "replicationcontroller/", "statefulset/"},
			cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace),
	}
	requirements := addRequirementFlags(cmd)
	cluster := kube.AddFlags(cmd, "The workload's namespace, instead of the current one")
	out := addOutputFlag(cmd)
	all := cmd.Flags().Bool("all", false, "Also walk through the requirements that do not apply")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		explanation, err := explainWorkload(cmd, args, cluster, requirements)
		if err != nil {
			return err
		}
		explanation.ShowAll = *all
		if err := out.write(cmd, cluster, explanation); err != nil {
			return err
		}
		return conclude(explanation.Violated(), explanation.Incomplete())
	}
	return cmd
}

// kindAndName takes both of kubectl's forms: deploy/web and deploy web.
func kindAndName(args []string) (kind, name string, err error) {
	words := strings.Split(strings.Join(args, "/"), "/")
	if len(words) != 2 || words[0] == "" || words[1] == "" {
		return "", "", errors.New("name one workload as KIND/NAME, such as deploy/web")
	}
	return words[0], words[1], nil
}

func explainWorkload(cmd *cobra.Command, args []string, cluster *kube.Flags, requirements *requirementFlags) (*explain.Explanation, error) {
	spelling, name, err := kindAndName(args)
	if err != nil {
		return nil, err
	}
	c, err := cluster.Client(cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	namespace, err := cluster.Namespace()
	if err != nil {
		return nil, err
	}
	kind, err := cluster.Kind(spelling, cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	config, err := cluster.Config(cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	request := explain.Request{
		Kind: kind.GroupKind(), Namespace: namespace, Name: name, Scope: cel.Scope{ExcludedNamespaces: requirements.excluded},
	}

	note := "Judged by the requirements that you named, as if they were the cluster's."
	if !requirements.given() {
		switch request.Requirements, err = requirement.ListInstalled(cmd.Context(), c); {
		case apierrors.IsForbidden(err):
			return explain.Reported(cmd.Context(), config, request, err)
		case err != nil:
			return nil, err
		case len(request.Requirements) > 0:
			return explain.Installed(cmd.Context(), config, request)
		}
		note = "The cluster has no SidecarRequirement, so nothing is guarded. Judged by the presets, as if they were applied."
	}
	set, err := requirements.load(cmd, "")
	if err != nil {
		return nil, err
	}
	request.Requirements = set.Requirements()
	return explain.Supposing(cmd.Context(), config, request, note)
}
