package differential_test

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
)

var accountNames = []string{"default", "web", "jobs"}

// accounts gives manifests for accountNames, each with the metadata that fill gives it.
func accounts(namespace string, fill func(*metav1.ObjectMeta)) string {
	var manifests strings.Builder
	for _, name := range accountNames {
		account := corev1.ServiceAccount{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		}
		fill(&account.ObjectMeta)
		manifests.WriteString("---\n" + asYAML(account))
	}
	return manifests.String()
}

// identityPod gives a pod an account, and sometimes what it would have from its own author.
func identityPod(d *dice, pod *corev1.Pod, variable string, volumes ...string) {
	pod.Spec.ServiceAccountName = pick(d, accountNames...)
	if d.oneIn(4) {
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: variable, Value: "mine"}}
	}
	if d.oneIn(4) {
		d.place(pod, container("helper"))
	}
	if d.oneIn(5) {
		pod.Spec.Volumes = []corev1.Volume{{Name: pick(d, volumes...)}}
	}
}

const roleKey, role = "eks.amazonaws.com/role-arn", "arn:aws:iam::000000000000:role/web"

var eks = subject{
	preset: "eks-pod-identity", project: upstream.EKS, adds: []string{"aws-iam-token"},
	namespace: func(d *dice, _ int, namespace *corev1.Namespace) string {
		d.sometimes(4, &namespace.Annotations, roleKey, role)
		return accounts(namespace.Name, func(account *metav1.ObjectMeta) {
			d.sometimes(2, &account.Annotations, roleKey, role, role, role, "web", " ", "")
			d.sometimes(4, &account.Annotations, "eks.amazonaws.com/audience", "example.com", "")
			d.sometimes(4, &account.Annotations, "eks.amazonaws.com/token-expiration", "3600", "1", "soon")
			d.sometimes(6, &account.Labels, roleKey, "web")
		})
	},
	pod: func(d *dice, c *sample) {
		identityPod(d, c.pod, pick(d, "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"), "aws-iam-token", "aws-iam-token-2", "token")
		d.sometimes(6, &c.pod.Annotations, roleKey, role, "")
		d.sometimes(5, &c.pod.Annotations, "eks.amazonaws.com/skip-containers", "app", "app,helper", "other", `"`)
		d.sometimes(8, &c.pod.Labels, "eks.amazonaws.com/skip-pod-identity-webhook", "true", "false", "")
		d.sometimes(8, &c.pod.Labels, "eks.amazonaws.com/pod-identity", "enabled")
	},
}

const useKey = "azure.workload.identity/use"

var azure = subject{
	preset: "azure-workload-identity", project: upstream.Azure, adds: []string{"azure-workload-identity-reserved-*"},
	namespace: func(d *dice, _ int, namespace *corev1.Namespace) string {
		d.sometimes(4, &namespace.Labels, useKey, "true", "false")
		return accounts(namespace.Name, func(account *metav1.ObjectMeta) {
			d.sometimes(2, &account.Annotations, "azure.workload.identity/client-id", "web", "")
			d.sometimes(4, &account.Labels, useKey, "true", "false")
		})
	},
	pod: func(d *dice, c *sample) {
		identityPod(d, c.pod, "AZURE_FEDERATED_TOKEN_FILE", "azure-identity-token-2", "azure-workload-identity", "token")
		if !d.oneIn(5) {
			d.sometimes(1, &c.pod.Labels, useKey, "true", "true", "true", "True", "false", "1", "")
		}
		d.sometimes(6, &c.pod.Annotations, useKey, "true", "false")
		d.sometimes(5, &c.pod.Annotations, "azure.workload.identity/skip-containers", "app", "app;helper", "other")
		d.sometimes(8, &c.pod.Annotations, "azure.workload.identity/service-account-token-expiration", "3600", "1", "soon")
	},
}

// scan stands in for the policy where the preset can have none. It judges the
// pods as they were admitted, and gives each violator the warning that a policy would.
func (t *trial) scan(ctx context.Context, samples []*sample, of func(*sample) *admission) {
	var dump strings.Builder
	dump.WriteString(env.MustKubectl(ctx, "get", "namespaces,serviceaccounts", "-A", "-o", "yaml"))
	for n, c := range samples {
		if admitted := of(c); admitted.refusal == nil {
			pod := admitted.pod.DeepCopy()
			pod.APIVersion, pod.Kind, pod.Name = "v1", "Pod", fmt.Sprint("pod-", n)
			dump.WriteString("---\n" + asYAML(pod))
		}
	}
	scanned := command.Runner{}.Run(ctx, "scan", "--preset", t.preset, "--from", command.File(dump.String()), "--exclude-namespaces=", "-o", "json")
	verdicts := command.ParseScan(scanned.Stdout).Verdicts()
	for n, c := range samples {
		if verdicts[fmt.Sprintf("%s Pod/pod-%d %s", c.pod.Namespace, n, t.preset)] == "violation" {
			of(c).warning = fmt.Sprintf("lacks volume %q", t.adds)
		}
	}
}
