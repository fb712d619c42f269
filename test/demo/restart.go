package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
)

// restart plays the night after which everything starts at once, and the injector last.
func (s *stage) restart(ctx context.Context) error {
	s.chapter(ctx, "Everything restarts, and the applications come first")
	if err := s.useDefaultAction(ctx); err != nil {
		return err
	}
	if err := s.shutDown(ctx); err != nil {
		return err
	}
	if err := s.cluster.APIServer.Restart(ctx); err != nil {
		return err
	}
	// The watches begin before anything can create a pod, so they miss none.
	pods := map[string]*recorder.Recorder{}
	for app := range deployments {
		watch, err := recorder.Start(ctx, s.cluster.Clientset, shop, labels.Set{"app": app})
		if err != nil {
			return err
		}
		defer watch.Stop()
		pods[app] = watch
	}
	if err := s.startApplications(ctx, pods); err != nil {
		return err
	}

	s.chapter(ctx, "The injector comes last, and no pod starts without its sidecar")
	if err := s.startControllerLate(ctx); err != nil {
		return err
	}
	return s.startInjectorLast(ctx, pods)
}

func (s *stage) useDefaultAction(ctx context.Context) error {
	const action = v1alpha1.ActionDenyOnceVerified
	s.say("So far the action was Deny. The rest runs under the default, %s. It refuses pods once it has seen injection work.", action)
	if err := s.kubectl(ctx, fmt.Sprintf(`patch sidecarrequirement %s --type=merge -p '{"spec":{"admission":{"action":%q}}}'`, s.requirement, action)); err != nil {
		return err
	}
	return s.awaitRequirementThat(ctx, func(r *v1alpha1.SidecarRequirement) error {
		if r.Status.ObservedGeneration != r.Generation || r.Status.AdmissionAction != v1alpha1.ActionDeny {
			return fmt.Errorf("the action is %s, for generation %d of %d", r.Status.AdmissionAction, r.Status.ObservedGeneration, r.Generation)
		}
		return hasReason(r.Status.Conditions, v1alpha1.ConditionReady, v1alpha1.ReasonEnforcing)
	})
}

func (s *stage) shutDown(ctx context.Context) error {
	s.say("Now everything stops, as for a night.")
	// The controller goes first, so that it cannot prepare for the outage.
	if err := s.controller.Stop(); err != nil {
		return err
	}
	if err := s.stopInjector(ctx); err != nil {
		return err
	}
	s.cluster.ControllerManager.Kill()
	if err := s.cluster.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(shop), client.GracePeriodSeconds(0)); err != nil {
		return err
	}
	s.say("sidecarguard's controller and kube-controller-manager are stopped too. Every pod in shop is deleted. " +
		"The pod debug has no owner, so it will not come back.")
	return nil
}

func (s *stage) startApplications(ctx context.Context, pods map[string]*recorder.Recorder) error {
	s.say("The API server restarts, and kube-controller-manager starts. Neither the injector nor sidecarguard's controller is up.")
	if err := s.cluster.StartControllerManager(ctx); err != nil {
		return err
	}
	for app, watch := range pods {
		if err := s.awaitRefusal(ctx, app, watch); err != nil {
			return err
		}
	}
	if err := s.kubectl(ctx, "-n shop get deployments", getPods); err != nil {
		return err
	}
	s.say("The API server refuses the pods by itself. Each Deployment's ReplicaFailure condition names the policy %s.", s.policy())
	return nil
}

// awaitRefusal tells a Deployment whose pods are refused from one that has not tried yet.
func (s *stage) awaitRefusal(ctx context.Context, app string, pods *recorder.Recorder) error {
	var history recorder.History
	err := await(ctx, "a refusal of "+app, func(ctx context.Context) (err error) {
		if history, err = pods.History(ctx); err != nil || len(history.Created) > 0 {
			return err
		}
		var deployment appsv1.Deployment
		if err := s.cluster.Client.Get(ctx, client.ObjectKey{Namespace: shop, Name: app}, &deployment); err != nil {
			return err
		}
		if !slices.ContainsFunc(deployment.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Type == appsv1.DeploymentReplicaFailure && strings.Contains(c.Message, s.policy())
		}) {
			return errors.New("it has no ReplicaFailure that names " + s.policy())
		}
		return nil
	})
	if err == nil && len(history.Created) > 0 {
		err = fmt.Errorf("pods %v were admitted while the injector was down", history.Created)
	}
	return err
}

func (s *stage) startControllerLate(ctx context.Context) error {
	s.say("sidecarguard's controller starts, and reports what is blocked.")
	if err := s.startController(ctx); err != nil {
		return err
	}
	for app := range deployments {
		if err := s.awaitReport(ctx, app, v1alpha1.ConditionCompliant, v1alpha1.ReasonCreationBlocked); err != nil {
			return err
		}
	}
	return s.kubectl(ctx, getReports)
}

func (s *stage) startInjectorLast(ctx context.Context, pods map[string]*recorder.Recorder) error {
	if err := s.kubectl(ctx, s.scaleInjector(1)); err != nil {
		return err
	}
	if err := s.awaitInjector(ctx, true); err != nil {
		return err
	}
	returned := time.Now()
	if err := s.awaitShop(ctx); err != nil {
		return err
	}
	took := time.Since(returned)
	if err := s.awaitRequirement(ctx, v1alpha1.ReasonAllCompliant, v1alpha1.ReasonInjecting); err != nil {
		return err
	}
	started := 0
	for app, watch := range pods {
		history, err := watch.History(ctx)
		if err != nil {
			return err
		}
		// A pod's containers are fixed. So if the pods just counted are the only ones ever, none lacked the sidecar.
		if len(history.Created) != deployments[app] || len(history.Removed)+len(history.Evicted) > 0 {
			return fmt.Errorf("%s did not start with its sidecar at the first try: pods %v were created, %v removed and %v evicted",
				app, history.Created, history.Removed, history.Evicted)
		}
		started += len(history.Created)
	}
	if err := s.showWoken(ctx); err != nil {
		return err
	}
	if err := s.kubectl(ctx, getPods); err != nil {
		return err
	}
	s.conclude("%d pods started, none without its sidecar, %.0f s after the injector returned.", started, took.Seconds())
	return nil
}

// showWoken demands no waking, since a ReplicaSet's own retry can come first.
func (s *stage) showWoken(ctx context.Context) error {
	var sets appsv1.ReplicaSetList
	if err := s.cluster.Client.List(ctx, &sets, client.InNamespace(shop)); err != nil {
		return err
	}
	var woken []string
	for i := range sets.Items {
		if set := &sets.Items[i]; set.Annotations[v1alpha1.AnnotationRetryAt] != "" {
			woken = append(woken, set.Labels["app"])
		}
	}
	if len(woken) > 0 {
		s.say("Kubernetes waits longer after each refusal. So sidecarguard had %s retry at once.", strings.Join(woken, " and "))
	}
	return nil
}
