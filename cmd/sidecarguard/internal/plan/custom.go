package plan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// borrower uses the pod template of another workload, which may come later in the files.
type borrower struct {
	meta   *metav1.PartialObjectMetadata
	lender *corev1.ObjectReference
}

func referenceOf(meta *metav1.PartialObjectMetadata) model.Reference {
	return model.Reference{Namespace: meta.Namespace, APIVersion: meta.APIVersion, Kind: meta.Kind, Name: meta.Name}
}

// readOther takes the pod templates of an object of another kind, and names one that makes pods in some other way.
func (r *manifestReader) readOther(o *files.Object) error {
	pods := o.Pods()
	if pods == nil {
		return nil
	}
	meta, err := o.DecodeMeta()
	if err != nil {
		return err
	}
	if err := r.place(o, meta); err != nil {
		return err
	}
	var customs []cluster.Packed
	for i := range pods.Templates {
		customs = append(customs, cluster.Pack(cluster.NewCustom(meta, i, pods.Templates[i].Path, &pods.Templates[i].PodTemplateSpec)))
	}
	isNew, err := r.add(o, referenceOf(meta).Ref(), customs...)
	if isNew && pods.Borrowed != nil {
		r.borrowers = append(r.borrowers, borrower{meta, pods.Borrowed})
	}
	if isNew && pods.Unread != "" {
		r.notChecked = append(r.notChecked, NotChecked{Subject{Reference: referenceOf(meta)}, pods.Unread})
	}
	return err
}

func (r *manifestReader) resolveBorrowers() {
	for _, b := range r.borrowers {
		lender := model.Reference{Namespace: b.meta.Namespace, APIVersion: b.lender.APIVersion, Kind: b.lender.Kind, Name: b.lender.Name}
		if objects := r.first[lender.Ref()].objects; len(objects) > 0 {
			_, template := cluster.TemplateOf(objects[0].Unpack())
			r.workloads = append(r.workloads, cluster.Pack(cluster.NewCustom(b.meta, 0, "spec.workloadRef", template)))
			continue
		}
		r.notChecked = append(r.notChecked, NotChecked{Subject{Reference: referenceOf(b.meta)},
			fmt.Sprintf("Its pod template is that of %s, which is not among the files' workloads. Add it with --from.", text.Clip(cluster.Name(lender), 320))})
	}
}

// qualifyCustom says which of several templates a forecast is about, and blames none for what its controller may yet fill in.
func qualifyCustom(c *candidate, custom *cluster.Custom) {
	if c.row.NextPod == Refused && apiclient.InvalidFields(c.dryRun.Err) != "" {
		c.row.Forecast = forecastf(Unknown, "Its template is no valid pod as it stands, but its controller may complete it: %s.", text.Quote(c.dryRun.Result.Detail))
	}
	if len(c.Sets) > 1 && c.row.Message != "" {
		c.row.Message += fmt.Sprintf(" This is the pod of %s.", custom.Path())
	}
}
