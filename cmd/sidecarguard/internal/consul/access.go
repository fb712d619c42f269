package consul

import (
	"context"
	"fmt"
	"net/http"
	"slices"
)

const tokenAdvice = `set CONSUL_HTTP_TOKEN to one that may read node_prefix "" and service_prefix ""`

// access is how much of the catalog a client is shown. Consul leaves out the rest, and answers 200.
type access int

const (
	// accessUntold is that of a Consul that cannot be asked.
	accessUntold access = iota
	// accessOpen has no ACLs in its way.
	accessOpen
	// accessFull has the rules for all names. One for a single name may still deny it.
	accessFull
	accessPartial
	// accessMixed goes through an agent without ACLs to servers that have them.
	accessMixed
)

// gap says why part of the catalog may be hidden, or is empty.
func (a access) gap() string {
	return map[access]string{
		accessUntold:  "this Consul does not say what the token may read, so part of the catalog may be hidden",
		accessPartial: "the Consul token cannot see the whole catalog: " + tokenAdvice,
		accessMixed:   "this Consul agent has ACLs off and its servers have them on, so part of the catalog may be hidden: give a server's address",
	}[a]
}

// access follows the reads of the catalog. No documented call tells what a token
// may read, so this is the one that Consul's own web page makes.
func (c *Client) access(ctx context.Context) (access, error) {
	type check struct {
		Resource, Access string
		Allow            bool `json:",omitempty"`
	}
	asked := []check{{Resource: "node", Access: "read"}, {Resource: "service", Access: "read"}}
	var answers []check
	switch err := c.call(ctx, http.MethodPost, "/v1/internal/acl/authorize", asked, &answers); {
	case says(err, http.StatusUnauthorized, "ACL support disabled"):
		return c.accessWithoutACLs(ctx)
	case hasStatus(err, http.StatusNotFound):
		return accessUntold, nil
	case err != nil:
		return accessUntold, fmt.Errorf("asking Consul what the token may read: %w", err)
	case c.filtered.Load() || len(answers) != len(asked) || slices.ContainsFunc(answers, func(a check) bool { return !a.Allow }):
		return accessPartial, nil
	}
	return accessFull, nil
}

// accessWithoutACLs asks the servers, since an agent speaks only for its own setting. Those with ACLs
// refuse a token that does not exist, and those without ignore it.
func (c *Client) accessWithoutACLs(ctx context.Context) (access, error) {
	stranger := &Client{http: c.http, base: c.base, header: c.header.Clone(), scope: c.scope}
	stranger.header.Set(tokenHeader, "sidecarguard-checks-that-acls-are-off")
	switch err := stranger.call(ctx, http.MethodGet, "/v1/catalog/services", nil, &struct{}{}); {
	case c.filtered.Load() || says(err, http.StatusForbidden, "ACL not found"):
		return accessMixed, nil
	case err != nil:
		return accessUntold, fmt.Errorf("asking whether Consul's servers have ACLs off: %w", err)
	}
	return accessOpen, nil
}
