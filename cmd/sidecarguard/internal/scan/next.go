package scan

import (
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

const saveCommand = "kubectl get namespaces,serviceaccounts,pods,replicasets,deployments,jobs -A -o yaml > dump.yaml"

// origin is how a result came about, which decides the commands that it suggests.
type origin struct {
	Options
	// namespace is the value of -n.
	namespace string
	// noCRDs tells that sidecarguard is not installed in the cluster that was scanned.
	noCRDs bool
	// applied has the requirements of that cluster.
	applied []*v1alpha1.SidecarRequirement
	// contested tells that dumps hold different Namespaces of one name, and that a verdict turns on that.
	contested bool
	// manifests tells that the files hold workloads which have yet to be applied.
	manifests bool
}

type step struct{ purpose, command string }

func (r *Result) nextSteps(commands terminal.Commands) (steps []step) {
	o := r.origin
	live := len(o.From) == 0
	switch {
	case o.contested:
		return nil // the note says what to do
	case o.manifests:
		return []step{{"Next, to see whether the manifests' pods would be injected", commands.Online(o.planWords()...)}}
	case len(r.UnknownNamespaces) > 0 && !live:
		return []step{{"Next, save the Namespaces too, and scan again", saveCommand}}
	}
	if i := slices.IndexFunc(r.Workloads, func(w *Workload) bool { return slices.ContainsFunc(w.Requirements, explainable) }); i >= 0 && live {
		w := r.Workloads[i]
		steps = append(steps, step{"To see why" + o.piped(), commands.In(w.Cluster).Online(o.explainWords(w)...)})
	}
	if o.Installed {
		return steps
	}
	worst := r.Requirements[0]
	commands = commands.In(worst.Cluster)
	if worst.ViolatingWorkloads+worst.CompliantWorkloads+worst.FailedWorkloads == 0 {
		return append(steps, step{"Next, to see how pods ask for each preset's sidecar", commands.Offline("preset")})
	}
	if o.noCRDs {
		steps = append(steps, step{"To guard anything, the controller must be installed", commands.Offline("manifests", "--help")})
	}
	if slices.Contains(o.Requirements.PresetsInUse(), worst.Name) {
		if slices.ContainsFunc(o.applied, func(r *v1alpha1.SidecarRequirement) bool { return r.Name == worst.Name }) {
			return append(steps, step{"The cluster has the requirement " + worst.Name + ". To see what it does", commands.Online("status", "--all-namespaces")})
		}
		return append(steps, step{"Next, to guard " + worst.Name + ", with warnings first", commands.Create("preset", worst.Name, "--action", "Warn")})
	}
	return append(steps, step{"Next, to guard " + worst.Name + o.piped(), commands.ApplyFiles(o.Requirements.Paths)})
}

// explainable leaves out what only finished pods show, since explain does not look at those.
func explainable(f Finding) bool {
	return rank(f.Verdict) <= rank(cel.Failed) && (f.FinishedPods == 0 || f.FinishedPods < f.ViolatingPods || f.lacksPods())
}

// piped completes the purpose of a command that would wait for standard input.
func (o origin) piped() string {
	if slices.Contains(o.Requirements.Paths, files.Stdin) {
		return ", pipe the same requirements into"
	}
	return ""
}

// planWords make plan read the same files, by the same requirements.
func (o origin) planWords() []string {
	words := slices.Concat([]string{"plan"}, flagFor("--from", o.From), flagFor("--preset", o.Requirements.Presets), flagFor("-f", o.Requirements.Paths))
	if o.namespace != "" {
		words = append(words, "-n", o.namespace)
	}
	if o.Requirements.Recursive {
		words = append(words, "-R")
	}
	return words
}

// explainWords make explain judge a workload as this scan did.
func (o origin) explainWords(w *Workload) []string {
	words := []string{"explain", terminal.Workload(w.Kind, w.Name), "-n", w.Namespace}
	if o.Installed {
		return words
	}
	for _, f := range w.Requirements {
		if f.Verdict == w.Verdict && slices.Contains(o.Requirements.PresetsInUse(), f.Name) {
			words = append(words, "--preset", f.Name)
		}
	}
	words = append(words, flagFor("-f", o.Requirements.Paths)...)
	if o.Requirements.Recursive {
		words = append(words, "-R")
	}
	if o.Requirements.ExcludedGiven {
		words = append(words, "--exclude-namespaces="+strings.Join(o.Requirements.Excluded, ","))
	}
	return words
}

// flagFor repeats a flag for each of its values.
func flagFor(flag string, values []string) (words []string) {
	for _, value := range values {
		words = append(words, flag, value)
	}
	return words
}
