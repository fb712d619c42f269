package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// renewalWait outlasts the 2 s in which a leader renews its lease, or a standby takes a free one.
const renewalWait = 3 * time.Second

// Liveness is what the leader's lease shows.
type Liveness string

// The states of a controller.
const (
	Alive Liveness = "Alive"
	Dead  Liveness = "Dead"
	// NoLease is the state with leader election off.
	NoLease Liveness = "NoLease"
	// LeaseHidden means that the user may not read the lease.
	LeaseHidden Liveness = "LeaseHidden"
)

// Controller tells whether anything keeps a cluster's conditions and reports up to date.
type Controller struct {
	Cluster string   `json:"cluster,omitempty"`
	State   Liveness `json:"state"`
	Message string   `json:"message"`

	// Build is the leader's. Where no lease can be read, it is that of the last to write a requirement's status.
	Build v1alpha1.Build `json:"-"`
	// Namespace is empty if it is not known.
	Namespace string `json:"-"`
	// HoldPlaces are those of its status, while it is alive to keep them current.
	HoldPlaces []v1alpha1.HoldPlace `json:"-"`
}

// ReadController reads the leader's lease. One that looks expired costs a wait of 3 s.
func (in Installed) ReadController(ctx context.Context, c client.Reader) (Controller, error) {
	where, err := in.Controller(ctx, c)
	if err != nil && !errors.Is(err, ErrNoController) {
		return Controller{}, err
	}
	controller, err := readLease(ctx, c, where)
	controller.Namespace = where.Namespace
	if controller.State == NoLease || controller.State == LeaseHidden {
		controller.Build = where.Build
	}
	// The status of a requirement that is stuck stays as it was.
	disagrees := func(r *v1alpha1.SidecarRequirement) bool {
		return !slices.Equal(r.Status.Controller.HoldPlaces, where.HoldPlaces)
	}
	if controller.State == Alive && !slices.ContainsFunc(in.Requirements, disagrees) {
		controller.HoldPlaces = where.HoldPlaces
	}
	return controller, err
}

// readLease looks in the usual namespace where the controller's is not known.
func readLease(ctx context.Context, c client.Reader, where v1alpha1.ControllerStatus) (Controller, error) {
	noLease := Controller{State: NoLease, Message: "There is no lease, as with leader election off, so it is not known whether the controller is running."}
	if !where.LeaderElection {
		return noLease, nil
	}
	key := client.ObjectKey{Namespace: cmp.Or(where.Namespace, UsualNamespace), Name: v1alpha1.LeaseName}
	var lease, later coordinationv1.Lease
	switch err := c.Get(ctx, key, &lease); {
	case apierrors.IsNotFound(err):
		return noLease, nil
	case apierrors.IsForbidden(err):
		return Controller{State: LeaseHidden, Message: fmt.Sprintf("You may not get Lease %s, so it is not known whether the controller is running.", key)}, nil
	case err != nil:
		return Controller{}, fmt.Errorf("reading Lease %s: %w", key, err)
	}
	alive := func(spec *coordinationv1.LeaseSpec) Controller {
		return Controller{State: Alive, Build: v1alpha1.BuildOfHolder(*spec.HolderIdentity), Message: fmt.Sprintf("The controller is running: it renews Lease %s.", key)}
	}
	if fresh(&lease.Spec, time.Now()) {
		return alive(&lease.Spec), nil
	}
	// This machine's clock may be wrong. A renewal is proof without it.
	select {
	case <-time.After(renewalWait):
	case <-ctx.Done():
	}
	if err := c.Get(ctx, key, &later); err != nil {
		return Controller{}, fmt.Errorf("reading Lease %s: %w", key, err)
	}
	what := "was given up"
	if held(&later.Spec) {
		if !later.Spec.RenewTime.Equal(lease.Spec.RenewTime) {
			return alive(&later.Spec), nil
		}
		what = "was last renewed"
	}
	if later.Spec.RenewTime != nil {
		what += " at " + later.Spec.RenewTime.UTC().Format(time.RFC3339)
	}
	return Controller{State: Dead, Message: fmt.Sprintf(
		"No controller is running: Lease %s %s. Admission goes on, but nothing is checked or healed, and the reports may be out of date. Look at the pods in namespace %s.",
		key, what, key.Namespace)}, nil
}

func held(lease *coordinationv1.LeaseSpec) bool {
	return ptr.Deref(lease.HolderIdentity, "") != "" && lease.RenewTime != nil
}

func fresh(lease *coordinationv1.LeaseSpec, now time.Time) bool {
	return held(lease) && now.Sub(lease.RenewTime.Time).Abs() < time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0))*time.Second
}
