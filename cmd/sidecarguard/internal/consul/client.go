package consul

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	tokenHeader   = "X-Consul-Token"
	readsAtOnce   = 8
	maxReplyBytes = 64 << 20
)

// Client makes the few calls that are needed. Consul's own client would link
// 16 more modules into the controller, which shares this binary.
//
// That client, at 1.34.4, alone adds 277 KB to the unstripped amd64 binary, where this whole command adds 168 KB.
// Neither changes resting memory by more than the noise of 1 MiB. Each was built with and without, and memory is
// the median VmRSS of five idle starts.
type Client struct {
	http   *http.Client
	base   string
	header http.Header
	// scope holds Consul Enterprise's namespace and partition.
	scope url.Values
	// filtered is set once Consul says that the token hid part of a reply.
	filtered atomic.Bool
}

// node and service have the field names of Consul's API.
type node struct {
	Node, Address string
	Meta          map[string]string
}

type service struct {
	ID, Service          string
	Address              string            `json:",omitempty"`
	Meta                 map[string]string `json:",omitempty"`
	Namespace, Partition string            `json:",omitempty"`
	ModifyIndex          uint64
}

// statusError is any reply but 200.
type statusError struct {
	code int
	body []byte
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%d %s: %.300s", e.code, http.StatusText(e.code), bytes.TrimSpace(e.body))
}

func hasStatus(err error, code int) bool { return says(err, code, "") }

// says tells whether a reply has that status and these words of Consul's. A proxy in front may give the status too.
func says(err error, code int, words string) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.code == code && bytes.Contains(status.body, []byte(words))
}

func (c *Client) call(ctx context.Context, method, path string, body, reply any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, &payload)
	if err != nil {
		return err
	}
	request.Header = c.header.Clone()
	if method == http.MethodGet {
		// A server that has lost its leadership must not answer from its own state.
		request.URL.RawQuery = "consistent&" + c.scope.Encode()
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return &statusError{response.StatusCode, data}
	case len(data) > maxReplyBytes:
		return fmt.Errorf("the reply is larger than the limit of %d MiB", maxReplyBytes>>20)
	}
	if response.Header.Get("X-Consul-Results-Filtered-By-ACLs") == "true" {
		c.filtered.Store(true)
	}
	if err := json.Unmarshal(data, reply); err != nil {
		return fmt.Errorf("the reply is not Consul's: %w", err)
	}
	return nil
}

// entries reads the whole catalog, and keeps what consul-k8s registered for pods.
func (c *Client) entries(ctx context.Context) ([]entry, error) {
	var nodes []node
	if err := c.call(ctx, http.MethodGet, "/v1/catalog/nodes", nil, &nodes); err != nil {
		return nil, fmt.Errorf("listing Consul's nodes: %w", err)
	}
	// Every catalog has its servers' nodes.
	if len(nodes) == 0 {
		return nil, errors.New("the Consul token sees no node, so nothing was checked: " + tokenAdvice)
	}
	byNode := make([][]entry, len(nodes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, n := range nodes {
		group.Go(func() (err error) {
			byNode[i], err = c.entriesOn(ctx, n.Node)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(byNode...), err
}

func (c *Client) entriesOn(ctx context.Context, name string) ([]entry, error) {
	// The reply is null for a node that has gone meanwhile.
	var reply struct {
		Node     node
		Services []service
	}
	if err := c.call(ctx, http.MethodGet, "/v1/catalog/node-services/"+url.PathEscape(name), nil, &reply); err != nil {
		return nil, fmt.Errorf("listing the services of Consul node %s: %w", name, err)
	}
	var entries []entry
	for _, s := range reply.Services {
		if e := (entry{reply.Node, s}); e.isForPod() {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

func (c *Client) hasLiveAgent(ctx context.Context, name string) (bool, error) {
	type check struct{ CheckID, Status string }
	var checks []check
	if err := c.call(ctx, http.MethodGet, "/v1/health/node/"+url.PathEscape(name), nil, &checks); err != nil {
		return false, fmt.Errorf("reading the health of Consul node %s: %w", name, err)
	}
	return slices.Contains(checks, check{"serfHealth", "passing"}), nil
}

var errChanged = errors.New("the entry changed meanwhile")

// remove deletes an entry with its checks, unless it has changed since it was read.
// It does not use /v1/catalog/deregister, which has no such condition and can remove a whole node.
func (c *Client) remove(ctx context.Context, e entry) error {
	type operation struct {
		Verb, Node string
		Service    service
	}
	s := e.service
	s.Address, s.Meta = "", nil
	err := c.call(ctx, http.MethodPut, "/v1/txn", []struct{ Service operation }{{operation{"delete-cas", e.node.Node, s}}}, &struct{}{})
	if !hasStatus(err, http.StatusConflict) {
		return err
	}
	// An entry that has changed, one that is already gone and a denied token all give this status.
	now, readErr := c.entriesOn(ctx, e.node.Node)
	switch i := slices.IndexFunc(now, func(other entry) bool { return other.ID == e.ID }); {
	case readErr != nil:
		return errors.Join(err, readErr)
	case i < 0:
		return nil
	case now[i].ModifyIndex != e.ModifyIndex:
		return errChanged
	case says(err, http.StatusConflict, "Permission denied"):
		return fmt.Errorf("the token needs service:write; Consul answered %w", err)
	}
	return fmt.Errorf("the transaction failed with %w", err)
}
