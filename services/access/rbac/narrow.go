package rbac

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/nodeyard/nodeyard/services/access"
)

const (
	// Rights are never used once their first review is maxAge old. A request renews them from renewAfter on, without waiting for that.
	maxAge     = 30 * time.Second
	renewAfter = 20 * time.Second
	// After a failure, a subject is not reviewed again for so long.
	retryAfter = 2 * time.Second
	// scanTimeout includes the wait for other subjects' scans, and ends before a request's own deadline.
	scanTimeout = 40 * time.Second
	// scansAtOnce bounds the subjects for whom a request waits while all namespaces are reviewed.
	scansAtOnce = 2
	// A rescan is for namespaces that have been granted since. One runs at a time, with few reviews at once, and nobody waits for it.
	rescanReviewsAtOnce = 2
	rescanTimeout       = 5 * time.Minute
	maxSubjects         = 4096
)

// rights is what Kubernetes said of a subject. Each namespace in it has been allowed since asked.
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
			r.renew(ctx, key, s, known.candidates())
			return known
		}
	}
	select {
	case renewed := <-r.renew(ctx, key, s, nil):
		return renewed.Val.(rights)
	case <-ctx.Done():
		return rights{err: ctx.Err()}
	}
}

// candidates are the namespaces to ask about again. They are nil for a subject who saw all.
func (r rights) candidates() []string { return r.namespaces.List() }

// renew is shared by all of the subject's requests, and so outlasts the one that began it.
// With candidates it confirms only those, which is quick however many namespaces there are, and then has the others rescanned.
func (r *Reviewer) renew(ctx context.Context, key string, s subject, candidates []string) <-chan singleflight.Result {
	return r.reviewing.DoChan(key, func() (any, error) {
		ctx = context.WithoutCancel(ctx)
		found := r.review(ctx, s, candidates)
		r.rights.Add(key, found)
		if candidates != nil && found.err == nil && !found.namespaces.All() {
			r.rescanning.DoChan(key, func() (any, error) { return nil, r.rescan(ctx, key, s) })
		}
		return found, nil
	})
}

// review asks about all namespaces if there are no candidates.
func (r *Reviewer) review(ctx context.Context, s subject, candidates []string) rights {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	found, err := r.confirm(ctx, s, candidates)
	if err == nil && candidates == nil && !found.namespaces.All() {
		// The wait for a scan would use up the rights' time, so what the scan finds is confirmed afterwards.
		if candidates, err = r.scan(ctx, s, r.scans, reviewsAtOnce); err == nil {
			found, err = r.confirm(ctx, s, candidates)
		}
	}
	if err != nil {
		return rights{asked: r.clock.Now(), err: err}
	}
	return found
}

func (r *Reviewer) confirm(ctx context.Context, s subject, candidates []string) (found rights, err error) {
	found.asked = r.clock.Now()
	if found.mayPatchNodes, err = r.may(ctx, s, OnNode("patch", "")); err != nil {
		return found, err
	}
	if all, err := r.may(ctx, s, ListPods("")); all || err != nil {
		return found, err
	}
	allowed, err := r.listableAmong(ctx, s, candidates, reviewsAtOnce)
	found.namespaces = access.OnlyNamespaces(allowed...)
	return found, err
}

// rescan renews the rights again if it finds other namespaces than they have.
func (r *Reviewer) rescan(ctx context.Context, key string, s subject) error {
	ctx, cancel := context.WithTimeout(ctx, rescanTimeout)
	defer cancel()
	allowed, err := r.scan(ctx, s, r.rescans, rescanReviewsAtOnce)
	if err != nil {
		return err
	}
	if cached, isKnown := r.rights.Get(key); isKnown && cached.(rights).namespaces != access.OnlyNamespaces(allowed...) {
		<-r.renew(ctx, key, s, allowed)
	}
	return nil
}

// scan asks about each namespace, since Kubernetes lists a subject's rights only to one who impersonates it.
func (r *Reviewer) scan(ctx context.Context, s subject, turns *semaphore.Weighted, atOnce int) ([]string, error) {
	if err := turns.Acquire(ctx, 1); err != nil {
		return nil, errUnanswered(fmt.Errorf("too many callers wait for their namespaces to be reviewed: %w", err))
	}
	defer turns.Release(1)
	return r.listableAmong(ctx, s, r.cluster.Namespaces(), atOnce)
}

// listableAmong never returns nil.
func (r *Reviewer) listableAmong(ctx context.Context, s subject, namespaces []string, atOnce int) ([]string, error) {
	allowed := make([]bool, len(namespaces))
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(atOnce)
	for i, name := range namespaces {
		reviews.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return errUnanswered(err)
			}
			allowed[i], err = r.may(ctx, s, ListPods(name))
			return err
		})
	}
	err := reviews.Wait()
	return lo.Filter(namespaces, func(_ string, i int) bool { return allowed[i] }), err
}
