package rbac

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/nodeyard/nodeyard/services/access"
)

const (
	// Rights are never used once their first review is maxAge old. A request renews them from renewAfter on, without waiting for that.
	maxAge     = 30 * time.Second
	renewAfter = 20 * time.Second
	// After a failure, a subject is not reviewed again for so long.
	retryAfter  = 2 * time.Second
	scanTimeout = 15 * time.Second
	// scansAtOnce bounds the subjects whose namespaces are being reviewed one by one.
	scansAtOnce = 2
	maxSubjects = 4096
)

// rights is what Kubernetes said of a subject.
type rights struct {
	namespaces    access.Namespaces
	mayPatchNodes bool
	// asked is when the first review began, or when err happened.
	asked time.Time
	err   error
}

// Narrow limits a caller to the namespaces in which they may list pods. If Kubernetes can't say which, it returns a caller who sees none, and the error.
func (r *Reviewer) Narrow(ctx context.Context, caller access.Caller) (access.Caller, error) {
	if !r.Narrows(caller) {
		return caller, nil
	}
	found := r.rightsOf(ctx, r.subjectOf(caller))
	if found.err != nil {
		found.namespaces, found.mayPatchNodes = access.OnlyNamespaces(), false
	}
	caller.Scope.Namespaces, caller.MayNotPatchNodes = found.namespaces, !found.mayPatchNodes
	return caller, found.err
}

func (r *Reviewer) rightsOf(ctx context.Context, s subject) rights {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", s.user, s.groups))
	key := string(digest[:])
	if cached, found := r.rights.Get(key); found {
		known := cached.(rights)
		switch age := r.clock.Since(known.asked); {
		case known.err != nil && age < retryAfter, known.err == nil && age < renewAfter:
			return known
		case known.err == nil && age < maxAge:
			r.renew(ctx, key, s)
			return known
		}
	}
	select {
	case renewed := <-r.renew(ctx, key, s):
		return renewed.Val.(rights)
	case <-ctx.Done():
		return rights{err: ctx.Err()}
	}
}

// renew is shared by all of the subject's requests, and so outlasts the one that began it.
func (r *Reviewer) renew(ctx context.Context, key string, s subject) <-chan singleflight.Result {
	return r.reviewing.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scanTimeout)
		defer cancel()
		found := rights{asked: r.clock.Now()}
		if found.mayPatchNodes, found.err = r.may(ctx, s, OnNode("patch", "")); found.err == nil {
			found.namespaces, found.err = r.listableNamespaces(ctx, s)
		}
		if found.err != nil {
			found.asked = r.clock.Now()
		}
		r.rights.Add(key, found)
		return found, nil
	})
}

// listableNamespaces asks about each namespace, since Kubernetes lists a subject's rights only to one who impersonates it.
func (r *Reviewer) listableNamespaces(ctx context.Context, s subject) (access.Namespaces, error) {
	if all, err := r.may(ctx, s, ListPods("")); all || err != nil {
		return access.Namespaces{}, err
	}
	if err := r.scans.Acquire(ctx, 1); err != nil {
		return access.Namespaces{}, errUnanswered(fmt.Errorf("too many callers wait for their namespaces to be reviewed: %w", err))
	}
	defer r.scans.Release(1)

	names := slices.Clone(r.cluster.Namespaces())
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(reviewsAtOnce)
	for i, name := range names {
		reviews.Go(func() error {
			if err := ctx.Err(); err != nil {
				return errUnanswered(err)
			}
			allowed, err := r.may(ctx, s, ListPods(name))
			if !allowed {
				names[i] = ""
			}
			return err
		})
	}
	err := reviews.Wait()
	return access.OnlyNamespaces(slices.DeleteFunc(names, func(name string) bool { return name == "" })...), err
}
