package cluster

// EtcdURL is where the cluster's etcd serves its clients.
func (c *Cluster) EtcdURL() string { return c.etcdURL }
