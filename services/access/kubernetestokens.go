package access

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

const (
	// A token whose account or pod is gone works for so much longer.
	reviewLasts        = 10 * time.Second
	tokenReviewTimeout = 8 * time.Second
	tokenReviewsAtOnce = 8
	maxReviewedTokens  = 4096
)

// ReviewToken sends a TokenReview to one cluster.
type ReviewToken func(context.Context, authenticationv1.TokenReviewSpec) (authenticationv1.TokenReviewStatus, error)

// KubernetesTokens signs in those whom one cluster has given a token for Nodeyard's audience.
type KubernetesTokens struct {
	audience string
	roles    GroupRoles
	review   ReviewToken
	reviews  *semaphore.Weighted
	// users has the UserInfo of each token that has passed.
	users *cache.LRUExpireCache
}

// NewKubernetesTokens runs nothing in the background.
func NewKubernetesTokens(audience string, roles GroupRoles, review ReviewToken, clock cache.Clock) *KubernetesTokens {
	return &KubernetesTokens{
		audience: audience, roles: roles, review: review,
		reviews: semaphore.NewWeighted(tokenReviewsAtOnce), users: cache.NewLRUExpireCacheWithClock(maxReviewedTokens, clock),
	}
}

// IsJWT tells the tokens that Kubernetes issues from other secrets, which no cluster must be sent.
func IsJWT(token string) bool {
	return strings.HasPrefix(token, "eyJ") && strings.Count(token, ".") == 2
}

// Caller has a role only by a group, since any pod can get such a token.
func (k *KubernetesTokens) Caller(ctx context.Context, token string) (Caller, error) {
	user, err := k.userOf(ctx, token)
	if err != nil {
		return Caller{}, err
	}
	role, mapped := k.roles.roleOf(user.Groups)
	if !mapped {
		return Caller{}, errNoRole(user.Username)
	}
	return Caller{Name: user.Username, Role: role, SignedIn: true, Groups: NewGroups(slices.Concat(user.Groups, []string{AuthenticatedGroup})...)}, nil
}

func (k *KubernetesTokens) userOf(ctx context.Context, token string) (user authenticationv1.UserInfo, err error) {
	if known, found := k.users.Get(hashOf(token)); found {
		return known.(authenticationv1.UserInfo), nil
	}
	answer, err := k.ask(ctx, token)
	if err != nil {
		return user, fault.New(fault.Unavailable, "authorization-unavailable", "Kubernetes can't be asked whose token that is. Try again; the server's log has the cause.").Because(err)
	}
	// An authenticator that knows no audiences lets a token pass that was made for another.
	if !answer.Authenticated || !slices.Contains(answer.Audiences, k.audience) {
		return user, fault.New(fault.Unauthenticated, codeBadToken,
			"This cluster doesn't take that token for the audience %s. It may have expired, or be another cluster's. Make one with: kubectl create token ACCOUNT --audience %[1]s", k.audience)
	}
	k.users.Add(hashOf(token), answer.User, reviewLasts)
	return answer.User, nil
}

func (k *KubernetesTokens) ask(ctx context.Context, token string) (answer authenticationv1.TokenReviewStatus, err error) {
	ctx, cancel := context.WithTimeout(ctx, tokenReviewTimeout)
	defer cancel()
	if err := k.reviews.Acquire(ctx, 1); err != nil {
		return answer, err
	}
	defer k.reviews.Release(1)
	return k.review(ctx, authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{k.audience}})
}
