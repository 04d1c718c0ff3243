package access

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// issuer is a cluster that gives every review the same answer.
type issuer struct {
	answer  authenticationv1.TokenReviewStatus
	err     error
	reviews int
	clock   *clocktesting.FakeClock
}

func (i *issuer) tokens() *KubernetesTokens {
	i.clock = clocktesting.NewFakeClock(time.Now())
	review := func(context.Context, authenticationv1.TokenReviewSpec) (authenticationv1.TokenReviewStatus, error) {
		i.reviews++
		return i.answer, i.err
	}
	return NewKubernetesTokens("nodeyard", GroupRoles{Operators: []string{"system:serviceaccounts:ci"}}, review, i.clock)
}

func passes(namespace string, audiences ...string) authenticationv1.TokenReviewStatus {
	user := authenticationv1.UserInfo{Username: "system:serviceaccount:" + namespace + ":a", Groups: []string{"system:serviceaccounts:" + namespace}}
	return authenticationv1.TokenReviewStatus{Authenticated: true, User: user, Audiences: audiences}
}

func TestATokenPassesOnlyIfTheAnswerNamesOurAudience(t *testing.T) {
	for name, c := range map[string]struct {
		issuer
		want string
	}{
		"ours":                  {issuer{answer: passes("ci", "nodeyard")}, "operator"},
		"the API server's":      {issuer{answer: passes("ci", "https://kubernetes.default.svc")}, "bad-token"},
		"none":                  {issuer{answer: passes("ci")}, "bad-token"},
		"ours, but no one's":    {issuer{answer: authenticationv1.TokenReviewStatus{Audiences: []string{"nodeyard"}}}, "bad-token"},
		"of a group of no role": {issuer{answer: passes("shop", "nodeyard")}, CodeNoRole},
		"with no answer":        {issuer{answer: passes("ci", "nodeyard"), err: errors.New("timeout")}, "authorization-unavailable"},
	} {
		caller, err := c.tokens().Caller(t.Context(), "token")
		got := string(caller.Role)
		if err != nil {
			got += fault.From(err).Code
		}
		if got != c.want || Requester(caller.Name, caller.Groups).IsKubernetesUser() != (err == nil) {
			t.Errorf("%s gives %+v and %v, want %s", name, caller, err, c.want)
		}
	}
}

func TestAReviewCountsForTenSeconds(t *testing.T) {
	cluster := &issuer{answer: passes("ci", "nodeyard")}
	tokens := cluster.tokens()
	for _, c := range []struct {
		after  time.Duration
		passes bool
	}{{0, true}, {9 * time.Second, true}, {2 * time.Second, false}} {
		cluster.clock.Step(c.after)
		if _, err := tokens.Caller(t.Context(), "token"); (err == nil) != c.passes {
			t.Errorf("%s later it gives %v", c.after, err)
		}
		cluster.answer.Authenticated = false
	}
}

func TestAnAddressCannotHaveManyBadTokensReviewed(t *testing.T) {
	cluster := &issuer{}
	tokens, attempts := cluster.tokens(), NewAttempts(NoTokens())
	for i := range 3 * failureBurst {
		_, _ = attempts.TryWith(t.Context(), tokens, "192.0.2.1", fmt.Sprint("token", i))
	}
	if cluster.reviews > failureBurst+1 {
		t.Errorf("the cluster has made %d reviews", cluster.reviews)
	}
}

func TestNothingButAReviewMakesAUserOfKubernetesOrGivesTheRoleOfItsGroups(t *testing.T) {
	callers, err := parseTokens("a-token,ana,admin,system:authenticated sre")
	if caller := callers[hashOf("a-token")]; err != nil || caller.Groups != "sre" || caller.IsKubernetesUser() {
		t.Errorf("the tokens file gives %+v, %v", caller, err)
	}
	roles := GroupRoles{Admins: []string{"system:serviceaccounts:ci"}, Viewers: []string{"staff"}}.OfPeople()
	if role, _ := roles.roleOf([]string{"system:serviceaccounts:ci", "staff"}); role != Viewer {
		t.Errorf("a provider's groups give the role %s", role)
	}
}
