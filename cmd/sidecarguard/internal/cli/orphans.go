package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/consul"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

func newOrphansCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orphans",
		Short: "List the entries in a service registry whose pod is gone",
		Args:  cobra.NoArgs,
		// Printing help would exit with 0, which a script takes for a clean catalog.
		RunE: func(*cobra.Command, []string) error { return errors.New("name the registry: orphans consul") },
	}
	cmd.AddCommand(newConsulCommand())
	return cmd
}

func newConsulCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consul --address URL",
		Short: "List, and on request remove, the Consul catalog entries whose pod is gone",
		Long: `List the entries that consul-k8s registered for pods which this cluster no
longer has. Such an entry stays passing, so callers are still sent to it.

Another cluster's live entries look the same. So --remove takes only the entries
whose Consul node is proven to be this cluster's: by --node-meta, by
--consul-node, or by a Kubernetes node of the same name and address.

The token and TLS settings come from Consul's own environment variables, such as
CONSUL_HTTP_TOKEN and CONSUL_CACERT.

Exit status: 2 if a read or a removal failed; otherwise 1 if an orphan is left;
otherwise 2 if part of the catalog could not be seen; otherwise 0.`,
		Example: `  # List them. This only reads.
  sidecarguard orphans consul --address https://consul.example.com:8501

  # Remove those of a node that is gone.
  sidecarguard orphans consul --consul-node worker-7-virtual --remove`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options consul.Options
	flags := kube.AddFlags(cmd, "Only this namespace")
	out := addOutputFlag(cmd)
	address := cmd.Flags().String("address", "", "Consul's HTTP address, instead of CONSUL_HTTP_ADDR")
	pairs := cmd.Flags().StringArray("node-meta", nil, "KEY=VALUE that only this cluster's Consul nodes have; all must match; may be repeated")
	cmd.Flags().StringSliceVar(&options.Nodes, "consul-node", nil, "Consul node that you know to be this cluster's; may be repeated")
	cmd.Flags().BoolVar(&options.Remove, "remove", false, "Remove the orphans proven to be this cluster's")

	cmd.RunE = run(flags, out, func(cmd *cobra.Command, _ []string) (_ *consul.Result, err error) {
		if options.NodeMeta, err = consul.ParseNodeMeta(*pairs); err != nil {
			return nil, err
		}
		if options.Namespace, err = flags.GivenNamespace(); err != nil {
			return nil, err
		}
		catalog, err := consul.NewClient(*address, os.Getenv)
		if err != nil {
			return nil, err
		}
		c, err := flags.Connect()
		if err != nil {
			return nil, err
		}
		return consul.Orphans(cmd.Context(), catalog, c, options)
	})
	return cmd
}
