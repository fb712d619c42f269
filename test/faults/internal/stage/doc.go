// Package stage sets the scene for a fault: replicas that elect a leader, tenants
// with pods to heal, and the checker that has the last word. Package invariants says what must hold.
// `make faults` runs the suites apiserver, objects and replicas. FOCUS='frozen' picks specs by name.
//
// # Limits that are Kubernetes' own
//
//   - A DaemonSet's status misses a node that is deleted and registers again while its pod lives on. With more pods
//     than that status wants, healing holds as RolloutInProgress. Any change to the DaemonSet or its pods makes
//     Kubernetes count the nodes again.
//   - A budget counts a pod as disrupted for two minutes if its eviction was cut short, or if it is back under its
//     name before the budget has seen it go. Meanwhile the report says DisruptionBudget, and Auto restarts a
//     Deployment instead.
//
// # What went wrong for others
//
// Each entry has the project that a fault was reported against, the fault, and a suite under test with words of its spec.
//
//	Dapr           Applications start before the injector       e2e/healing: a cold start
//	Dapr, Istio    Pods are killed while the injector is        e2e/healing: disrupts nothing while
//	               down, absent, slow or skipping
//	Dapr           The injector serves only some creators       e2e/healing: serves only Kubernetes' controllers
//	Dapr           Memory grows with others' pods               bench: memory
//	OpenTelemetry  Instrumentation is lost in hibernation;      faults/objects: hibernation
//	               its failure blocks a scale-up
//	OpenTelemetry  A healthy injector skips a pod               faults/objects: not blamed on an outage
//	OpenTelemetry, AKS overwrites selectors, without end        faults/objects: overwrites
//	KAI Scheduler
//	Istio          A checker flags pods skipped on purpose      e2e/presets
//	Jaeger         A changed opt-in restarts pods;              e2e/healing: a change of opt-in,
//	               Deployments are rewritten                    target Deployment
//	Consul         The leader's node goes;                      faults/replicas;
//	               replicas are not spread                      release/kubelet: spread
//	Hierarchical   A dead webhook blocks deletions              e2e/core: with the controller killed;
//	namespaces     and the uninstall                            e2e/install: uninstall
//	Kyma           An owner reverts a restart                   e2e/healing: no second restart
//	Kyma, Kyverno  Each pass restarts everything;               faults/objects: a second pass
//	               an old policy outlives an edit
//	Kyverno        A policy is Ready too soon                   e2e/core: right after kubectl wait
//	Reloader       A restart loop                               e2e/healing: survives a new leader
//	Descheduler    A lone replica is evicted                    e2e/healing: heals a lone replica
//	Kubernetes     Budgets, StatefulSets stall on crash loops   e2e/healing: crash-looping, budgets
//	Kubernetes     ReplicaSets back off long after an outage    e2e/healing: woken
//	Kubernetes     Policy parameters freeze;                    e2e/core: nothing that could hold the cluster up,
//	               a new namespace is missed                    a moment before
//	ClusterSecret  Children inherit a tracking label            e2e/core: none of the requirement's metadata
//	Argo CD        A restart leaves an application out of       release/gitops
//	               sync; Pending reads as Degraded
package stage
