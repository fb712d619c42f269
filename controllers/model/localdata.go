package model

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// scratchPaths are where programs put what they can do without.
var scratchPaths = []string{"/tmp", "/var/tmp", "/run", "/var/run", "/var/cache"}

// LocalVolume is a volume whose data goes with its pod, and may matter.
type LocalVolume struct {
	Name string
	// MountedBy names the containers that have it outside the scratch paths. It is empty if none mounts it at all.
	MountedBy []string
}

// IsEmptyDir also knows a manifest's volume of no type, which is yet to become one.
func IsEmptyDir(volume *corev1.Volume) bool {
	return volume.EmptyDir != nil || volume.VolumeSource == (corev1.VolumeSource{})
}

// LocalVolumes lists the disk-backed emptyDirs and the generic ephemeral volumes, but for those that are only scratch space.
func LocalVolumes(spec *corev1.PodSpec) (local []LocalVolume) {
	for i := range spec.Volumes {
		volume := &spec.Volumes[i]
		inMemory := volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumDefault
		if volume.Ephemeral == nil && (!IsEmptyDir(volume) || inMemory) {
			continue
		}
		// One that no container mounts may be for a container that is yet to be injected.
		if mountedBy, asScratch := mountsOf(spec, volume.Name); len(mountedBy) > 0 || !asScratch {
			local = append(local, LocalVolume{volume.Name, mountedBy})
		}
	}
	return local
}

func mountsOf(spec *corev1.PodSpec, volume string) (mountedBy []string, asScratch bool) {
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, mount := range container.VolumeMounts {
			switch {
			case mount.Name != volume:
			case isScratch(mount.MountPath):
				asScratch = true
			default:
				mountedBy = AddName(mountedBy, container.Name)
			}
		}
		if slices.ContainsFunc(container.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume }) {
			mountedBy = AddName(mountedBy, container.Name)
		}
	}
	return mountedBy, asScratch
}

func isScratch(mountPath string) bool {
	folder := path.Join("/", mountPath) + "/"
	return slices.ContainsFunc(scratchPaths, func(scratch string) bool { return strings.HasPrefix(folder, scratch+"/") })
}

// LocalData names the volumes that a pod's annotations do not free, as the cluster autoscaler reads them.
func LocalData(volumes []LocalVolume, annotations cel.Pairs) (names []string) {
	if len(volumes) == 0 || strings.EqualFold(annotations.Get(AutoscalerSafeToEvict), "true") {
		return nil
	}
	freed := strings.FieldsFunc(annotations.Get(AutoscalerSafeVolumes), func(r rune) bool { return r == ',' || r == ' ' })
	for _, volume := range volumes {
		if !slices.Contains(freed, volume.Name) {
			names = append(names, volume.Name)
		}
	}
	return names
}

// DiscardsData tells whether the requirement heals pods whatever their volumes hold.
func (r *Requirement) DiscardsData() bool {
	return r.Spec().Remediation.LocalData == v1alpha1.LocalDataDiscard
}
