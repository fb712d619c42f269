package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (c *Cluster) reserveEtcd() error {
	clients, err := c.ports.Reserve()
	if err != nil {
		return err
	}
	peers, err := c.ports.Reserve()
	c.etcdURL, c.etcdPeerURL = "http://"+clients.String(), "http://"+peers.String()
	return err
}

// StopControlPlane kills the controller manager, the first API server and etcd.
func (c *Cluster) StopControlPlane() {
	c.ControllerManager.Kill()
	c.APIServer.Stop()
	c.Etcd.Kill()
}

// StartControlPlane undoes StopControlPlane.
func (c *Cluster) StartControlPlane(ctx context.Context) error {
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if err := c.APIServer.Start(ctx); err != nil {
		return err
	}
	return c.StartControllerManager(ctx)
}

func (c *Cluster) startEtcd(ctx context.Context) (err error) {
	c.Etcd, err = c.launch("etcd", nil, c.program("etcd"), slices.Concat([]string{
		"--data-dir=" + c.path("etcd"),
		"--listen-client-urls=" + c.etcdURL,
		"--advertise-client-urls=" + c.etcdURL,
		"--listen-peer-urls=" + c.etcdPeerURL,
		"--initial-advertise-peer-urls=" + c.etcdPeerURL,
		"--initial-cluster=default=" + c.etcdPeerURL,
		"--unsafe-no-fsync",
		"--quota-backend-bytes=8589934592",
	}, c.options.EtcdFlags)...)
	if err != nil {
		return err
	}
	return c.Etcd.Await(ctx, func(ctx context.Context) error { return answersOK(ctx, c.etcdURL+"/health") })
}

// StartControllerManager runs kube-controller-manager, where it was left out or
// has been killed, and waits until it is at work.
func (c *Cluster) StartControllerManager(ctx context.Context) error {
	if c.ControllerManager != nil && c.ControllerManager.Running() {
		return errors.New("the controller manager is running already")
	}
	kubeconfig, err := c.APIServer.writeKubeconfig("controller-manager", c.credentials.controllerManagerToken)
	if err != nil {
		return err
	}
	c.ControllerManager, err = c.launch("kube-controller-manager", nil, c.program("kube-controller-manager"), slices.Concat([]string{
		"--kubeconfig=" + kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--use-service-account-credentials",
		"--service-account-private-key-file=" + c.path(signingKeyFile),
		"--root-ca-file=" + c.path(certificateFile),
		"--flex-volume-plugin-dir=" + c.path("flex-volumes"),
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	}, c.options.ControllerManagerFlags)...)
	if err != nil {
		return err
	}
	return c.awaitControllers(ctx)
}

// StartScheduler has the real kube-scheduler bind pods until stop is called. It binds none whose claims have no volume.
// The error is fs.ErrNotExist where BinDir lacks the program.
func (c *Cluster) StartScheduler() (stop func(), err error) {
	scheduler, err := c.launch("kube-scheduler", nil, c.program("kube-scheduler"), "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false")
	if err != nil {
		return nil, err
	}
	c.Kubelet.SetScheduling(false)
	return func() {
		scheduler.Kill()
		c.Kubelet.SetScheduling(true)
	}, nil
}

// awaitControllers has the garbage collector, the slowest to start, remove an
// orphan. The ServiceAccount that every pod needs must be there too.
func (c *Cluster) awaitControllers(ctx context.Context) error {
	orphan := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace:       metav1.NamespaceSystem,
		Name:            "orphan-" + rand.String(5),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "gone", UID: "gone"}},
	}}
	if err := c.Client.Create(ctx, orphan); err != nil {
		return err
	}
	return c.ControllerManager.Await(ctx, func(ctx context.Context) error {
		err := c.Client.Get(ctx, client.ObjectKeyFromObject(orphan), orphan)
		if err == nil {
			return errors.New("the garbage collector is not at work yet")
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		return c.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{})
	})
}

func answersOK(ctx context.Context, url string) error {
	_, err := fetch(ctx, url)
	return err
}

func fetch(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s: %s", url, response.Status, body)
	}
	return string(body), nil
}
