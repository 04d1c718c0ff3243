package access

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

const (
	failureBurst        = 10
	failureInterval     = 6 * time.Second
	maxTrackedAddresses = 10_000
	rememberedGuesses   = 32

	codeBadToken = "bad-token"
)

var (
	errWrongToken   = fault.New(fault.Unauthenticated, codeBadToken, "That token is not known here. Use a line of the tokens file, or the link that the server printed at its last start.")
	errTooManyTries = fault.New(fault.TooMany, "too-many-attempts", "Too many sign-ins from this address have failed. Wait a minute and try again.")
)

// Attempts checks tokens, and slows down an address that keeps guessing.
type Attempts struct {
	tokens    *Tokens
	mu        sync.Mutex
	addresses *lru.Cache
}

// failures are the failed sign-ins from one address. A token that is sent again is no guess, so a script that retries one shuts nobody else out.
type failures struct {
	guesses, all *rate.Limiter
	// wrong are its latest guesses.
	wrong []tokenHash
}

// NewAttempts guards the given tokens.
func NewAttempts(tokens *Tokens) *Attempts {
	return &Attempts{tokens: tokens, addresses: lru.New(maxTrackedAddresses)}
}

// Try returns the token's owner. Past the limit of guesses it refuses valid tokens too,
// or the answer would still reveal whether a guess was right.
func (a *Attempts) Try(address, token string) (Caller, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.failuresOf(address).guesses.Tokens() < 1 {
		return Caller{}, errTooManyTries
	}
	if caller, found := a.tokens.Lookup(token); found {
		return caller, nil
	}
	return Caller{}, a.countFailure(address, token, errWrongToken)
}

// TryWith is Try for a token that a cluster has issued. So one address can't have many reviews made.
func (a *Attempts) TryWith(ctx context.Context, issuer *KubernetesTokens, address, token string) (Caller, error) {
	if a.hasNoGuessLeft(address) {
		return Caller{}, errTooManyTries
	}
	caller, err := issuer.Caller(ctx, token)
	if !fault.Is(err, fault.Unauthenticated) {
		return caller, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return Caller{}, a.countFailure(address, token, err)
}

func (a *Attempts) hasNoGuessLeft(address string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.failuresOf(address).guesses.Tokens() < 1
}

// countFailure returns the refusal, or errTooManyTries in its place.
func (a *Attempts) countFailure(address, token string, refusal error) error {
	failed, hash := a.failuresOf(address), hashOf(token)
	a.addresses.Add(limiterKey(address), failed)
	if _, removed := a.tokens.current.Load().removed[hash]; !removed && !slices.Contains(failed.wrong, hash) {
		failed.guesses.Allow()
		failed.wrong = append(failed.wrong[max(len(failed.wrong)+1-rememberedGuesses, 0):], hash)
	}
	if !failed.all.Allow() {
		return errTooManyTries
	}
	return refusal
}

func (a *Attempts) failuresOf(address string) *failures {
	if known, found := a.addresses.Get(limiterKey(address)); found {
		return known.(*failures)
	}
	every := rate.Every(failureInterval)
	return &failures{guesses: rate.NewLimiter(every, failureBurst), all: rate.NewLimiter(every, failureBurst)}
}

// limiterKey treats an IPv6 /64 as one address, since one machine can have all of it.
func limiterKey(address string) string {
	if ip, err := netip.ParseAddr(address); err == nil && ip.Unmap().Is6() {
		return netip.PrefixFrom(ip, 64).Masked().String()
	}
	return address
}
