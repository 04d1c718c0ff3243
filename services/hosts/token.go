package hosts

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"strings"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/store"
)

var errBadToken = fault.New(fault.Unauthenticated, "bad-agent-token", "That agent token is not known here. It may have been revoked; issue a new one on the host's page.")

// HashToken is what is stored of a token.
func HashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// minSeedLength is the length of 128 random bits as text.
const minSeedLength = 26

// TokenFrom derives a token from a random seed, so that a page can show the same one again though only its hash is stored.
func TokenFrom(name, seed string) string {
	return name + ":" + strings.ToUpper(HashToken(name + ":" + seed)[:32])
}

// IssueToken returns a new token for a host's agent, and ends the earlier one. A seed that is too short gives way to a random one.
func (s *Service) IssueToken(ctx context.Context, caller access.Caller, name, seed string) (string, error) {
	if len(seed) < minSeedLength {
		seed = rand.Text()
	}
	token := TokenFrom(name, seed)
	if err := s.setToken(ctx, caller, "issue-agent-token", name, HashToken(token)); err != nil {
		return "", err
	}
	return token, nil
}

// RevokeToken ends a host's token.
func (s *Service) RevokeToken(ctx context.Context, caller access.Caller, name string) error {
	return s.setToken(ctx, caller, "revoke-agent-token", name, "")
}

func (s *Service) setToken(ctx context.Context, caller access.Caller, action, name, hash string) error {
	return s.operations.Do(ctx, caller, access.ManageHosts, hostChange(action, name, ""), func(ctx context.Context) error {
		return s.Amend(ctx, name, func(h *Host) ([]store.TxnOp, error) {
			h.TokenHash = hash
			return nil, nil
		})
	})
}

// Authenticate returns the host whose agent a token belongs to.
func (s *Service) Authenticate(token string) (*Host, error) {
	name, _, _ := strings.Cut(token, ":")
	if h := s.snapshot().host(name); h != nil && subtle.ConstantTimeCompare([]byte(h.TokenHash), []byte(HashToken(token))) == 1 {
		return h, nil
	}
	return nil, errBadToken
}
