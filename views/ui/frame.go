// Package ui is what every page is made of: the layout, small parts, gauges, addresses and formats.
package ui

import (
	"context"
	"fmt"
	"strings"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/query"
)

// Frame is what every page knows besides its own content.
type Frame struct {
	query.Status
	Caller access.Caller
	Grants access.Grants
	// ReadOnly is set if the server changes nothing in the cluster.
	ReadOnly bool
	// Root is the path under which everything is served, and Base that of this cluster's pages. Neither has a last slash.
	Root, Base string
	// Clusters are all that the server has, if the caller has a role. AllClusters is set on the page about all of them.
	Clusters    []ClusterLink
	AllClusters bool
	// Here is the page's own address below Base, from which it refreshes and to which forms return.
	Here string
	// ByProxy is set if a proxy has signed the caller in.
	ByProxy bool
	// TokensProblem is why the last edit of the tokens file is not in force. Only admins are told.
	TokensProblem string
	// OverridableFreezes are those in force that the caller could go ahead despite. Only an admin has any.
	OverridableFreezes freeze.Set
	// Pools are set on the pages that offer them.
	Pools []query.Pool
	// Embed is set within a portal's frame, or its preview.
	Embed *EmbedFrame
}

func (f *Frame) path() string {
	path, _, _ := strings.Cut(f.Here, "?")
	return path
}

// listsRuns reports whether the page itself says how the maintenances stand.
func (f *Frame) listsRuns() bool {
	return f.path() == "/" || strings.HasPrefix(f.path(), "/maintenances")
}

// ClusterLink is a cluster, and what follows Root in its addresses.
type ClusterLink struct {
	query.Cluster
	Prefix string
}

// CallerKey differs whenever the name or the buttons on a page would.
func CallerKey(caller access.Caller) string {
	return fmt.Sprintf("%q %s %t %t %t", caller.Name, caller.Role, caller.SignedIn, caller.MayNotPatchNodes, caller.Scope.Namespaces.All())
}

// EmbedFrame leaves out navigation, links and actions.
type EmbedFrame struct {
	Theme string
	// Path is the link's own, below Base. It is empty for a preview.
	Path string
}

type frameKey struct{}

// WithFrame returns the context to render with.
func WithFrame(ctx context.Context, frame Frame) context.Context {
	return context.WithValue(ctx, frameKey{}, &frame)
}

// FrameOf returns the frame that WithFrame has put into the context.
func FrameOf(ctx context.Context) *Frame { return ctx.Value(frameKey{}).(*Frame) }

// Embedded reports whether the page is that of an embed link.
func Embedded(ctx context.Context) bool { return FrameOf(ctx).Embed != nil }

// IsTenant reports whether the caller sees the pods of only some namespaces.
func IsTenant(ctx context.Context) bool { return !FrameOf(ctx).Caller.Scope.Namespaces.All() }

// May hides the buttons that the caller could not use. The service decides again when one is used.
func May(ctx context.Context, permission access.Permission) bool {
	return !Embedded(ctx) && FrameOf(ctx).Grants.Allows(permission)
}

// Page is a page's place in the site.
type Page struct {
	Title   string
	Section string
	// Socket is the address below Base that says when to refresh, or empty.
	Socket string
}
