package discover

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
)

// Matching lists the webhooks that may be called for a pod. It takes the pod before admission and, unless
// that is nil, after it, since one webhook may add the label that a later one selects.
func Matching(webhooks []*cluster.Webhook, in *cel.Namespace, sent, admitted *corev1.Pod) []*cluster.Webhook {
	labels := maps.Collect(in.Labels.All())
	matches := func(w *cluster.Webhook, pod *corev1.Pod) bool {
		why, _ := diagnose.Creating(pod, labels).LeftOutBy(w.Webhook)
		return why == ""
	}
	return where(webhooks, func(w *cluster.Webhook) bool { return matches(w, sent) || admitted != nil && matches(w, admitted) })
}

var (
	word = regexp.MustCompile(`[a-z0-9]{3,}`)
	// commonWords are in the names of many injectors, and of what many add.
	commonWords = strings.Fields("admission agent com config container dev init inject injector k8s kubernetes mutating net org pod pods proxy sidecar svc system token volume webhook")
)

// namedLike tells whether the webhook and the mark have a word of their own in common.
func namedLike(w *cluster.Webhook, m Mark) bool {
	own := word.FindAllString(strings.ToLower(w.Configuration+" "+w.Name+" "+w.ServiceName()), -1)
	return slices.ContainsFunc(word.FindAllString(strings.ToLower(m.Name), -1), func(s string) bool {
		return slices.Contains(own, s) && !slices.Contains(commonWords, s)
	})
}
