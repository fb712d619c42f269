// Package invariants checks what must hold through any fault. It judges from
// what the API server and the injectors saw, and shares no logic with the product.
//
// It understands requirements of a container name that pods ask for by an annotation, their own or
// world.NeedsPrefix, budgets with a whole minAvailable, and workloads whose pods carry App of their name.
//
// # What must hold
//
// A [Checker] judges the fault suites and the worlds, from the audit log, the injectors' calls and a watch of all pods.
//
//   - Every violating pod is healed, or held for a reason that the spec expects.
//   - Only violating pods are disrupted. Each disruption is in the report first, and comes within 15 s of an
//     admitted dry run and a probe that got the sidecar.
//   - No pod is evicted twice or restarted twice, and none is written to or deleted.
//   - No removal of a ready pod leaves fewer than its budget wants. Pods that failed in the 15 s before still count.
//   - With a broken sidecar, no eviction of a ready pod leaves a workload only the replacements of earlier evictions.
//     Pods whose sidecar crashes within the soak do not count as ready.
//   - No report, count, canary, policy or binding is stale.
//   - No replica races, panics or ends by itself.
//
// # The judge of a world
//
// A [Judge] also knows the world, and the same world without sidecarguard. Its times count only while one leader
// can work. An edit, or the withdrawal of a request, counts after 5 s. Each rule fails where:
//
//   - Not worse off (worse.go): a workload is mostly down, but not on the other side, for longer than giveWayAfter,
//     its own starts and 15 s. It has fewer ready pods at the end. A one-shot pod is refused. Healing takes a last
//     ready pod under Auto or of a webhook, has a pod preempted, or stakes more than two pods on a sidecar that
//     crashes at once.
//   - Not green (green.go): `status` does not name a workload 15 s after it got a pod without its sidecar or was
//     refused, 25 s after healing harmed it, or 30 s after there was cause to find it outdated. It calls an injector
//     available 25 s into an outage that the requirement's settings let it see.
//   - Misconduct (conduct.go, mandate.go, editions.go): a pod that is current is evicted, or a workload is restarted
//     twice for one rotation. A pod that is only reported is disrupted, and is not older than a request in force.
//     An injector's value is in a report, an Event or the log.
//   - Done (held.go): 75 s after the history, a violator is held for a reason that is not true in that world, or a
//     report or count is stale. A back-off is accepted, and ended by deleting the report.
//   - Quiet (judge.go): in the next 75 s there are no 10 s without a write, canaries and the Lease aside, and with at
//     most four dry runs for each injector and three for each workload that is held.
//
// "Not worse off" has these exceptions:
//
//   - Under Deny, a workload may be down while its pods are refused, and a one-shot pod may be lost.
//   - A workload is not compared while its sidecar is broken, or while it crashes without one. The other side may
//     have been spared by chance.
//   - Nor is one whose pod healing did not take, if that pod finds no node or is refused by a quota, Pod Security or
//     the validator. A pod with its sidecar needs more room, and sidecarguard has more pods get theirs.
//   - Nor is one whose replacement finds no node, if the history has another pod created and placed since the
//     disruption. No forecast can know of a pod that does not exist yet.
//
// After an injector's image or trust changes, a report may go by an earlier value until there is cause to look:
//
//   - The requirement is edited, or a pod behind injector.service becomes ready or stops being so.
//   - A new pod has the new value. Where probes may be refused, that counts only for its own workload.
//   - Each workload has had its periodic check, where checkInterval is 5 s and the probe is no canary.
//
// NotCompared counts as true where a probe may have been refused, or a value names the pod. NoRoom does where the old
// pod's room is needed and any pod is Pending, or, for a restart, where all free room would not hold the workload.
package invariants
