package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f FILE --namespace NS",
		Short: "Print the admission policies and bindings that requirements become",
		Long: `Print the admission policies and bindings that requirements become, as the
controller would apply them but without owner references. This needs no cluster,
and checks the requirements as the API server and the controller would.

Give all of a cluster's requirements at once: each policy spares the namespace
of every requirement's injector, and what that injector depends on. The controller
also spares the pods behind every webhook and aggregated API, and workloads that
it gives way to. Those cannot be known without a cluster.
DenyOnceVerified is printed as it starts, with the action Warn.`,
		Example: `  # Review what a requirement becomes.
  sidecarguard render -f vault.yaml --namespace sidecarguard-system

  # Check a folder of requirements in CI.
  sidecarguard render -f requirements/ --namespace sidecarguard-system > /dev/null`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	requirements := addRequirementFlags(cmd)
	format := addChoice(cmd, "output", "o", "Output format", "yaml", "yaml", formatJSON)
	namespace := cmd.Flags().StringP("namespace", "n", "", "The controller's namespace, which every policy leaves out (required)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !requirements.given() {
			return errors.New("name the requirements with -f or --preset")
		}
		if *namespace == "" {
			return errors.New("name the controller's namespace with --namespace, since every policy must leave it out; it is usually sidecarguard-system")
		}
		if err := kube.CheckNamespace("--namespace", *namespace); err != nil {
			return err
		}
		set, err := requirements.load(cmd, *namespace)
		if err != nil {
			return err
		}
		noteWhatOnlyTheControllerKnows(cmd.ErrOrStderr(), set.Rules())
		return writeObjects(cmd.OutOrStdout(), format.value, admissionObjects(set.Rules()))
	}
	return cmd
}

func noteWhatOnlyTheControllerKnows(w io.Writer, rules []*cel.Rule) {
	if slices.ContainsFunc(rules, func(r *cel.Rule) bool { return r.Binding() != nil }) {
		_, _ = fmt.Fprintln(w, "note: the controller also spares the pods behind every webhook and aggregated API; render cannot know them")
	}
	for _, rule := range rules {
		if rule.Verifying() {
			_, _ = fmt.Fprintf(w, "note: %s is DenyOnceVerified, so its binding says Warn; the controller makes that Deny once every workload gets its sidecar, and only the controller can give way\n", rule.Name())
		}
	}
}

func admissionObjects(rules []*cel.Rule) []runtime.Object {
	exempt := requirement.Exemptions(rules)
	var objects []runtime.Object
	for _, rule := range rules {
		if binding := rule.Binding(); binding != nil {
			objects = append(objects, rule.Policy(exempt), binding)
		}
		if policy, binding := rule.Injection(); policy != nil {
			objects = append(objects, policy, binding)
		}
	}
	return objects
}

func writeObjects(w io.Writer, format string, objects []runtime.Object) error {
	list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: []runtime.RawExtension{}}
	var documents []byte
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents = append(append(documents, "---\n"...), document...)
		list.Items = append(list.Items, runtime.RawExtension{Object: object})
	}
	if format == formatJSON {
		return terminal.WriteJSON(w, list)
	}
	_, err := w.Write(documents)
	return err
}
