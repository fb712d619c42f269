package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
)

// What a user would ask jq: how many pods ask and lack the sidecar, and how many templates ask.
const (
	jqViolators = `[.items[] | select(.kind == "Pod" and .metadata.annotations["` + fleet.Annotation + `"] == "true" and all(.spec.containers[]; .name != "` + fleet.Sidecar + `"))] | length`
	jqAsking    = `[.items[] | select(.spec.template.metadata.annotations["` + fleet.Annotation + `"] == "true")] | length`
)

// onFiles times scan on a dump of the cluster, and plan on the manifests of as many Deployments.
func (s *commandBench) onFiles(ctx context.Context) error {
	if _, err := exec.LookPath("jq"); err != nil {
		return fmt.Errorf("%w: it is the baseline for JSON files", err)
	}
	dump, violatingPods, dumpErr := s.save("dump", func(add func(client.Object)) error { return s.dump(ctx, add) })
	manifests, _, manifestsErr := s.save("manifests", func(add func(client.Object)) error {
		for app := range s.fleet.Apps {
			namespace, name := fleet.Name(app)
			add(fleet.Deployment(namespace, name, s.fleet.KeyOf(app), 2))
		}
		return nil
	})
	rule, err := s.saveRequirement()
	if err := errors.Join(dumpErr, manifestsErr, err); err != nil {
		return err
	}
	violators := fmt.Sprintf(`"violatingWorkloads": %d,`, s.fleet.Violating)
	return errors.Join(
		s.onFile(ctx, "scan --from", dump, jqViolators, violatingPods, violators, "scan", "-f", rule, "-o", "json", "--from"),
		s.onFile(ctx, "plan --offline", manifests, jqAsking, s.fleet.Asking, `"nextPod": "Unknown"`, "plan", "-f", rule, "-o", "json", "--offline", "--from"))
}

// onFile compares a command with jq on the JSON, and with kubectl's reading of the YAML.
func (s *commandBench) onFile(ctx context.Context, name, stem, query string, answer int, prints string, words ...string) error {
	jq, jqErr := s.run(ctx, fmt.Sprintln(answer), "jq", query, stem+".json")
	kubectl, kubectlErr := s.run(ctx, "deployment.apps/", "kubectl", "annotate", "--local", "-o", "name", "-f", stem+".yaml", "read=true")
	if err := errors.Join(jqErr, kubectlErr); err != nil {
		return err
	}
	return errors.Join(
		s.compare(ctx, name+", JSON", peer{"jq", jq, timeShare, memoryShare}, prints, append(words, stem+".json")...),
		s.compare(ctx, name+", YAML", peer{"kubectl --local", kubectl, timeShare, memoryShare}, prints, append(words, stem+".yaml")...))
}

// manyLabels shows that a namespace's labels are not gone through for each of its workloads.
func (s *commandBench) manyLabels(ctx context.Context) error {
	const workloads, labels = 400, 2000
	var took [2]usage
	for i, count := range []int{0, labels} {
		stem, _, err := s.save("labelled", func(add func(client.Object)) error {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
			for n := range count {
				metav1.SetMetaDataLabel(&namespace.ObjectMeta, fmt.Sprint("example.com/label-", n), "true")
			}
			add(namespace)
			for app := range workloads {
				add(fleet.Deployment(namespace.Name, fmt.Sprint("app-", app), "", 1))
			}
			return nil
		})
		if err == nil {
			took[i], err = s.run(ctx, fmt.Sprint(`"scannedDeployments": `, workloads), s.program, "scan", "-o", "json", "--from", stem+".json")
		}
		if err != nil {
			return err
		}
	}
	s.add(compared(fmt.Sprintf("scan, %d workloads in a namespace with %d labels", workloads, labels), took[1].took, took[0].took, "with none", steadyGrowth))
	return nil
}

func (s *commandBench) saveRequirement() (string, error) {
	r, path := requirement(v1alpha1.ActionWarn, v1alpha1.ModeReport), filepath.Join(s.Dir, "requirement.yaml")
	r.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("SidecarRequirement"))
	text, err := yaml.Marshal(r)
	return path, errors.Join(err, os.WriteFile(path, text, 0o600))
}

func (s *commandBench) dump(ctx context.Context, add func(client.Object)) (err error) {
	lists := []client.ObjectList{&corev1.NamespaceList{}, &corev1.PodList{}}
	for _, kind := range model.Kinds {
		lists = append(lists, kind.NewList())
	}
	for _, list := range lists {
		err = errors.Join(err, apiclient.Each(ctx, s.Client, list, add))
	}
	return err
}

// save writes a List as kubectl does, to STEM.json and STEM.yaml. It counts the pods that lack their sidecar.
func (s *commandBench) save(name string, objects func(add func(client.Object)) error) (stem string, violatingPods int, err error) {
	stem = filepath.Join(s.Dir, name)
	jsonFile, jsonErr := os.Create(stem + ".json")
	yamlFile, yamlErr := os.Create(stem + ".yaml")
	if err := errors.Join(jsonErr, yamlErr); err != nil {
		return "", 0, err
	}
	asJSON, asYAML := bufio.NewWriter(jsonFile), bufio.NewWriter(yamlFile)
	fmt.Fprint(asJSON, "{\n    \"apiVersion\": \"v1\",\n    \"items\": [")
	fmt.Fprint(asYAML, "apiVersion: v1\nitems:\n")
	separator := ""
	listErr := objects(func(object client.Object) {
		if pod, isPod := object.(*corev1.Pod); isPod && pod.Annotations[fleet.Annotation] != "" && len(pod.Spec.Containers) == 1 {
			violatingPods++
		}
		kind, kindErr := apiutil.GVKForObject(object, apiclient.Scheme())
		object.GetObjectKind().SetGroupVersionKind(kind)
		object.SetManagedFields(nil)
		indented, jsonErr := json.MarshalIndent(object, "        ", "    ")
		item, yamlErr := yaml.Marshal([]client.Object{object})
		fmt.Fprintf(asJSON, "%s\n        %s", separator, indented)
		fmt.Fprintf(asYAML, "%s", item)
		separator, err = ",", errors.Join(err, kindErr, jsonErr, yamlErr)
	})
	fmt.Fprint(asJSON, "\n    ],\n    \"kind\": \"List\"\n}\n")
	fmt.Fprint(asYAML, "kind: List\n")
	return stem, violatingPods, errors.Join(err, listErr, asJSON.Flush(), asYAML.Flush(), jsonFile.Close(), yamlFile.Close())
}
