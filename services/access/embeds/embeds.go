// Package embeds manages the read-only links by which portals frame a view.
package embeds

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/store"
)

const (
	maxLinks        = 1000
	prunedPerCreate = 100
)

var errNoLink = fault.New(fault.Unauthenticated, "link-invalid", "This link has expired, was revoked, or never existed. Ask a Nodeyard admin for a new one.")

// Link is a stored embed link. Its token is derived from its ID, and is not stored.
type Link struct {
	Spec
	ID      string    `json:"id"`
	By      string    `json:"by"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}

// Service makes, checks and revokes links.
type Service struct {
	key        access.Key
	secret     *portalSecret
	operations operation.Executor
	store      *store.Scope
	links      store.Collection[Link]
	mirror     *store.Mirror[Link, Link]
	// creating spares this replica's new links from conflicting with each other.
	creating sync.Mutex
}

// New loads the links. Run keeps them current.
func New(ctx context.Context, s *store.Scope, key access.Key, portals Portals, operations operation.Executor) (*Service, error) {
	links := store.NewCollection[Link](s, "embeds", 1)
	mirror, err := store.NewMirror(ctx, links, store.Whole)
	return &Service{key: key, secret: newPortalSecret(portals), operations: operations, store: s, links: links, mirror: mirror}, err
}

// Run follows other replicas' changes until ctx ends.
func (s *Service) Run(ctx context.Context) { s.mirror.Run(ctx) }

// Token is the secret in a link's address.
func (s *Service) Token(link Link) string { return link.ID + "." + s.key.Tag("embed", []byte(link.ID)) }

// Open returns the link that a token stands for, until it expires or is revoked.
func (s *Service) Open(token string) (Link, error) {
	if isJWT := strings.Count(token, ".") == 2; isJWT {
		return s.secret.open(token, time.Now())
	}
	id, _, _ := strings.Cut(token, ".")
	link, found := s.mirror.Get(id)
	if !found || link.expired() || subtle.ConstantTimeCompare([]byte(token), []byte(s.Token(link))) != 1 {
		return Link{}, errNoLink
	}
	link.HideTenants = link.HideTenants || s.AlwaysHidesTenants()
	return link, nil
}

// AlwaysHidesTenants holds while Kubernetes decides who sees which pods, since it knows nobody by a link.
func (s *Service) AlwaysHidesTenants() bool { return s.operations.RBAC.NarrowsAll() }

func (l Link) expired() bool { return time.Now().After(l.Expires) }

// List returns the links that have not expired, newest first.
func (s *Service) List() []Link {
	return s.mirror.Select(func(l Link) bool { return !l.expired() })
}

// Create makes a link.
func (s *Service) Create(ctx context.Context, caller access.Caller, request Request) (Link, error) {
	now := time.Now().UTC()
	link := Link{ID: store.NewID(now), By: caller.Name, Created: now}
	change := audit.Change{
		Action: "create-embed", Target: "embed/" + link.ID,
		Detail: fmt.Sprintf("View %s of %q.", cmp.Or(request.View, Nodes), request.Subject()),
	}
	err := s.operations.Do(ctx, caller, access.ManageLinks, change, func(ctx context.Context) (err error) {
		if request == (Request{}) {
			return fault.New(fault.Invalid, "bad-embed", `Say what the link shows, such as {"view": "nodes"} for all nodes.`)
		}
		if link.Spec, err = request.Check(); err != nil {
			return err
		}
		link.HideTenants = link.HideTenants || s.AlwaysHidesTenants()
		lifetime, err := request.lifetime()
		if err != nil {
			return err
		}
		link.Expires = now.Add(lifetime)
		s.creating.Lock()
		defer s.creating.Unlock()
		return store.Retry(ctx, func() error { return s.add(ctx, link) })
	})
	return link, err
}

// add conflicts if another replica has added a link that this one doesn't show yet.
func (s *Service) add(ctx context.Context, link Link) error {
	ops := []store.TxnOp{s.links.NoneWrittenAfter(s.mirror.Revision()), s.links.Put(link.ID, link)}
	if len(s.List()) >= maxLinks {
		return fault.New(fault.Conflict, "too-many-links", "There are %d embed links, which is the limit. Revoke one first.", maxLinks)
	}
	// Each new link clears out a few expired ones, so they never pile up.
	expired := s.mirror.Select(Link.expired)
	for _, old := range expired[:min(len(expired), prunedPerCreate)] {
		ops = append(ops, s.links.Delete(old.ID))
	}
	return s.commit(ctx, ops...)
}

// Revoke ends a link, and with it the sockets that it opened.
func (s *Service) Revoke(ctx context.Context, caller access.Caller, id string) error {
	change := audit.Change{Action: "revoke-embed", Target: "embed/" + id}
	return s.operations.Do(ctx, caller, access.ManageLinks, change, func(ctx context.Context) error {
		record, err := s.links.Get(ctx, id)
		if err != nil {
			return err
		}
		if record.Revision == 0 {
			return fault.New(fault.NotFound, "embed-not-found", "There is no embed link %q. It may be revoked already.", phrase.Clip(id, 64))
		}
		return s.commit(ctx, s.links.Delete(id))
	})
}

func (s *Service) commit(ctx context.Context, ops ...store.TxnOp) error {
	revision, err := s.store.Commit(ctx, ops...)
	s.mirror.WaitFor(ctx, revision)
	return err
}
