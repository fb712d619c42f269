package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// district is a namespace with an injector and an opt-in of its own.
type district struct {
	name      string
	injector  *injector.Injector
	census    *census
	workloads int
	returned  time.Time
}

func (d *district) key() string { return "example.com/" + d.name }

func (d *district) requirement() *v1alpha1.SidecarRequirement {
	r := requirement(v1alpha1.ActionDeny, v1alpha1.ModeReport)
	r.Name, r.Spec.Annotation.Key, r.Spec.Remediation = d.name, d.key(), v1alpha1.Remediation{}
	return r
}

// outage blocks three districts at once: one guarded, one guarded with
// injector.service, and one under a hand-written policy that nothing wakes.
func (b *bench) outage(ctx context.Context) error {
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, NoAudit: true})
	if err != nil {
		return err
	}
	defer stop(c)
	probed, signalled, unguarded := &district{name: "probed"}, &district{name: "signalled"}, &district{name: "unguarded"}
	all := []*district{probed, signalled, unguarded}
	if err := errors.Join(fleet.Namespace(ctx, c, injectorService.Namespace), apply(ctx, c, handWritten, unguarded.key(), fleet.Sidecar)); err != nil {
		return err
	}
	if _, err := enforce(ctx, c, probed.requirement(), withService(signalled.requirement())); err != nil {
		return err
	}
	for _, d := range all {
		config := injector.Config{Name: d.name, Annotation: d.key(), Namespaces: []string{d.name}, Mode: injector.Refusing}
		if d == signalled {
			config.Service = injectorService
		}
		if err := d.block(ctx, c, config); err != nil {
			return err
		}
	}
	if err := pass(ctx, b.outageTime); err != nil {
		return err
	}
	// The guarded ones return in turn, or each would wait for the other's pods.
	if err := unguarded.end(ctx); err != nil {
		return err
	}
	for _, d := range []*district{probed, signalled} {
		if err := errors.Join(awaitRest(ctx, c.ControllerManager.Pid()), d.end(ctx), d.awaitPods(ctx)); err != nil {
			return err
		}
	}
	if err := unguarded.awaitPods(ctx); err != nil {
		return err
	}
	add := func(what string, kinds ...string) {
		for _, d := range []*district{probed, signalled} {
			how, took := "", d.took(kinds)
			if d == signalled {
				how = ", injector.service"
			}
			b.add(row{
				measure: fmt.Sprintf("pods for %s after %g s of outage%s", what, b.outageTime.Seconds(), how),
				figure:  short(took), baseline: "without sidecarguard " + short(unguarded.took(kinds)), target: "within 1 s", met: took <= time.Second,
			})
		}
	}
	add("Deployments, StatefulSets and DaemonSets", "deployment", "statefulset", "daemonset")
	// Kubernetes' Job controller lets a second pass after any change but one to the spec.
	add("Jobs", "job")
	return nil
}

// end brings the injector back.
func (d *district) end(ctx context.Context) error {
	if n, _ := d.census.started(""); n > 0 {
		return fmt.Errorf("%d workloads in %s got pods during the outage", n, d.name)
	}
	d.returned = time.Now()
	return d.injector.SetMode(ctx, injector.Up)
}

func (d *district) awaitPods(ctx context.Context) error {
	return await(ctx, "every workload in "+d.name+" has a pod", 100*time.Millisecond, func() bool {
		n, _ := d.census.started("")
		return n == d.workloads
	})
}

// took is the time from the injector's return until the last workload of these kinds had a pod.
func (d *district) took(kinds []string) (longest time.Duration) {
	for _, kind := range kinds {
		_, last := d.census.started(kind)
		longest = max(longest, last.Sub(d.returned))
	}
	return longest
}

// block creates five each of Deployments, StatefulSets, DaemonSets and Jobs, whose pods are all refused.
func (d *district) block(ctx context.Context, c *cluster.Cluster, config injector.Config) (err error) {
	if err := fleet.Namespace(ctx, c, d.name); err != nil {
		return err
	}
	if d.injector, err = c.StartInjector(ctx, config); err != nil {
		return err
	}
	if d.census, err = takeCensus(ctx, c, d.name); err != nil {
		return err
	}
	if err := awaitRefusal(ctx, c, d.name, d.key()); err != nil {
		return err
	}
	for i := range 5 {
		web, db, agent, job := fmt.Sprint("deployment-", i), fmt.Sprint("statefulset-", i), fmt.Sprint("daemonset-", i), fmt.Sprint("job-", i)
		meta := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: d.name, Name: name} }
		once := fleet.Template(job, d.key())
		once.Spec.RestartPolicy = corev1.RestartPolicyNever
		for _, workload := range []client.Object{
			fleet.Deployment(d.name, web, d.key(), 2),
			&appsv1.StatefulSet{ObjectMeta: meta(db), Spec: appsv1.StatefulSetSpec{Selector: fleet.Selector(db), Template: fleet.Template(db, d.key())}},
			&appsv1.DaemonSet{ObjectMeta: meta(agent), Spec: appsv1.DaemonSetSpec{Selector: fleet.Selector(agent), Template: fleet.Template(agent, d.key())}},
			&batchv1.Job{ObjectMeta: meta(job), Spec: batchv1.JobSpec{Template: once}},
		} {
			if err := c.Client.Create(ctx, workload); err != nil {
				return err
			}
			d.workloads++
		}
	}
	return nil
}
