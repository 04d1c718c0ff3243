package access

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	subjectClaim = "sub"
	emailClaim   = "email"
)

// claims are what an identity provider says of a person.
type claims map[string]json.RawMessage

func (c claims) has(claim string) bool { return c[claim] != nil && string(c[claim]) != "null" }

// text is empty for a claim that is missing, or no text.
func (c claims) text(claim string) (value string) {
	_ = json.Unmarshal(c[claim], &value)
	return value
}

// list also takes a single value as plain text, as some providers send it.
func (c claims) list(claim string) (values []string) {
	if claim == emailClaim && c.emailUnverified() {
		return nil
	}
	if json.Unmarshal(c[claim], &values) != nil {
		return []string{c.text(claim)}
	}
	return values
}

// emailUnverified holds if the provider says that anyone could have typed the address. Some say so as text.
func (c claims) emailUnverified() bool {
	return strings.EqualFold(strings.Trim(string(c["email_verified"]), `"`), "false")
}

// omitsForLength holds if Entra ID has left a list out, and points to its own API instead.
func (c claims) omitsForLength(claim string) bool {
	var elsewhere claims
	_ = json.Unmarshal(c["_claim_names"], &elsewhere) // Most tokens have none.
	return !c.has(claim) && (elsewhere.has(claim) || c.has("hasgroups"))
}

// name is the person's in the audit log. With forRBAC it also decides their rights, so it is never one that they could choose.
func (c claims) name(claim string, forRBAC bool) (string, error) {
	if claim == "" && !forRBAC {
		return phrase.Clip(c.displayName(), maxNameLength), nil
	}
	if claim == "" {
		claim = subjectClaim
		if c.has(emailClaim) {
			claim = emailClaim
		}
	}
	switch {
	case claim == emailClaim && c.emailUnverified():
		return "", fault.New(fault.Forbidden, "email-unverified", "The identity provider has not verified your email address. Verify it there, then sign in again.")
	case !isName(c.text(claim)):
		return "", fault.New(fault.Forbidden, "bad-user", "The identity provider sent no usable claim %q. An admin can have it sent, or set --oidc-username-claim.", claim)
	}
	return c.text(claim), nil
}

func (c claims) displayName() string {
	email, preferred := c.text(emailClaim), c.text("preferred_username")
	switch {
	case !c.emailUnverified():
		return cmp.Or(email, preferred, c.text(subjectClaim))
	case strings.EqualFold(preferred, email):
		return c.text(subjectClaim)
	}
	return cmp.Or(preferred, c.text(subjectClaim))
}
