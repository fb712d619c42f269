package heal

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// templateUnknown tells that no owner has the template that a pod was made from.
func templateUnknown(pod *compliance.Pod) bool { return pod.Owner.Operator || pod.OldRevision }

// localData names the volumes whose data would go with a running pod.
func (f *facts) localData(pod *compliance.Pod) []string {
	if !pod.Runs || pod.Owner == nil {
		return nil
	}
	volumes := pod.Owner.LocalVolumes
	if read, found := f.volumes[pod.UID]; found {
		ofPod := func(container string) bool {
			return !slices.ContainsFunc(pod.Verdicts, func(v model.NamedVerdict) bool { return slices.Contains(v.Required, container) })
		}
		// The pod itself also has what injectors have added for their sidecars.
		volumes = slices.DeleteFunc(slices.Clone(read), func(v model.LocalVolume) bool {
			return len(v.MountedBy) > 0 && !slices.ContainsFunc(v.MountedBy, ofPod)
		})
	}
	return model.LocalData(volumes, pod.View.Annotations)
}

func losesData(c *candidate, pod *compliance.Pod, r *model.Requirement) objection {
	volumes := c.localData(pod)
	if len(volumes) == 0 {
		return none
	}
	return because("Pod %s would lose its data in volume %s, so it is left running. If that data can go, set remediation.localData to Discard in SidecarRequirement %s, or annotate the pod with %s. Otherwise replace the pod yourself.",
		pod.Name, text.List(volumes), r.Name, model.AutoscalerSafeToEvict+"=true")
}

func hasLocalData(c *candidate, v violation) objection {
	switch {
	case v.Requirement.DiscardsData():
		return none
	case v.pod == nil:
		return c.anyPod(func(c *candidate, pod *compliance.Pod) objection { return losesData(c, pod, v.Requirement) })
	}
	return losesData(c, v.pod, v.Requirement)
}

func restartLosesData(c *candidate, pod *compliance.Pod) objection {
	if len(pod.Owner.LocalVolumes) == 0 || slices.ContainsFunc(c.violated(), (*model.Requirement).DiscardsData) {
		return none
	}
	return losesData(c, pod, c.violations[0].Requirement)
}

// unknownVolumes names the pods that may go and have to be read themselves. A ready pod of another revision never goes.
func unknownVolumes(c *candidate) (needs Needs) {
	for _, v := range c.violations {
		if pod := v.pod; pod != nil && pod.Runs && !v.Requirement.DiscardsData() && templateUnknown(pod) && (pod.Owner.Operator || !pod.Ready) {
			if _, known := c.volumes[pod.UID]; !known {
				needs.Volumes = append(needs.Volumes, pod.Reference())
			}
		}
	}
	return needs
}

// beingRestored is for an init container that someone added to this very pod, as a restore does.
// An operator's pod is probed by a copy of itself, which cannot show that.
func beingRestored(c *candidate, pod *compliance.Pod) objection {
	for _, name := range pod.Startup().Initializing() {
		if _, kept := c.probe.Containers[name]; !kept && c.probe.Containers != nil || pod.Owner.Operator {
			return because("Pod %s has yet to finish init container %q, which its replacement may not have. It may be being restored. Let it finish, or replace the pod yourself.", pod.Name, name)
		}
	}
	return none
}
