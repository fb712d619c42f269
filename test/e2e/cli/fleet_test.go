package cli_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// fleetOf has a context for each cluster, and two that lead nowhere: dead has a closed port, and stale no cluster.
func fleetOf(clusters map[string]*Env) command.Runner {
	GinkgoHelper()
	closed, err := env.ReserveAddress()
	Expect(err).NotTo(HaveOccurred())
	config := clientcmdapi.NewConfig()
	config.Clusters["dead"] = &clientcmdapi.Cluster{Server: "https://" + closed}
	config.AuthInfos["dead"] = &clientcmdapi.AuthInfo{Token: "unused"}
	config.Contexts["dead"] = &clientcmdapi.Context{Cluster: "dead", AuthInfo: "dead"}
	config.Contexts["stale"] = &clientcmdapi.Context{Cluster: "deleted", AuthInfo: "dead"}
	for name, c := range clusters {
		config.Clusters[name] = &clientcmdapi.Cluster{Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: c.Config.BearerToken}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	data, err := clientcmd.Write(*config)
	Expect(err).NotTo(HaveOccurred())
	return using(command.File(string(data)))
}

// fleetOutput is the documented part of the JSON that names clusters.
type fleetOutput struct {
	Clusters []struct {
		Name, Error string
		Violated    bool
	}
	Workloads, Requirements, Reports, Findings []struct{ Cluster, Name string }
}

var _ = It("Two clusters and a dead address give one table", func(ctx context.Context) {
	env.EnsureController(ctx)
	west := NewEnv(ctx, cluster.Options{Install: true, NoControllerManager: true, NoKubelet: true, NoAudit: true})
	westNS := west.Namespace(ctx)
	// This spec reads whole clusters, and an earlier spec's pods last until their namespace has gone.
	Eventually(ctx, env.Kubectl).WithArguments("get", "namespaces", "--field-selector=status.phase=Terminating", "-o", "name").Should(BeEmpty())
	ns := env.Namespace(ctx)
	asks := Annotated("dapr.io/enabled", "true")
	env.Create(ctx, ns.Deployment("web", 2, asks))
	ns.AwaitPods(ctx, "web", 2)
	west.Create(ctx, westNS.Pod("orders", asks))
	user := fleetOf(map[string]*Env{"east": env, "west": west})
	parse := func(stdout string) (out fleetOutput) {
		GinkgoHelper()
		Expect(json.Unmarshal([]byte(stdout), &out)).To(Succeed())
		return out
	}

	By("scanning")
	three := []string{"--context", "dead", "--context", "west", "--context", "east"}
	table := user.Exits(ctx, 1, append([]string{"scan", "--preset", "dapr"}, three...)...)
	GinkgoWriter.Print(table)
	Expect(strings.Split(table, "\n")[:4]).To(HaveExactElements(
		haveRow("CLUSTER", "NAMESPACE", "WORKLOAD"),
		haveRow("east", ns.Name, "deployment/web", "dapr", "2/2", "lacks daprd"),
		haveRow("west", westNS.Name, "pod/orders", "dapr", "1/1", "lacks daprd"),
		BeEmpty()))
	Expect(table).To(contain("against 1 requirement. A sidecar is missing from 2 workloads", "Read 2 of 3 clusters: west, east",
		"cluster dead could not be read", "connection refused", "explain deployment/web -n "+ns.Name+" --preset dapr --context east\n"))

	scan := parse(user.Exits(ctx, 1, "scan", "--preset", "dapr", "--all-contexts", "-o", "json"))
	Expect(scan.Workloads).To(HaveExactElements(HaveField("Cluster", "east"), HaveField("Cluster", "west")))
	Expect(scan.Clusters).To(HaveExactElements(
		And(HaveField("Name", "dead"), HaveField("Error", ContainSubstring("connection refused"))),
		And(HaveField("Name", "east"), HaveField("Error", ""), HaveField("Violated", true)),
		And(HaveField("Name", "stale"), HaveField("Error", ContainSubstring("no server"))),
		And(HaveField("Name", "west"), HaveField("Error", ""), HaveField("Violated", true))))

	By("planning")
	requirement := fileOf(ns.Requirement())
	piped, err := os.ReadFile(requirement)
	Expect(err).NotTo(HaveOccurred())
	Expect(user.Reading(string(piped)).Exits(ctx, 1, append([]string{"plan", "-f", "-"}, three...)...)).To(And(
		haveRow("CLUSTER", "NAMESPACE", "WORKLOAD"), haveRow("east", ns.Name, "deployment/web", ns.Name, "Blocked"), haveRow("east", ns.Name, "deployment/web", "ReportOnly"),
		contain("Blocked: east "+ns.Name+" deployment/web", "Read 2 of 3 clusters", "cluster dead could not be read")))
	manifest := strings.ReplaceAll(env.MustKubectl(ctx, "get", "deployment/web", "-n", ns.Name, "-o", "yaml"), ": web\n", ": new\n")
	Expect(user.Reading(manifest).Exits(ctx, 1, append([]string{"plan", "-f", requirement, "--from", "-"}, three...)...)).To(And(
		haveRow("east", ns.Name, "deployment/new", ns.Name, "Blocked"), haveRow("west", ns.Name, "deployment/new", ns.Name, "Unknown")))
	Expect(user.Reading("kind: [").Fails(ctx, append([]string{"plan", "--from", "-"}, three...)...)).NotTo(ContainSubstring("cluster"))
	Expect(parse(user.Exits(ctx, 1, append([]string{"plan", "-f", requirement, "--outdated", "-o", "json"}, three...)...)).Workloads).To(ConsistOf(HaveField("Cluster", "east")))
	Expect(user.Exits(ctx, 2, append([]string{"plan", "--cold-start"}, three...)...)).To(HavePrefix("2 of 3 clusters would wake. Not known: dead.\n"))
	woken := coldStart(ctx, user, 1, append([]string{"-f", requirement}, three...)...)
	Expect(woken.Answers).To(HaveExactElements(And(HaveField("Cluster", "east"), HaveField("Wakes", "No")), And(HaveField("Cluster", "west"), HaveField("Wakes", "Yes"))))
	Expect(woken.Blocked).To(ConsistOf(HaveField("Cluster", "east")))

	By("never calling a dead cluster fine")
	Expect(user.Exits(ctx, 0, "scan", "--preset", "kuma", "--context", "east", "--context", "west")).To(ContainSubstring("Read 2 of 2 clusters"))
	Expect(user.Run(ctx, append([]string{"scan", "--preset", "kuma"}, three...)...)).To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring("cluster dead"))))
	for _, name := range []string{"scan", "status", "doctor", "plan"} {
		Expect(user.Exits(ctx, 2, name, "--context", "dead", "--context", "stale")).To(contain("cluster dead", "cluster stale"))
		Expect(user.Fails(ctx, name, "--context", "stale")).To(ContainSubstring("no server"))
	}

	By("showing the status")
	env.Require(ctx, ns.Requirement(Action(v1alpha1.ActionWarn)))
	west.Create(ctx, westNS.Requirement())
	Eventually(ctx, ns.ReportNames).Should(HaveLen(1))
	Eventually(ctx, user.Run).WithArguments("status", "-A", "--all-contexts").Should(And(HaveField("Code", 1), HaveField("Stdout", And(
		haveRow("west", westNS.Name, "Pending"),
		haveRow("east", ns.Name, "Enforcing", "Warn"),
		haveRow("east", ns.Name, "deployment/web", ns.Name, "SidecarMissing", "2"),
		contain("cluster dead could not be read", "cluster west could not be judged in full", "--context east\n")))))
	status := parse(user.Exits(ctx, 1, append([]string{"status", "-n", ns.Name, "-o", "json"}, three...)...))
	Expect(status.Reports).To(ConsistOf(HaveField("Cluster", "east")))
	Expect(status.Requirements).To(ConsistOf(HaveField("Cluster", "east"), HaveField("Cluster", "west")))

	By("examining")
	Eventually(ctx, user.Run).WithArguments("doctor", "--all-contexts").Should(And(HaveField("Code", 1), HaveField("Stdout", contain(
		"east: "+ns.Name+" (ViolationsFound)", "west: "+westNS.Name+" (Pending)", "cluster dead could not be read"))))
	Expect(parse(user.Exits(ctx, 1, append([]string{"doctor", "-o", "json"}, three...)...)).Findings).To(And(
		HaveEach(HaveField("Cluster", BeElementOf("east", "west"))), ContainElement(HaveField("Cluster", "west"))))

	By("leaving one cluster's output as it was")
	for _, name := range []string{"scan", "status"} {
		Expect(user.Exits(ctx, 1, name, "-n", ns.Name, "--context", "east", "-o", "json")).NotTo(ContainSubstring(`"cluster`))
		Expect(user.Exits(ctx, 1, name, "-n", ns.Name, "--context", "east")).NotTo(ContainSubstring("CLUSTER"))
	}
})
