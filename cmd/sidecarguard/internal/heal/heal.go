// Package heal is the command heal, which sets sidecarguard.io/heal-requested-at and follows the reports.
package heal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const fieldManager = client.FieldOwner("sidecarguard-heal")

// Options say how long to wait, and where progress is shown.
type Options struct {
	// Timeout is zero for none.
	Timeout  time.Duration
	Commands terminal.Commands
	// Out gets a line for each step, and Progress the time that has passed.
	Out      *terminal.Printer
	Progress *terminal.Progress
}

// healer is one run of the command.
type healer struct {
	Options
	flags     *kube.Flags
	client    client.Client
	mirror    *kube.Mirror
	installed cluster.Installed
	// only is the workload that was named. For a whole namespace, it has only that.
	only model.Ref
	// blind tells that the reports cannot be followed just now.
	blind bool
	Result
}

// Run requests the healing of the workload that the arguments name, or of the namespace of -n, and follows it.
func Run(ctx context.Context, flags *kube.Flags, args []string, options Options) (*Result, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c, err := flags.Connect()
	if err != nil {
		return nil, err
	}
	h := &healer{Options: options, flags: flags, client: c, mirror: kube.NewMirror(c, func(client.Object) {})}
	if err := h.resolve(ctx, args); err != nil {
		return nil, err
	}
	if h.installed, err = cluster.RequireInstalled(ctx, c); err != nil {
		return nil, err
	}
	switch controller, err := h.installed.ReadController(ctx, c); {
	case err != nil:
		return nil, err
	case controller.State == cluster.Dead:
		return nil, fmt.Errorf("nothing was changed. %s", controller.Message)
	}
	if err := h.choose(ctx); err != nil {
		return nil, err
	}
	if err := h.request(ctx); err != nil {
		return nil, err
	}
	h.follow(ctx)
	return &h.Result, nil
}

func (h *healer) wholeNamespace() bool { return h.only.Name == "" }

// resolve finds the workload or the namespace.
func (h *healer) resolve(ctx context.Context, args []string) error {
	named, err := cluster.Named(h.flags, args)
	if err != nil {
		return err
	}
	object, err := cluster.GetMetadata(ctx, h.client, named)
	if named.Kind == cluster.KindNamespace && (err == nil || apierrors.IsForbidden(err)) {
		h.only.Namespace = named.Name
		return nil
	}
	if err != nil {
		return err
	}
	if err := cluster.CheckTarget(object); err != nil {
		return err
	}
	h.only, err = cluster.WorkloadOf(ctx, h.client, named)
	return err
}

// reports gives all of the namespace, since a workload may wait for another.
func (h *healer) reports(ctx context.Context) (map[model.Ref]*v1alpha1.SidecarReportStatus, error) {
	all := map[model.Ref]*v1alpha1.SidecarReportStatus{}
	err := apiclient.Each(ctx, h.mirror, &v1alpha1.SidecarReportList{}, func(r *v1alpha1.SidecarReport) {
		all[model.ReportedWorkload(r)] = &r.Status
	}, client.InNamespace(h.only.Namespace))
	if err != nil {
		return nil, fmt.Errorf("reading the SidecarReports: %w", err)
	}
	return all, nil
}

// choose finds the workloads to follow, which are those that are not fine.
func (h *healer) choose(ctx context.Context) error {
	reports, err := h.reports(ctx)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	for ref, report := range reports {
		switch {
		case !h.wholeNamespace() && ref != h.only:
		case judge(report, time.Time{}).outcome == healed:
			h.compliant++
		default:
			h.workloads = append(h.workloads, &workload{
				Ref: ref, kind: schema.FromAPIVersionAndKind(report.Workload.APIVersion, ref.Kind), needsRequest: needsRequest(report),
			})
		}
	}
	slices.SortFunc(h.workloads, func(a, b *workload) int { return a.Compare(b.Ref) })
	h.subject = "every workload in namespace " + h.only.Namespace + " that has a report"
	if !h.wholeNamespace() {
		h.subject = terminal.Workload(h.only.Kind, h.only.Name) + " in namespace " + h.only.Namespace
	}
	switch {
	case h.compliant+len(h.workloads) > 0:
		return nil
	case h.wholeNamespace():
		return fmt.Errorf("nothing was changed: namespace %s has no report, so either nothing there asks for a sidecar or the controller has not seen it", h.only.Namespace)
	}
	return fmt.Errorf("nothing was changed: %s has no report, so either it asks for no sidecar or the controller has not seen it", h.subject)
}

// request annotates the namespace or, where that is not wanted or not allowed, each workload.
func (h *healer) request(ctx context.Context) error {
	needy := slices.DeleteFunc(slices.Clone(h.workloads), func(w *workload) bool { return !w.needsRequest })
	if len(needy) == 0 {
		return nil
	}
	now, err := h.flags.ServerTime(ctx)
	if err != nil {
		return err
	}
	// Pods are dated in whole seconds, and those of this second count too.
	at := now.Add(time.Second)
	var annotated []string
	if h.wholeNamespace() {
		switch err := h.annotate(ctx, cluster.NamespaceNamed(h.only.Namespace), at); {
		case err == nil:
			for _, w := range needy {
				w.requestedAt = at
			}
			h.announce(at, []string{"namespace/" + h.only.Namespace})
			return nil
		case !apiclient.Refused(err):
			return err
		}
		h.say(terminal.Plain, "You may not annotate namespace %s, so the request goes on each workload that needs it.", h.only.Namespace)
	}
	for _, w := range needy {
		switch err := h.annotate(ctx, kube.Workload{Kind: w.kind, ObjectKey: client.ObjectKey{Namespace: w.Namespace, Name: w.Name}}, at); {
		case err == nil:
			w.requestedAt, annotated = at, append(annotated, w.forKubectl())
		case h.wholeNamespace():
			w.refusal = err
		default:
			return err
		}
	}
	if len(annotated) > 0 {
		h.announce(at, annotated, "-n", h.only.Namespace)
	}
	return nil
}

func (h *healer) annotate(ctx context.Context, named kube.Workload, at time.Time) error {
	object, err := cluster.GetMetadata(ctx, h.client, named)
	if err == nil {
		err = cluster.Annotate(ctx, h.client, object, fieldManager, v1alpha1.AnnotationHealRequestedAt, at.Format(time.RFC3339))
	}
	switch {
	case errors.Is(err, cluster.ErrWouldRoll):
		return fmt.Errorf("nothing was requested, since %w past any budget or pause; someone who may annotate the namespace can run: heal -n %s", err, named.Namespace)
	case err != nil:
		return fmt.Errorf("requesting the healing: %w", err)
	}
	return nil
}

// announce names the objects that carry the request. The flags lead kubectl to them.
func (h *healer) announce(at time.Time, objects []string, flags ...string) {
	h.requestEnds = at.Add(v1alpha1.HealRequestLasts)
	h.say(terminal.Plain, "Requested the healing of %s, for pods created before %s.", strings.Join(objects, ", "), at.Format(time.RFC3339))
	h.say(terminal.Plain, "The request stays in force for a day. To withdraw it: %s",
		h.Commands.Kubectl(slices.Concat([]string{"annotate"}, objects, []string{v1alpha1.AnnotationHealRequestedAt + "-"}, flags)...))
}

// say writes a line at once. Healing does not depend on whether it is read.
func (h *healer) say(tone terminal.Tone, format string, args ...any) {
	h.Progress.Clear()
	h.Out.Linef(tone, format, args...)
	_ = h.Out.Flush()
}
