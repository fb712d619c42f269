package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
)

type invitation struct {
	Dir, BinDir, AdminToken, EtcdURL string
	APIServer                        netip.AddrPort
}

// Invitation is what another process needs to Join the cluster.
func (c *Cluster) Invitation() ([]byte, error) {
	return json.Marshal(invitation{c.Dir, c.BinDir, c.credentials.adminToken, c.etcdURL, c.APIServer.address})
}

// Join makes this process a guest of a cluster that another one runs. A guest has clients and the audit log, runs
// injectors, and steers the pods of the namespaces that its Kubelet serves. Nodes and programs stay the host's.
func Join(ctx context.Context, invited []byte) (_ *Cluster, err error) {
	var i invitation
	if err := json.Unmarshal(invited, &i); err != nil {
		return nil, fmt.Errorf("reading the invitation: %w", err)
	}
	c := &Cluster{Dir: i.Dir, BinDir: i.BinDir, guest: true, etcdURL: i.EtcdURL, credentials: &credentials{adminToken: i.AdminToken}}
	if c.credentials.certificate, err = os.ReadFile(c.path(certificateFile)); err != nil {
		return nil, err
	}
	if c.credentials.key, err = os.ReadFile(c.path(keyFile)); err != nil {
		return nil, err
	}
	if c.APIServer, err = c.apiServerAt(i.APIServer); err != nil {
		return nil, err
	}
	c.apiServers = []*APIServer{c.APIServer}
	if err := c.connect(); err != nil {
		return nil, err
	}
	if c.Kubelet, err = kubelet.Join(ctx, c.Clientset); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	c.onStop(c.Kubelet.Stop)
	return c, nil
}

// Guest tells whether another process runs the cluster.
func (c *Cluster) Guest() bool { return c.guest }
