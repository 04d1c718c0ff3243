package access

import (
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
)

var (
	errWrongToken   = fault.New(fault.Unauthenticated, "bad-token", "That token is not known here. Use a line of the tokens file, or the link that the server printed at its last start.")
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
	key, hash, tokens := limiterKey(address), hashOf(token), a.tokens.current.Load()
	failed := a.failuresOf(key)
	if failed.guesses.Tokens() < 1 {
		return Caller{}, errTooManyTries
	}
	if caller, found := tokens.callers[hash]; found {
		return caller, nil
	}
	a.addresses.Add(key, failed)
	if _, removed := tokens.removed[hash]; !removed && !slices.Contains(failed.wrong, hash) {
		failed.guesses.Allow()
		failed.wrong = append(failed.wrong[max(len(failed.wrong)+1-rememberedGuesses, 0):], hash)
	}
	if !failed.all.Allow() {
		return Caller{}, errTooManyTries
	}
	return Caller{}, errWrongToken
}

func (a *Attempts) failuresOf(key string) *failures {
	if known, found := a.addresses.Get(key); found {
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
