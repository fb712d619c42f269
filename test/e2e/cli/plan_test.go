package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// planned is the documented output of plan -o json.
type planned struct {
	Workloads []struct{ Namespace, Kind, Name, NextPod, Message string }
	Hints     []struct{ Name, Requirement, Mistake string }
}

func parsePlan(stdout string) (plan planned) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(stdout), &plan)).To(Succeed(), stdout)
	return plan
}

// nextPods is by the workloads' names.
func (p planned) nextPods() map[string]string {
	next := map[string]string{}
	for _, w := range p.Workloads {
		next[w.Name] = w.NextPod
	}
	return next
}

func withEphemeralVolume(pod *corev1.PodTemplateSpec) {
	claim := corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("50Gi")}},
	}
	pod.Spec.Volumes = []corev1.Volume{{Name: "segments", VolumeSource: corev1.VolumeSource{
		Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim}},
	}}}
}

// district has a namespace for each thing that a pod may meet, and two requirements, of which one has a wrong name.
type district struct {
	healthy, skipped, full, emergency *Namespace
	right, wrong                      *v1alpha1.SidecarRequirement
	// idle holds workloads that have made no pod yet.
	idle []client.Object
}

func newDistrict(ctx context.Context, action v1alpha1.AdmissionAction) *district {
	env.EnsureController(ctx)
	ns := env.Namespace(ctx)
	d := &district{healthy: ns, skipped: ns.In(env.Namespace(ctx).Name), full: ns.In(env.Namespace(ctx).Name), emergency: ns.In(env.Namespace(ctx).Name)}
	d.right, d.wrong = ns.Requirement(Action(action)), ns.Requirement(Action(action), func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Annotation.Key, spec.RequiredContainer.Name = ns.Key+"-too", "sidecra"
	})
	d.wrong.Name += "-wrong"
	ns.Injector(ctx, injector.Up, func(c *injector.Config) {
		c.Namespaces = append(c.Namespaces, d.full.Name)
		c.Asks = func(o *injector.Object, _ *corev1.Namespace) bool {
			return o.Annotations[ns.Key]+o.Annotations[d.wrong.Spec.Annotation.Key] != ""
		}
		c.Skip = func(o *injector.Object) bool { return o.Labels["injector"] == "skips" }
		c.Refuse = func(o *injector.Object) string { return map[string]string{"refuses": "no role"}[o.Labels["injector"]] }
	})
	quota := &corev1.ResourceQuota{ObjectMeta: d.full.Meta("none"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}}}
	env.Create(ctx, quota)
	Eventually(ctx, env.Live(quota)).Should(HaveField("Status.Used", Not(BeEmpty())))
	d.emergency.Label(ctx, v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
	env.Require(ctx, d.right, d.wrong)
	return d
}

// misnamed asks only for the wrong name. The injector serves both keys.
func (d *district) misnamed() PodChange {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{d.wrong.Spec.Annotation.Key: "true"}
	}
}

var idleKinds = []string{"Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "CronJob", "Job"}

func (d *district) add(ctx context.Context, ns *Namespace, kind, name string, changes ...PodChange) {
	nowhere := func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = map[string]string{"example.com/none": "x"} }
	job := ns.Job(name, changes...)
	job.Spec.Suspend = new(true)
	object := map[string]client.Object{
		"Deployment": ns.Deployment(name, 0, changes...), "StatefulSet": ns.StatefulSet(name, 0, changes...), "ReplicaSet": ns.ReplicaSet(name, 0, changes...),
		"DaemonSet": ns.DaemonSet(name, append(changes, nowhere)...), "CronJob": ns.CronJob(name, changes...), "Job": job,
	}[kind]
	env.Create(ctx, object)
	d.idle = append(d.idle, object)
}

// happen has Kubernetes' own controllers create each workload's pod, and tells what became of it.
func (d *district) happen(ctx context.Context) map[string]string {
	for _, object := range d.idle {
		if _, is := object.(*batchv1.CronJob); is {
			env.MustKubectl(ctx, "create", "job", object.GetName()+"-1", "--from", "cronjob/"+object.GetName(), "-n", object.GetNamespace())
			continue
		}
		env.Update(ctx, object, func() {
			switch typed := object.(type) {
			case *appsv1.Deployment:
				typed.Spec.Replicas = new(int32(1))
			case *appsv1.StatefulSet:
				typed.Spec.Replicas = new(int32(1))
			case *appsv1.ReplicaSet:
				typed.Spec.Replicas = new(int32(1))
			case *appsv1.DaemonSet:
				typed.Spec.Template.Spec.NodeSelector = nil
			case *batchv1.Job:
				typed.Spec.Suspend = nil
			}
		})
	}
	became := map[string]string{}
	for _, object := range d.idle {
		Eventually(ctx, func(ctx context.Context) (_ string, err error) {
			became[object.GetName()], err = d.outcome(ctx, d.healthy.In(object.GetNamespace()), object.GetName())
			return became[object.GetName()], err
		}).ShouldNot(BeEmpty(), object.GetName())
	}
	return became
}

func (d *district) outcome(ctx context.Context, ns *Namespace, name string) (string, error) {
	pods, err := ns.Pods(name)(ctx)
	if len(pods) > 0 {
		if kubelet.HasContainer(&pods[0].Spec, Sidecar) && pods[0].Annotations[d.wrong.Spec.Annotation.Key] == "" {
			return "Injected", nil
		}
		return "Uninjected", nil
	} else if err != nil {
		return "", err
	}
	var events corev1.EventList
	err = env.Client.List(ctx, &events, client.InNamespace(ns.Name), client.MatchingFields{"reason": "FailedCreate"})
	switch i := slices.IndexFunc(events.Items, func(e corev1.Event) bool { return strings.HasPrefix(e.InvolvedObject.Name+"-", name+"-") }); {
	case i < 0:
		return "", err
	case strings.Contains(events.Items[i].Message, "ValidatingAdmissionPolicy 'sidecarguard-"):
		return "Blocked", nil
	}
	return "Refused", nil
}

var _ = Describe("plan", func() {
	It("predicts each next pod as really creating it shows, and changes nothing", func(ctx context.Context) {
		d := newDistrict(ctx, v1alpha1.ActionDeny)
		d.add(ctx, d.healthy, "Deployment", "web")
		d.add(ctx, d.healthy, "CronJob", "nightly")
		d.add(ctx, d.healthy, "StatefulSet", "misnamed", d.misnamed())
		d.add(ctx, d.healthy, "Job", "roleless", Labelled("injector", "refuses"))
		d.add(ctx, d.skipped, "DaemonSet", "skipped")
		d.add(ctx, d.full, "Deployment", "quota")
		d.add(ctx, d.full, "ReplicaSet", "both", Labelled("injector", "skips"))
		d.add(ctx, d.emergency, "Deployment", "spared")
		env.Create(ctx, d.healthy.Deployment("quiet", 0, NotAsking))
		want := map[string]string{
			"web": "Injected", "nightly": "Injected", "misnamed": "Blocked", "roleless": "Refused",
			"skipped": "Blocked", "quota": "Refused", "both": "Blocked", "spared": "Uninjected",
		}

		start := time.Now()
		user := account(ctx, d.healthy, true, mayList("*"), rbacv1.PolicyRule{Verbs: []string{"create"}, APIGroups: []string{""}, Resources: []string{"pods"}})
		Expect(parsePlan(user.Exits(ctx, 1, "plan", "-o", "json")).nextPods()).To(Equal(want))
		Expect(user.Exits(ctx, 1, "plan")).To(And(
			haveRow(d.skipped.Name, "daemonset/skipped", d.right.Name, "Blocked"),
			ContainSubstring("gains container sidecar, but not sidecra"), ContainSubstring("No webhook is called"),
			ContainSubstring("exceeded quota"), ContainSubstring("no role"), ContainSubstring("the namespace is labelled")))
		Expect(parsePlan(admin.Exits(ctx, 1, "plan", "-n", d.skipped.Name, "--action", "Warn", "-o", "json")).nextPods()).To(Equal(map[string]string{"skipped": "Uninjected"}))
		Eventually(func() (cluster.Requests, error) {
			requests, err := env.RequestsBy(d.healthy.Name, "user", start)
			Expect(requests.Writes().Where(func(r cluster.Request) bool { return !strings.HasPrefix(r.Resource, "selfsubject") })).To(BeEmpty())
			return requests.DryRuns(), err
		}).ShouldNot(BeEmpty())

		Expect(d.happen(ctx)).To(Equal(want))
	})

	DescribeTable("predicts random workloads", Slow, func(ctx context.Context, action v1alpha1.AdmissionAction) {
		d, random := newDistrict(ctx, action), rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), uint64(len(action))))
		for i := range 24 {
			changes := slices.DeleteFunc([]PodChange{d.misnamed(), Labelled("injector", "refuses"), Labelled("injector", "skips"), WithNativeSidecar, WithEmptyDir("/tmp")},
				func(PodChange) bool { return random.IntN(4) > 0 })
			ns := []*Namespace{d.healthy, d.healthy, d.skipped, d.full, d.emergency}[random.IntN(5)]
			d.add(ctx, ns, idleKinds[random.IntN(len(idleKinds))], fmt.Sprint("w", i), changes...)
		}
		predicted := parsePlan(admin.Run(ctx, "plan", "-o", "json").Stdout).nextPods()
		Expect(predicted).To(Equal(d.happen(ctx)))
	}, Entry("under Deny", v1alpha1.ActionDeny), Entry("under Warn", v1alpha1.ActionWarn))

	It("names an injector without a ready endpoint, as the controller would", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		env.Create(ctx, ns.Deployment("web", 0))
		service := client.ObjectKey{Namespace: "default", Name: ns.Name}
		ns.Injector(ctx, injector.Refusing, func(c *injector.Config) { c.Service = service })
		requirement := ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: service.Namespace, Name: service.Name}
		})
		Expect(admin.Exits(ctx, 1, "plan", "-n", ns.Name, "-f", fileOf(requirement))).To(ContainSubstring("Service %s has no ready endpoints", service))
	})

	It("does not go by a paused Deployment's new template, and doubts a rule that may be about the caller", Slow, func(ctx context.Context) {
		ns := env.Namespace(ctx)
		paused := ns.Deployment("paused", 1)
		env.Create(ctx, paused)
		ns.AwaitPods(ctx, "paused", 1)
		env.Update(ctx, paused, func() {
			paused.Spec.Paused = true
			WithSidecar(&paused.Spec.Template)
		})
		plan := func(code int, changes ...func(*v1alpha1.SidecarRequirementSpec)) string {
			return admin.Exits(ctx, code, "plan", "-n", ns.Name, "-f", fileOf(ns.Requirement(changes...)), "--action", "Deny")
		}
		Expect(plan(1)).To(haveRow(ns.Name, "deployment/paused", ns.Name, "Blocked"))
		Expect(plan(2, func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Inject = &v1alpha1.Injection{Container: corev1.Container{Name: Sidecar, Image: injector.DefaultImage}}
		})).To(contain("Unknown", "adds the sidecar itself"))

		ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Asks = func(*injector.Object, *corev1.Namespace) bool { return true }
			c.Namespaces, c.Refuse = []string{ns.Name}, func(o *injector.Object) string { return o.User + " may not create pods" }
		})
		Expect(plan(2)).To(contain("Unknown", "may be about who creates the pod", "may not create pods"))
	})

	It("lets those with a pod to spare try a sidecar first, unless it runs somewhere already", Slow, func(ctx context.Context) {
		ns := env.Namespace(ctx)
		for name, replicas := range map[string]int32{"a-single": 1, "b": 2, "c": 2, "d": 2} {
			env.Create(ctx, ns.Deployment(name, replicas))
			ns.AwaitPods(ctx, name, int(replicas))
		}
		ns.Injector(ctx, injector.Up)
		plan := []string{"plan", "-n", ns.Name, "-f", fileOf(ns.Requirement(Mode(v1alpha1.ModeAuto), func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Remediation.SoakSeconds = new(int32(30))
		}))}
		Expect(admin.Exits(ctx, 0, plan...)).To(contain("in order", "/b ", "Evicting", "/c ", "Evicting", "/d ", "Soaking", "/a-single ", "Soaking"))

		env.Create(ctx, ns.Deployment("healthy", 1))
		ns.AwaitPods(ctx, "healthy", 1)
		ns.Age(ctx, time.Minute)
		Expect(admin.Exits(ctx, 0, plan...)).To(contain("in order", "/d ", "Soaking", "/a-single ", "Soaking"), "an old pod with the sidecar is no survivor")
	})

	It("says what healing would do, in order, and what it cannot tell", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		env.Create(ctx, ns.Deployment("a-held", 1, Annotated(v1alpha1.AnnotationDoNotHeal, "true")), ns.Deployment("b-first", 2, WithEmptyDir("/tmp")), ns.Deployment("c-second", 2), ns.Deployment("d-data", 2, withEphemeralVolume), ns.Pod("bare"))
		ns.AwaitPods(ctx, "a-held", 1)
		before := ns.AwaitPods(ctx, "b-first", 2)
		ns.AwaitPods(ctx, "c-second", 2)
		ns.AwaitPods(ctx, "d-data", 2)
		plan := func(changes ...func(*v1alpha1.SidecarRequirementSpec)) []string {
			r := ns.Requirement(append(changes, Action(v1alpha1.ActionDenyOnceVerified))...)
			r.Spec.Remediation.MaxConcurrentWorkloads = 1
			return []string{"plan", "-n", ns.Name, "-f", fileOf(r), "--mode", "Evict"}
		}
		Expect(admin.Exits(ctx, 1, plan()...)).To(And(
			haveRow(ns.Name, "deployment/b-first", ns.Name, "Uninjected"), ContainSubstring("Under Deny, this pod would be blocked"),
			haveRow(ns.Name, "deployment/b-first", "InjectorUnavailable")))
		canary := plan(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Probe = v1alpha1.ProbeCanary })
		Expect(admin.Exits(ctx, 2, canary...)).To(contain("Unknown", "Only a canary could tell", "Evicting, if the controller's own probe gets the sidecar"))

		ns.Injector(ctx, injector.Up)
		Expect(admin.Exits(ctx, 0, plan()...)).To(contain(
			"in order", "deployment/b-first", "Evicting", "deployment/c-second", "RateLimited", "deployment/a-held", "Protected", "pod/bare", "NoController",
			"(LocalData), since they would lose the data in these volumes: "+ns.Name+" deployment/d-data (segments).",
			"These workloads have one: "+ns.Name+" deployment/b-first (data).\n", "4 Injected"))
		Expect(admin.Exits(ctx, 0, plan()...)).To(haveRow(ns.Name, "deployment/d-data", "LocalData"))
		Expect(admin.Exits(ctx, 0, plan(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.LocalData = v1alpha1.LocalDataDiscard })...)).To(And(
			contain("loses what is in its own emptyDir and generic ephemeral volumes", "deployment/d-data (segments)"), Not(ContainSubstring("LocalData"))))
		Expect(account(ctx, ns, true, mayList("*")).Exits(ctx, 2, "plan", "-f", fileOf(ns.Requirement()))).To(contain("Unknown", "You may not try it"))
		Expect(ns.AwaitPods(ctx, "b-first", 2)).To(Equal(before))
	})
})
