package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
)

type scenario struct {
	name, measures string
	run            func(*bench, context.Context) error
	// method and baseline are printed by -help, and describe the default flags.
	method, baseline string
}

var scenarios = []scenario{
	{
		name: "admission", measures: "API server CPU and latency per pod create", run: (*bench).admission,
		method: `Each variant has a control plane of its own, which must refuse a violator before it counts. They
take turns at creating 25 compliant pods, one at a time. CPU is the API server's, from /proc, less
what it uses at rest. The install's self-restraint policy is included.`,
		baseline: `No policy; a policy of one validation; a Go webhook with the same rule, on loopback. For the nine
presets also seven policies that test nothing: three with a constant match condition, and four with
a constant validation.`,
	},
	{
		name: "exceptions", measures: "the same with 100 exceptions on one requirement", run: (*bench).exceptions,
		method:   `As admission, for one requirement with 100 exceptions for the pod's own namespace.`,
		baseline: `The same requirement with none.`,
	},
	{
		name: "versus", measures: "the same under the default action, against the build in -before", run: (*bench).versus,
		method: `As admission, under the default action, for one requirement and for the nine presets, in a cluster
with ten webhooks.`,
		baseline: `The policies of the program in -before.`,
	},
	{
		name: "memory", measures: "peak memory and cold start", run: (*bench).memory,
		method: `The controller starts with nine of the presets and one more requirement. The time runs from launch
until that requirement's status has the right counts, and is the median of three starts. The peak is
the highest VmHWM of all starts, including the first, which writes the reports. Without streaming
means KUBE_FEATURE_WatchListClient=false, as on clusters that have no streaming lists.`,
		baseline: `A controller-runtime cache of pods alone, with default settings, as a process of its own; the first
release. That cache only lists pods. A cold start also lists their owners, compiles ten requirements
and judges every pod.`,
	},
	{
		name: "cni", measures: "the same where each pod has annotations of its own", run: (*bench).memoryWithCNI,
		method:   `As memory, with Calico's three annotations on each pod.`,
		baseline: `As for memory.`,
	},
	{
		name: "reaction", measures: "time from a violator to its report, and to its eviction", run: (*bench).reaction,
		method: `The injector skips one pod in each of 200 workloads, five a second. Meanwhile four times as many
other pods are replaced or lose their readiness. The time runs from the injector's answer until a
watch shows the report, or, under Auto, until the eviction reaches the API server. An eviction waits
for about eight requests in a row. Three are dry runs, since a real pod has just shown that the
injector can miss.`,
		baseline: `The first release, in a cluster of its own.`,
	},
	{
		name: "healing", measures: "time to heal a fleet", run: (*bench).healing,
		method: `200 Deployments of five pods in one namespace, each with a budget of four. Pods take 1 s to start.
The soak is off and the limits on pace are lifted. The time runs from the injector's return until
every pod is ready with its sidecar. Auto adds a probe and about two report writes to each eviction,
which shows as time where CPU is short.`,
		baseline: `rollout restart of all 200, with the default strategy and no controller. For Auto also the evictions
alone, one at a time for each Deployment.`,
	},
	{
		name: "slowstart", measures: "the same with the default soak and pace", run: (*bench).slowStart,
		method:   `The fleet of healing under Auto, with the defaults.`,
		baseline: `The least that maxPodsPerMinute allows: a minute for each 120 pods after the first 120, rounded up.`,
	},
	{
		name: "growth", measures: "cost of healing, for ten times the pods or workloads", run: (*bench).growth,
		method: `Auto heals one Deployment of 300 pods that has no budget. Then it heals 300 Deployments of two pods,
each with a budget. Bytes and CPU are the controller's, from /proc.`,
		baseline: `30 pods; 30 Deployments.`,
	},
	{
		name: "writes", measures: "writes while compliant workloads scale and roll", run: (*bench).writes,
		method:   `20 Deployments scale up, to zero and back, and roll. The audit log is counted.`,
		baseline: `None.`,
	},
	{
		name: "probes", measures: "probes during an outage", run: (*bench).probes,
		method:   `Dry runs in the first 30 s of an outage, from the audit log.`,
		baseline: `10 broken workloads.`,
	},
	{
		name: "narrowed", measures: "time and probes until a narrowed webhook shows in every workload", run: (*bench).narrowed,
		method: `The webhook of 1,000 healthy Deployments gets an objectSelector that matches one. Reports are listed
each second. Dry runs are from the audit log.`,
		baseline: `None.`,
	},
	{
		name: "outage", measures: "time from an injector's return until blocked workloads have pods", run: (*bench).outage,
		method: `Five each of Deployments, StatefulSets, DaemonSets and Jobs are refused for 200 s. The time runs
from the injector's return until the last of them has a pod. Kubernetes' Job controller waits a
second before it acts on a change.`,
		baseline: `The same under a hand-written Deny policy.`,
	},
	{
		name: "restart", measures: "the same for a whole cluster that starts before its injector", run: (*bench).restart,
		method: `1,000 Deployments lose both their pods while no controller runs. The controller manager and
sidecarguard start, and the injector follows after -injector-lag. The time runs from then until
every pod exists. Each blocked workload costs a dry run and a patch before Kubernetes creates its
pods.`,
		baseline: `The same start with the injector up and no guard, from its first pod on.`,
	},
	{
		name: "verify", measures: "time until 100 new requirements are verified", run: (*bench).verify,
		method: `100 requirements are created under the default action, each for ten of 1,000 healthy workloads. The
time runs until all refuse. Verifying writes each policy twice, and waits 2 s each time for the API
server to load it.`,
		baseline: `A dry run of each workload's pod, eight at a time.`,
	},
	{
		name: "namespaces", measures: "the live heap while namespaces come and go", run: (*bench).namespaces,
		method: `For 15 minutes a namespace is created each second, with a Deployment that is healed, and deleted ten
seconds later. The least live heap from the 12th minute on is compared. Until then it rises, since
client-go keeps each Event that was sent for 6 to 12 minutes.`,
		baseline: `The least in the six minutes before.`,
	},
	{
		name: "commands", measures: "time and memory of each command, on a cluster and on files", run: (*bench).commands,
		method: `Each command runs as a whole process. Workloads have one to six pods, and some are StatefulSets and
CronJobs. Half of them ask. plan --cold-start and doctor meet 20 webhooks, five of which fail closed
for each other. A time is the median of up to three runs that start within five seconds. Memory is
VmHWM. It needs jq.`,
		baseline: `kubectl get -o name of the same objects. For plan and discover, a dry run of each workload's pod,
eight at a time. For files, a jq query that counts, and kubectl annotate --local.`,
	},
}

const commonMethod = `Pods take 4.9 KB in etcd, with status and managed fields. Except in commands and verify, there are ten
to a Deployment, which has three ReplicaSets, 30 to a node and 200 to a namespace. Every other
Deployment asks for a sidecar, and in memory one in a hundred lacks it. Large clusters are written
straight into etcd, as copies of objects that went through the API server.
The first release is commit 59287d3, which make builds from git. "make bench FIRST=" leaves it out.`

func printUsage() {
	indent := strings.NewReplacer("\n", "\n            ").Replace
	fmt.Fprintln(os.Stderr, "Usage: bench [flags] [all | SCENARIO...]")
	for _, s := range scenarios {
		fmt.Fprintf(os.Stderr, "\n%s: %s\n  Method:   %s\n  Baseline: %s\n", s.name, s.measures, indent(s.method), indent(s.baseline))
	}
	fmt.Fprintf(os.Stderr, "\n%s\n\nFlags:\n", commonMethod)
	flag.PrintDefaults()
}
