package access

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

func claimsOf(t *testing.T, fields string) (c claims) {
	if err := json.Unmarshal([]byte(`{"sub":"17",`+fields+`}`), &c); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTheNameThatAProviderGives(t *testing.T) {
	for _, test := range []struct{ fields, claim, shown, forRBAC string }{
		{`"email":"kim@example.com","email_verified":true`, "", "kim@example.com", "kim@example.com"},
		{`"email":"kim@example.com","email_verified":"true"`, "", "kim@example.com", "kim@example.com"},
		{`"email":"kim@example.com"`, "", "kim@example.com", "kim@example.com"},
		{`"email":"kim@example.com","email_verified":false,"preferred_username":"k"`, "", "k", "email-unverified"},
		{`"email":"kim@example.com","email_verified":"false"`, "", "17", "email-unverified"},
		{`"email":"kim@example.com","email_verified":"False","preferred_username":"Kim@example.com"`, "", "17", "email-unverified"},
		{`"preferred_username":"ana@example.com"`, "", "ana@example.com", "17"},
		{`"email":"kim@example.com","email_verified":false,"upn":"kim"`, "upn", "kim", "kim"},
		{`"email":"kim@example.com"`, "upn", "bad-user", "bad-user"},
	} {
		for forRBAC, want := range map[bool]string{false: test.shown, true: test.forRBAC} {
			got, err := claimsOf(t, test.fields).name(test.claim, forRBAC)
			if err != nil {
				got = fault.From(err).Code
			}
			if got != want {
				t.Errorf("%s, claim %q, for RBAC %v: got %s, want %s", test.fields, test.claim, forRBAC, got, want)
			}
		}
	}
}

func TestTheGroupsThatAProviderGives(t *testing.T) {
	for _, test := range []struct {
		fields, claim string
		want          []string
		overage       bool
	}{
		{`"groups":["a","b"]`, "groups", []string{"a", "b"}, false},
		{`"hd":"example.com"`, "hd", []string{"example.com"}, false},
		{`"email":"kim@example.com","email_verified":"false"`, "email", nil, false},
		{`"_claim_names":{"groups":"src1"},"_claim_sources":{"src1":{}}`, "groups", nil, true},
		{`"hasgroups":true`, "groups", nil, true},
		{`"_claim_names":{"groups":"src1"},"roles":["a"]`, "roles", []string{"a"}, false},
	} {
		c := claimsOf(t, test.fields)
		if got := NewGroups(c.list(test.claim)...).List(); !slices.Equal(got, test.want) || c.omitsForLength(test.claim) != test.overage {
			t.Errorf("%s: %q, overage %v", test.fields, got, c.omitsForLength(test.claim))
		}
	}
}
