package injector

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
)

type (
	request  = admissionv1.AdmissionRequest
	response = admissionv1.AdmissionResponse
)

// reviewer serves AdmissionReviews. An error becomes a failed call, not a refusal.
func reviewer(decide func(context.Context, *request) (*response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// The server notices a caller that gives up only once the whole body is read.
		body, err := io.ReadAll(r.Body)
		var review admissionv1.AdmissionReview
		if err != nil || json.Unmarshal(body, &review) != nil || review.Request == nil {
			http.Error(w, "expected an AdmissionReview", http.StatusBadRequest)
			return
		}
		answer, err := decide(r.Context(), review.Request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		answer.UID = review.Request.UID
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: answer})
	}
}

// Handler serves the pods that ask by config.Annotation, for an injector that someone else registers.
func Handler(config Config) http.Handler {
	config.Mode, config.Container, config.Image = cmp.Or(config.Mode, Up), cmp.Or(config.Container, DefaultContainer), cmp.Or(config.Image, DefaultImage)
	return reviewer((&Injector{config: config}).inject)
}

func unchanged() *response { return &response{Allowed: true} }

func refusal(message string) *response {
	return &response{Result: &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: message}}
}

func (i *Injector) inject(ctx context.Context, r *request) (*response, error) {
	config := i.Config()
	object, specPath, err := decode(r, config.Deployments)
	if err != nil {
		return nil, err
	}
	i.count(func(c *Counts) {
		c.Calls++
		if object.DryRun {
			c.DryRuns++
		}
	})
	switch config.Mode {
	case Up:
	case TimingOut:
		<-ctx.Done()
		return nil, ctx.Err()
	case Erroring, Refusing:
		return nil, errors.New("the injector is out of order")
	case Skipping, Unregistered:
		return unchanged(), nil
	}

	if config.Upgrades {
		object.Spec.Containers = slices.DeleteFunc(object.Spec.Containers, func(c corev1.Container) bool { return c.Name == config.Container })
	}
	asks, err := i.asks(ctx, &config, object)
	switch {
	case err != nil:
		return nil, err
	case !asks,
		config.Volume == "" && config.Env == "" && kubelet.HasContainer(object.Spec, config.Container),
		slices.ContainsFunc(object.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == config.Volume }),
		config.OnlyControllers && !strings.HasPrefix(object.User, "system:serviceaccount:kube-system:"),
		config.Skip != nil && config.Skip(object):
		return unchanged(), nil
	}
	if config.Refuse != nil {
		if message := config.Refuse(object); message != "" {
			return refusal(message), nil
		}
	}
	if config.ImageFor != nil {
		config.Image = config.ImageFor(object)
	}
	operations := []operation{addition(&config, object, specPath)}
	if config.Stamps != "" {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, config.Stamps, "true")
	}
	if config.Stamps != "" || config.Mutate != nil && object.Annotations != nil {
		operations = append(operations, operation{Op: "add", Path: "/metadata/annotations", Value: object.Annotations})
	}
	patch, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	if !object.DryRun {
		i.count(func(c *Counts) { c.Injected++ })
	}
	return &response{Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}, nil
}

func (i *Injector) count(change func(*Counts)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change(&i.counts)
}

func decode(r *request, isDeployment bool) (object *Object, specPath string, err error) {
	object = &Object{User: r.UserInfo.Username, DryRun: r.DryRun != nil && *r.DryRun}
	if isDeployment {
		var deployment appsv1.Deployment
		err = json.Unmarshal(r.Object.Raw, &deployment)
		object.ObjectMeta, object.Spec, specPath = deployment.ObjectMeta, &deployment.Spec.Template.Spec, "/spec/template/spec"
	} else {
		var pod corev1.Pod
		err = json.Unmarshal(r.Object.Raw, &pod)
		object.ObjectMeta, object.Spec, specPath = pod.ObjectMeta, &pod.Spec, "/spec"
	}
	object.Namespace = r.Namespace
	return object, specPath, err
}

func (i *Injector) asks(ctx context.Context, config *Config, object *Object) (bool, error) {
	value := object.Annotations[config.Annotation]
	if config.Asks != nil || value == "" && config.InheritFromNamespace {
		namespace, err := i.host.Client.CoreV1().Namespaces().Get(ctx, object.Namespace, metav1.GetOptions{})
		if err != nil {
			return false, fmt.Errorf("reading the namespace: %w", err)
		}
		if config.Asks != nil {
			return config.Asks(object, namespace), nil
		}
		value = namespace.Annotations[config.Annotation]
	}
	return value != "" && !strings.EqualFold(value, "false"), nil
}

// operation is one step of a JSON Patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func addition(config *Config, object *Object, specPath string) operation {
	spec := object.Spec
	switch {
	case config.Volume != "":
		return operation{Op: "add", Path: specPath + "/volumes", Value: append(spec.Volumes, corev1.Volume{Name: config.Volume})}
	case config.Env != "":
		return operation{Op: "add", Path: specPath + "/containers/0/env", Value: append(spec.Containers[0].Env, corev1.EnvVar{Name: config.Env})}
	}
	sidecar := corev1.Container{Name: config.Container, Image: config.Image, Resources: config.Resources, SecurityContext: config.SecurityContext}
	if config.Mutate != nil {
		config.Mutate(object, &sidecar)
	}
	if config.Native {
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	if config.Native || config.RunsOnce {
		return operation{Op: "add", Path: specPath + "/initContainers", Value: append(spec.InitContainers, sidecar)}
	}
	return operation{Op: "add", Path: specPath + "/containers", Value: append(spec.Containers, sidecar)}
}
