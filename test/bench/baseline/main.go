// Command baseline is what the benchmarks compare sidecarguard with: a plain
// controller-runtime pod cache, and a minimal validating webhook. It is a program
// of its own so that its memory and CPU time are its own.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "cache":
		err = cachePods(context.Background(), args[1])
	case len(args) == 6 && args[0] == "webhook":
		server := &http.Server{Addr: args[1], Handler: validate(args[4], args[5]), ReadHeaderTimeout: 10 * time.Second}
		err = server.ListenAndServeTLS(args[2], args[3])
	default:
		err = errors.New("usage: baseline cache KUBECONFIG | baseline webhook ADDRESS CERT KEY ANNOTATION CONTAINER")
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(2)
}

// cachePods prints "synced" once it holds every pod, and goes on watching.
func cachePods(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	pods, err := cache.New(config, cache.Options{})
	if err != nil {
		return err
	}
	informer, err := pods.GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return err
	}
	go func() {
		// WaitForCacheSync would round the time up to a tenth of a second.
		for !informer.HasSynced() {
			time.Sleep(5 * time.Millisecond)
		}
		fmt.Println("synced")
	}()
	return pods.Start(ctx)
}

func validate(annotation, container string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var pod corev1.Pod
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
			http.Error(w, "expected an AdmissionReview of a pod", http.StatusBadRequest)
			return
		}
		allowed := pod.Annotations[annotation] != "true" ||
			slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container })
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{
			TypeMeta: review.TypeMeta,
			Response: &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: allowed},
		})
	}
}
