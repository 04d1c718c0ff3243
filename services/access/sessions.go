package access

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/gorilla/securecookie"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/store"
)

const (
	sessionPurpose = "session"
	// A generated token changes at each start, and its sessions outlive it.
	fromGeneratedToken = "generated"
	// A cookie holds 4 KB, of which its encoding leaves half. Longer lists of groups go in the store.
	maxGroupsInCookie = 800
)

// session is the content of the cookie.
type session struct {
	ID      string    `json:"id"`
	Began   time.Time `json:"began"`
	Expires time.Time `json:"expires"`
	// Token is a tag of the token that signed in. Its line in the file gives
	// the name and role on each request, so an edit takes effect at once.
	Token string `json:"token,omitempty"`
	// Name and Groups are from the identity provider; the role follows from the flags in force.
	Name   string   `json:"name,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// ForRBAC is set if Name is fit to ask Kubernetes about. All of the groups are then in AllGroups, or stored under GroupsKey.
	ForRBAC   bool   `json:"forRBAC,omitempty"`
	AllGroups Groups `json:"allGroups,omitempty"`
	GroupsKey string `json:"groupsKey,omitempty"`
}

// SessionConfig holds the settings of sessions.
type SessionConfig struct {
	Lifetime time.Duration `name:"session-lifetime" group:"Sign-in" default:"12h" help:"How long a sign-in lasts."`
	Roles    GroupRoles    `embed:""`
	// ForRBAC is set if Kubernetes is asked what each caller may do.
	ForRBAC bool `kong:"-"`
}

// Sessions issues and checks signed cookies.
type Sessions struct {
	config SessionConfig
	key    Key
	codec  *securecookie.SecureCookie
	tokens *Tokens

	store          store.ServerScope
	signOuts       store.Collection[time.Time]
	signedOut      *store.Mirror[time.Time, time.Time]
	groupLists     store.Collection[Groups]
	storedGroups   *store.Mirror[Groups, Groups]
	tokenHistories store.Collection[tokenHistory]
	tokenHistory   *store.Mirror[tokenHistory, tokenHistory]
}

// NewSessions loads what the store knows of sessions. Run keeps it current.
func NewSessions(ctx context.Context, config SessionConfig, scope store.ServerScope, key Key, tokens *Tokens) (_ *Sessions, err error) {
	s := &Sessions{
		config: config, key: key, codec: key.codec(sessionPurpose, config.Lifetime), tokens: tokens, store: scope,
		signOuts:       store.NewCollection[time.Time](scope.Scope, "sign-outs", 1),
		groupLists:     store.NewCollection[Groups](scope.Scope, "session-groups", 1),
		tokenHistories: store.NewCollection[tokenHistory](scope.Scope, "token-history", 1),
	}
	if s.signedOut, err = store.NewMirror(ctx, s.signOuts, store.Whole); err != nil {
		return nil, err
	}
	if s.storedGroups, err = store.NewMirror(ctx, s.groupLists, store.Whole); err != nil {
		return nil, err
	}
	s.tokenHistory, err = store.NewMirror(ctx, s.tokenHistories, store.Whole)
	return s, err
}

// Run follows the other replicas until ctx ends.
func (s *Sessions) Run(ctx context.Context) {
	background.All(ctx, s.signedOut.Run, s.storedGroups.Run, s.tokenHistory.Run, s.recordRemovals)
}

// Lifetime is how long a session lasts.
func (s *Sessions) Lifetime() time.Duration { return s.config.Lifetime }

// TokensProblem is why the last edit of the tokens file is not in force, or empty.
func (s *Sessions) TokensProblem() string { return s.tokens.Problem() }

// CookieName is the name of the session cookie.
func (s *Sessions) CookieName() string { return s.key.CookieName(sessionPurpose) }

// BeginWithToken returns the cookie for the owner of a valid token.
func (s *Sessions) BeginWithToken(token string) (string, error) {
	return s.begin(session{Token: s.tagOf(hashOf(token))})
}

// beginAs returns the cookie for someone whom the identity provider has named.
func (s *Sessions) beginAs(ctx context.Context, name string, groups []string) (string, error) {
	content := session{Name: name, Groups: s.config.Roles.withRole(groups), ForRBAC: s.config.ForRBAC}
	if len(content.Groups) == 0 {
		return "", errNoRole(name)
	}
	if !s.config.ForRBAC {
		return s.begin(content)
	}
	all, err := externalGroups(groups)
	if err := checkExternalUser(name); err != nil {
		return "", err
	}
	if err != nil {
		return "", err
	}
	if len(all) <= maxGroupsInCookie {
		content.AllGroups = all
	} else if content.GroupsKey, err = s.storeGroups(ctx, all); err != nil {
		return "", err
	}
	return s.begin(content)
}

// storeGroups keeps one copy of a list for all the sessions that end within an hour. The keys sort by expiry.
func (s *Sessions) storeGroups(ctx context.Context, groups Groups) (key string, err error) {
	now := time.Now()
	key = store.IDFloor(now.Add(s.config.Lifetime).Truncate(time.Hour)) + "-" + s.key.Tag("groups", []byte(groups))
	expired := store.Range{To: store.IDFloor(now.Add(-2 * time.Hour))}
	revision, err := s.store.Commit(ctx, s.groupLists.Put(key, groups), s.groupLists.DeleteRange(expired))
	s.storedGroups.WaitFor(ctx, revision)
	return key, err
}

func (s *Sessions) begin(content session) (string, error) {
	content.Began = time.Now()
	content.Expires = content.Began.Add(s.config.Lifetime)
	// Sign-outs then sort by expiry, and the expired ones go in one step.
	content.ID = store.IDFloor(content.Expires) + "-" + rand.Text()
	return s.codec.Encode(sessionPurpose, content)
}

func (s *Sessions) tagOf(token tokenHash) string {
	if s.tokens.path != "" {
		return s.key.Tag("token", token[:])
	}
	return fromGeneratedToken + " " + s.tokens.current.Load().callers[token].Name
}

// Lookup returns the caller behind a cookie, if its session is still valid.
func (s *Sessions) Lookup(cookie string) (Caller, bool) {
	content, valid := s.open(cookie)
	switch {
	case !valid:
		return Caller{}, false
	case content.Token == "":
		return s.callerOfProvider(content)
	}
	tokens := s.tokens.current.Load()
	for token, caller := range tokens.callers {
		if s.tagOf(token) == content.Token {
			return caller, !content.Began.Before(s.removedAt(tokens, token, content.Token))
		}
	}
	return Caller{}, false
}

func (s *Sessions) callerOfProvider(content session) (Caller, bool) {
	role, mapped := s.config.Roles.roleOf(content.Groups)
	if !mapped || s.config.ForRBAC && !content.ForRBAC {
		return Caller{}, false
	}
	caller, found := Caller{Name: content.Name, Role: role, SignedIn: true, Groups: content.AllGroups}, true
	if content.GroupsKey != "" {
		caller.Groups, found = s.storedGroups.Get(content.GroupsKey)
	}
	return caller, found
}

func (s *Sessions) open(cookie string) (content session, valid bool) {
	if s.codec.Decode(sessionPurpose, cookie, &content) != nil {
		return content, false
	}
	_, ended := s.signedOut.Get(content.ID)
	return content, !ended && time.Now().Before(content.Expires)
}

// End signs a session out on every replica.
func (s *Sessions) End(ctx context.Context, cookie string) error {
	content, valid := s.open(cookie)
	if !valid {
		return nil
	}
	expired := store.Range{To: store.IDFloor(time.Now().Add(-time.Hour))}
	revision, err := s.store.Commit(ctx, s.signOuts.Put(content.ID, time.Now().UTC()), s.signOuts.DeleteRange(expired))
	s.signedOut.WaitFor(ctx, revision)
	return err
}
