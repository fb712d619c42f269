package cache

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"

	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache/trim"
)

func TestAReflectorTakesLargerPagesAndFailsOnAnExpiredOne(t *testing.T) {
	g := NewWithT(t)
	requests := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.RawQuery
		page := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "web"}}}}
		switch r.URL.Query().Get("continue") {
		case "":
			page.Continue = "old"
		case "old":
			w.Header().Set("Content-Type", runtime.ContentTypeJSON)
			w.WriteHeader(http.StatusGone)
			_, _ = fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410, "metadata": {"continue": "new"}}`)
			return
		}
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		_ = protobuf.NewSerializer(nil, nil).Encode(page, w)
	}))
	c, err := apiclient.New(&rest.Config{Host: server.URL, WrapTransport: trim.Transport})
	g.Expect(err).NotTo(HaveOccurred())

	pods := &Reflector[*corev1.Pod, string]{Client: c, List: &corev1.PodList{}, Reduce: func(pod *corev1.Pod) string { return pod.Name }}
	_, err = pods.list(t.Context(), metav1.ListOptions{})
	server.Close()
	g.Expect(err).To(MatchError(apierrors.IsResourceExpired, "an expiry"))
	g.Expect(requests).To(HaveLen(2))
	g.Expect([]string{<-requests, <-requests}).To(Equal([]string{"limit=500", "continue=old&limit=2500"}))
}
