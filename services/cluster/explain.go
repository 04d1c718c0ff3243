package cluster

import (
	"errors"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
)

// Explain turns the error of a Kubernetes request into one that a person can act on.
func (c *Connection) Explain(err error, verb, resource string) *fault.Error {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	var explained *fault.Error
	switch {
	case apierrors.IsUnauthorized(err):
		explained = fault.New(fault.Unavailable, "credentials-rejected",
			"Cluster %s: credentials rejected. Renew the ones in Nodeyard's kubeconfig.", c.Name)
	case LacksPermission(err):
		explained = c.MissingPermission(verb, resource)
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		explained = fault.New(fault.Conflict, "cluster-refused", "Cluster %s refused to %s %s: %v.", c.Name, verb, resource, err)
	case answered:
		explained = fault.New(fault.Unavailable, "cluster-error", "Cluster %s could not %s %s: %v.", c.Name, verb, resource, err)
	default:
		explained = fault.New(fault.Unavailable, "cluster-unreachable",
			"Cluster %s can't be reached at %s: %s. Check the network and the kubeconfig.", c.Name, c.server(), outbound.ErrorText(err))
	}
	return explained.Because(err)
}

// MissingPermission names what Nodeyard's own Kubernetes user may not do.
func (c *Connection) MissingPermission(verb, resource string) *fault.Error {
	return fault.New(fault.Forbidden, "missing-permission",
		"Nodeyard's Kubernetes user may not %s %s in cluster %s. Grant that permission to it.", verb, resource, c.Name)
}

// LacksPermission tells the authorizer's 403 from that of an admission rule.
func LacksPermission(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot ") && strings.Contains(err.Error(), ` resource "`)
}

// NoSuchNode is the error for a node that the cluster doesn't have.
func NoSuchNode(name string) *fault.Error {
	return fault.New(fault.NotFound, "node-not-found", "The cluster has no node named %q. It may have been removed; see the list of nodes.", name)
}

// server leaves out any password in the address.
func (c *Connection) server() string {
	if address, err := url.Parse(c.Config.Host); err == nil {
		return address.Redacted()
	}
	return c.Config.Host
}
