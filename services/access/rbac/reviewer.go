// Package rbac asks Kubernetes what a caller may see and do, by SubjectAccessReviews of their user and groups.
// Nodeyard still acts with its own credentials: it impersonates nobody.
package rbac

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

const (
	reviewTimeout = 8 * time.Second
	reviewsAtOnce = 8

	anonymousUser        = "system:anonymous"
	unauthenticatedGroup = "system:unauthenticated"
)

// The codes of a refusal, and of a review that failed.
const (
	CodeDenied     = "rbac-denied"
	CodeUnanswered = "authorization-unavailable"
)

// Cluster is what a Reviewer asks.
type Cluster struct {
	Review     func(context.Context, authorizationv1.SubjectAccessReviewSpec) (allowed bool, err error)
	Namespaces func() []string
}

// Reviewer narrows the roles. A nil Reviewer leaves them as they are.
type Reviewer struct {
	config  Config
	cluster Cluster
	clock   clock.PassiveClock

	// rights has the latest rights of each subject.
	rights                *lru.Cache
	reviewing, rescanning singleflight.Group
	scans, rescans        *semaphore.Weighted
}

// New returns a reviewer. It runs nothing in the background, except to renew the rights of callers who are active.
func New(config Config, cluster Cluster, clock clock.PassiveClock) *Reviewer {
	return &Reviewer{
		config: config, cluster: cluster, clock: clock, rights: lru.New(maxSubjects), scans: semaphore.NewWeighted(scansAtOnce), rescans: semaphore.NewWeighted(1),
	}
}

// NarrowsAll reports whether Kubernetes is asked about every caller.
func (r *Reviewer) NarrowsAll() bool { return r != nil && r.config.Mode == ByKubernetes }

// Narrows reports whether Kubernetes is asked about a caller. About its own users it always is.
func (r *Reviewer) Narrows(caller access.Caller) bool {
	return r.NarrowsAll() || r != nil && caller.IsKubernetesUser()
}

// subject is a caller as the API server would know them.
type subject struct {
	user   string
	groups []string
}

func (r *Reviewer) subjectOf(caller access.Caller) subject {
	if !caller.SignedIn {
		return subject{anonymousUser, []string{unauthenticatedGroup}}
	}
	if caller.IsKubernetesUser() {
		return subject{caller.Name, caller.Groups.List()}
	}
	s := subject{user: withPrefix(r.config.UserPrefix, caller.Name)}
	for _, group := range caller.Groups.List() {
		s.groups = append(s.groups, withPrefix(r.config.GroupsPrefix, group))
	}
	s.groups = append(s.groups, access.AuthenticatedGroup)
	return s
}

// withPrefix leaves Kubernetes' own names as they are, which the tokens file can give. It reads the prefix "-" as none, as the API server does.
func withPrefix(prefix, name string) string {
	if prefix == "-" || strings.HasPrefix(name, access.SystemPrefix) {
		return name
	}
	return prefix + name
}

func (r *Reviewer) may(ctx context.Context, s subject, action Action) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	attributes := authorizationv1.ResourceAttributes(action)
	allowed, err := r.cluster.Review(ctx, authorizationv1.SubjectAccessReviewSpec{User: s.user, Groups: s.groups, ResourceAttributes: &attributes})
	if err != nil {
		return false, errUnanswered(err)
	}
	return allowed, nil
}

func errUnanswered(cause error) error {
	return fault.New(fault.Unavailable, CodeUnanswered,
		"Kubernetes can't be asked what you may see and do, so nothing is shown or changed. Try again; the server's log has the cause.").Because(cause)
}

// Require asks afresh, and returns the refusal if the caller may not do one of the actions.
func (r *Reviewer) Require(ctx context.Context, caller access.Caller, actions ...Action) error {
	for _, action := range actions {
		if allowed, err := r.mayAll(ctx, caller, []Action{action}); !allowed {
			return cmp.Or(err, r.Refusal(caller, action.String()))
		}
	}
	return nil
}

// Refusal says that Kubernetes has denied something. The text completes "doesn't let the user …".
func (r *Reviewer) Refusal(caller access.Caller, text string) error {
	return fault.New(fault.Forbidden, CodeDenied, "Kubernetes doesn't let user %q %s.", r.subjectOf(caller).user, text)
}

// MayEach is for one action on many objects. To save reviews, it asks first about all objects, and then about whole namespaces.
func (r *Reviewer) MayEach(ctx context.Context, caller access.Caller, actions []Action) (bool, error) {
	everywhere, byNamespace := sets.New[Action](), map[Action][]Action{}
	for _, action := range actions {
		everywhere.Insert(action.Everywhere())
		inNamespace := action
		inNamespace.Name = ""
		byNamespace[inNamespace] = append(byNamespace[inNamespace], action)
	}
	if allowed, err := r.mayAll(ctx, caller, everywhere.UnsortedList()); allowed || err != nil {
		return allowed, err
	}
	for inNamespace, named := range byNamespace {
		allowed, err := r.mayAll(ctx, caller, []Action{inNamespace})
		if !allowed && err == nil {
			allowed, err = r.mayAll(ctx, caller, named)
		}
		if !allowed {
			return false, err
		}
	}
	return true, nil
}

func (r *Reviewer) mayAll(ctx context.Context, caller access.Caller, actions []Action) (bool, error) {
	if !r.Narrows(caller) || caller.IsPolicy {
		return true, nil
	}
	s := r.subjectOf(caller)
	var denied atomic.Bool
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(reviewsAtOnce)
	for _, action := range actions {
		reviews.Go(func() error {
			if denied.Load() {
				return nil
			}
			allowed, err := r.may(ctx, s, action)
			if !allowed {
				denied.Store(true)
			}
			return err
		})
	}
	err := reviews.Wait()
	return !denied.Load(), err
}
