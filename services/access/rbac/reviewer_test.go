package rbac

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

// The tests run on synctest's fake clock.

var vera = access.Caller{Name: "vera", Role: access.Viewer, SignedIn: true}

// apiServer allows the actions in rules to everyone, and takes a millisecond for each review.
type apiServer struct {
	mu                    sync.Mutex
	rules                 []Action
	err                   error
	reviews               []authorizationv1.SubjectAccessReviewSpec
	inFlight, maxInFlight int
}

func (a *apiServer) review(_ context.Context, spec authorizationv1.SubjectAccessReviewSpec) (bool, error) {
	a.change(func() {
		a.reviews = append(a.reviews, spec)
		a.inFlight++
		a.maxInFlight = max(a.maxInFlight, a.inFlight)
	})
	time.Sleep(time.Millisecond)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inFlight--
	asked := Action(*spec.ResourceAttributes)
	return slices.ContainsFunc(a.rules, func(rule Action) bool {
		return rule.Everywhere() == asked.Everywhere() && slices.Contains([]string{"", asked.Namespace}, rule.Namespace) && slices.Contains([]string{"", asked.Name}, rule.Name)
	}), a.err
}

func (a *apiServer) change(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit()
}

func newReviewer(config Config, namespaces int, rules ...Action) (*Reviewer, *apiServer) {
	server, names := &apiServer{rules: rules}, make([]string, namespaces)
	for i := range names {
		names[i] = fmt.Sprint("team-", i)
	}
	config.Mode = ByKubernetes
	return New(config, Cluster{Review: server.review, Namespaces: func() []string { return names }}, clock.RealClock{}), server
}

func TestWhomKubernetesIsAskedAbout(t *testing.T) {
	prefixes := Config{UserPrefix: "oidc:", GroupsPrefix: "team:"}
	for want, test := range map[string]struct {
		config Config
		caller access.Caller
	}{
		"vera [a b system:authenticated]":                           {Config{}, access.Requester("vera", access.NewGroups("b", "a"))},
		"oidc:vera [team:a system:authenticated]":                   {prefixes, access.Requester("vera", "a")},
		"system:serviceaccount:a:b [system:x system:authenticated]": {prefixes, access.Requester("system:serviceaccount:a:b", "system:x")},
		"system:anonymous [system:unauthenticated]":                 {prefixes, access.Caller{Name: "anonymous", Groups: "a"}},
	} {
		reviewer, server := newReviewer(test.config, 0)
		_ = reviewer.Require(t.Context(), test.caller, ListPods(""))
		if got := fmt.Sprint(server.reviews[0].User, " ", server.reviews[0].Groups); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestACallerSeesTheNamespacesWhereTheyMayListPods(t *testing.T) {
	for name, test := range map[string]struct {
		rules   []Action
		want    access.Namespaces
		reviews int
	}{
		"everywhere": {[]Action{ListPods(""), OnNode("patch", "")}, access.Namespaces{}, 2},
		"in two":     {[]Action{ListPods("team-2"), ListPods("team-0")}, access.OnlyNamespaces("team-0", "team-2"), 9},
		"nowhere":    {[]Action{EvictPod("", "")}, access.OnlyNamespaces(), 7},
	} {
		reviewer, server := newReviewer(Config{}, 3, test.rules...)
		caller, err := reviewer.Narrow(t.Context(), vera)
		if err != nil || caller.Scope.Namespaces != test.want || caller.MayNotPatchNodes == test.want.All() || len(server.reviews) != test.reviews {
			t.Errorf("%s: %+v, %v after %d reviews", name, caller, err, len(server.reviews))
		}
	}
}

func TestARightThatIsTakenAwayLastsThirtySecondsAtMost(t *testing.T) {
	for _, askEvery := range []time.Duration{time.Second, 15 * time.Second, 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			reviewer, server := newReviewer(Config{}, 3, ListPods("team-1"))
			began := time.Now()
			caller, _ := reviewer.Narrow(t.Context(), vera)
			server.change(func() { server.rules = nil })
			for caller.Scope.Namespaces != access.OnlyNamespaces() {
				if time.Since(began) >= 30*time.Second {
					t.Fatalf("asked every %s, the right is still there after %s", askEvery, time.Since(began))
				}
				time.Sleep(askEvery)
				caller, _ = reviewer.Narrow(t.Context(), vera)
			}
		})
	}
}

func TestAnActiveCallerWaitsOnlyForTheFirstReviews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reviewer, server := newReviewer(Config{}, 1000, ListPods("team-1"))
		_, _ = reviewer.Narrow(t.Context(), vera)
		for range 50 {
			time.Sleep(time.Second)
			asked := time.Now()
			if _, err := reviewer.Narrow(t.Context(), vera); err != nil || time.Since(asked) > 0 {
				t.Fatalf("it took %s: %v", time.Since(asked), err)
			}
		}
		synctest.Wait()
		if len(server.reviews) != 2+3*1003 {
			t.Errorf("%d reviews in 50 s", len(server.reviews))
		}
	})
}

func TestReviewsStayBoundedWithAThousandNamespaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tenants = 10
		reviewer, server := newReviewer(Config{}, 1000, ListPods("team-1"))
		var requests sync.WaitGroup
		for i := range 20 * tenants {
			requests.Go(func() {
				if caller, err := reviewer.Narrow(t.Context(), access.Requester(fmt.Sprint("tenant-", i%tenants), "")); err != nil || caller.Scope.Namespaces != access.OnlyNamespaces("team-1") {
					t.Errorf("%+v, %v", caller, err)
				}
			})
		}
		requests.Wait()
		if len(server.reviews) != tenants*1005 || server.maxInFlight > scansAtOnce*reviewsAtOnce+tenants {
			t.Errorf("%d reviews, %d at once", len(server.reviews), server.maxInFlight)
		}
	})
}

// Their scans take longer than rights are kept.
func TestManyTenantsAreAllAnsweredAndEachLosesARightInThirtySeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tenants = 100
		reviewer, server := newReviewer(Config{}, 4000, ListPods("team-1"))
		revoked := time.Now().Add(2 * time.Minute)
		time.AfterFunc(time.Until(revoked), func() { server.change(func() { server.rules = []Action{ListPods("team-2")} }) })
		var browsing sync.WaitGroup
		for i := range tenants {
			browsing.Go(func() {
				for sees := access.OnlyNamespaces(); sees != access.OnlyNamespaces("team-2"); time.Sleep(5 * time.Second) {
					caller, err := reviewer.Narrow(t.Context(), access.Requester(fmt.Sprint("tenant-", i), ""))
					sees = caller.Scope.Namespaces
					since := time.Since(revoked)
					if err != nil || since < 0 && sees != access.OnlyNamespaces("team-1") || since >= maxAge && sees.Matcher()("team-1") || since > 10*time.Minute {
						t.Errorf("%s after the change, tenant %d sees %v: %v", since, i, sees.List(), err)
						return
					}
				}
			})
		}
		browsing.Wait()
		time.Sleep(rescanTimeout)
	})
}

func TestAFailedReviewGrantsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reviewer, server := newReviewer(Config{}, 3, ListPods(""), OnNode("patch", ""))
		_, _ = reviewer.Narrow(t.Context(), vera)
		server.change(func() { server.err = errors.New("no answer") })
		if err := reviewer.Require(t.Context(), vera, OnNode("patch", "a")); !fault.Is(err, fault.Unavailable) {
			t.Errorf("a change gets %v", err)
		}
		time.Sleep(maxAge)
		before := len(server.reviews)
		for range 10 {
			if caller, err := reviewer.Narrow(t.Context(), vera); !fault.Is(err, fault.Unavailable) || caller.Scope.Namespaces != access.OnlyNamespaces() || !caller.MayNotPatchNodes {
				t.Fatalf("a read gets %+v, %v", caller, err)
			}
		}
		if len(server.reviews) != before+1 {
			t.Errorf("%d reviews were tried", len(server.reviews)-before)
		}
		server.change(func() { server.err = nil })
		time.Sleep(retryAfter)
		if caller, err := reviewer.Narrow(t.Context(), vera); err != nil || !caller.Scope.Namespaces.All() {
			t.Errorf("afterwards a read gets %+v, %v", caller, err)
		}
	})
}

func TestEveryPodOfADrainMustBeAllowed(t *testing.T) {
	evictions := []Action{EvictPod("a", "web-0"), EvictPod("a", "web-1"), EvictPod("b", "db-0")}
	for name, test := range map[string]struct {
		rules []Action
		want  bool
	}{
		"everywhere":             {[]Action{EvictPod("", "")}, true},
		"in both namespaces":     {[]Action{EvictPod("a", ""), EvictPod("b", "")}, true},
		"one of them by name":    {[]Action{EvictPod("a", ""), EvictPod("b", "db-0")}, true},
		"in one namespace":       {[]Action{EvictPod("a", "")}, false},
		"all but one, by name":   {[]Action{EvictPod("a", "web-0"), EvictPod("b", "")}, false},
		"deleting, not evicting": {[]Action{DeletePod("", "")}, false},
	} {
		reviewer, _ := newReviewer(Config{}, 0, test.rules...)
		if allowed, err := reviewer.MayEach(t.Context(), vera, evictions); allowed != test.want || err != nil {
			t.Errorf("%s: %v, %v", name, allowed, err)
		}
	}
	reviewer, _ := newReviewer(Config{UserPrefix: "oidc:"}, 0)
	if err := reviewer.Require(t.Context(), vera, evictions...); !fault.Is(err, fault.Forbidden) || !strings.Contains(err.Error(), `user "oidc:vera" create pods/eviction in namespace a`) {
		t.Errorf("the refusal is %v", err)
	}
}
