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

// IssueToken returns a new token for a host's agent, and ends the earlier one. Only its hash is stored.
func (s *Service) IssueToken(ctx context.Context, caller access.Caller, name string) (string, error) {
	token := name + ":" + rand.Text()
	if err := s.setToken(ctx, caller, "issue-agent-token", name, HashToken(token)); err != nil {
		return "", err
	}
	return token, nil
}

// TokenForm identifies one showing of the form that issues a token.
type TokenForm struct {
	// Seed is random, and the token follows from it. Serial is the host's TokenSerial at the time.
	Seed   string
	Serial int64
}

const minSeedLength = 26

// NewTokenForm is for a page that is about to be shown.
func (h *Host) NewTokenForm() TokenForm { return TokenForm{Seed: rand.Text(), Serial: h.TokenSerial} }

// IssueTokenOnce is IssueToken for a form, which a reload or a double click sends again. It then returns the same token,
// as long as that is still the host's.
func (s *Service) IssueTokenOnce(ctx context.Context, caller access.Caller, name string, form TokenForm) (string, error) {
	token := name + ":" + strings.ToUpper(HashToken(name + ":" + form.Seed)[:32])
	err := s.operations.Do(ctx, caller, access.ManageHosts, hostChange("issue-agent-token", name, ""), func(ctx context.Context) error {
		if len(form.Seed) < minSeedLength {
			return fault.New(fault.Invalid, "bad-form", "The form is incomplete. Ask for the token again on the host's page.")
		}
		return s.Amend(ctx, name, func(h *Host) ([]store.TxnOp, error) {
			if h.TokenHash == HashToken(token) {
				return nil, nil
			}
			if h.TokenSerial != form.Serial {
				return nil, fault.New(fault.Conflict, "token-changed",
					"The token of %s was replaced or revoked after this form was shown, and stays as it is. For a new one, go to the host's page.", name)
			}
			h.TokenHash = HashToken(token)
			h.TokenSerial++
			return nil, nil
		})
	})
	if err != nil {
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
			h.TokenSerial++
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
