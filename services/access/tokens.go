package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/textfile"
)

const (
	reloadEvery        = time.Second
	rememberRemovedFor = 30 * 24 * time.Hour
)

// tokenHash stands in for a token, so that a lookup's timing says nothing about it.
type tokenHash [sha256.Size]byte

func hashOf(token string) tokenHash { return sha256.Sum256([]byte(token)) }

// Tokens are the bearer tokens that the server accepts.
type Tokens struct {
	path    string
	text    string
	current atomic.Pointer[tokenSet]
	// problem is why the file can't be used, or nil.
	problem atomic.Pointer[string]
}

// tokenSet is one reading of the file. It is immutable.
type tokenSet struct {
	callers map[tokenHash]Caller
	// removed has the last time at which each token was seen to leave the file.
	removed map[tokenHash]time.Time
}

// LoadTokens reads a tokens file. Run keeps it current.
func LoadTokens(path string) (*Tokens, error) {
	t := NoTokens()
	t.path = path
	err := t.reload()
	if err == nil && len(t.current.Load().callers) == 0 {
		err = errors.New("it holds no line of token,name,role")
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "bad-tokens-file", "The tokens file %s can't be used: %v.", path, err)
	}
	return t, nil
}

// NoTokens returns Tokens that accept nothing, until one is generated.
func NoTokens() *Tokens {
	t := &Tokens{}
	t.current.Store(&tokenSet{callers: map[tokenHash]Caller{}})
	return t
}

// GeneratedAdmin is the name of the admin whose token stands in for a tokens file.
const GeneratedAdmin = "admin"

// Generate adds a new token to Tokens that have no file. Call it before they are used.
func (t *Tokens) Generate(name string, role Role) string {
	token := rand.Text()
	t.current.Load().callers[hashOf(token)] = Caller{Name: name, Role: role, SignedIn: true}
	return token
}

// Lookup returns a token's owner.
func (t *Tokens) Lookup(token string) (Caller, bool) {
	caller, found := t.current.Load().callers[hashOf(token)]
	return caller, found
}

// Problem is why the file's last edit is not in force, or empty. It repeats no token.
func (t *Tokens) Problem() string { return ptr.Deref(t.problem.Load(), "") }

// Run rereads the file until ctx ends. It polls, because a mounted Secret
// changes by a swap of symbolic links that file watchers miss.
func (t *Tokens) Run(ctx context.Context) {
	for t.path != "" && background.Sleep(ctx, reloadEvery) {
		if err := t.reload(); err == nil {
			t.problem.Store(nil)
		} else if err.Error() != t.Problem() {
			t.problem.Store(new(err.Error()))
			slog.Error("the tokens file can't be used; the earlier tokens stay in force", "path", t.path, "cause", err)
		}
	}
}

func (t *Tokens) reload() error {
	text, err := textfile.Read(t.path)
	if err != nil || text == t.text {
		return err
	}
	callers, err := parseTokens(text)
	if err != nil {
		return err
	}
	t.text = text
	t.current.Store(t.current.Load().followedBy(callers, time.Now()))
	return nil
}

func (s *tokenSet) followedBy(callers map[tokenHash]Caller, now time.Time) *tokenSet {
	next := &tokenSet{callers: callers, removed: map[tokenHash]time.Time{}}
	for token, at := range s.removed {
		if now.Sub(at) < rememberRemovedFor {
			next.removed[token] = at
		}
	}
	for token := range s.callers {
		if _, stays := callers[token]; !stays {
			next.removed[token] = now
		}
	}
	return next
}
