package embeds

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

const secret = "a-secret-of-thirty-two-characters"

func TestALinkThatAPortalHasSigned(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	path := filepath.Join(t.TempDir(), "secret")
	writeSecret := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	writeSecret("\ufeff" + secret + "\r\n")
	portal, shop := newPortalSecret(Portals{SecretFile: path, Home: true}), Spec{View: Workloads, Namespace: "shop", PodSelector: "app=web"}
	claims := func(spec Spec, lifetime time.Duration) signedClaims {
		return signedClaims{Spec: spec, RegisteredClaims: jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(now.Add(lifetime))}}
	}
	sign := func(method jwt.SigningMethod, key string, claims signedClaims) string {
		token, err := jwt.NewWithClaims(method, claims).SignedString([]byte(key))
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	valid := sign(jwt.SigningMethodHS256, secret, claims(shop, 24*time.Hour))
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, claims(shop, time.Hour)).SignedString(jwt.UnsafeAllowNoneSignatureType)

	if link, err := portal.open(valid, now); err != nil || link.PodSelector != "app=web" || link.Caller().Scope.Namespaces != access.OnlyNamespaces("shop") {
		t.Errorf("a valid link gives %+v, %v", link, err)
	}
	if link, err := portal.open(sign(jwt.SigningMethodHS256, secret, claims(Spec{View: Map}, time.Hour)), now); err != nil || link.Caller().Scope.Namespaces != access.OnlyNamespaces() {
		t.Errorf("a link to nodes gives %+v, %v", link, err)
	}
	for token, says := range map[string]string{
		unsigned: "not signed",
		sign(jwt.SigningMethodHS512, secret, claims(shop, time.Hour)):                    "not signed",
		sign(jwt.SigningMethodHS256, secret+"x", claims(shop, time.Hour)):                "not signed",
		sign(jwt.SigningMethodHS256, secret, signedClaims{Spec: shop}):                   "needs \"exp\"",
		sign(jwt.SigningMethodHS256, secret, claims(shop, 24*time.Hour+2*time.Minute)):   "at most a day",
		sign(jwt.SigningMethodHS256, secret, claims(shop, 0)):                            "expired",
		sign(jwt.SigningMethodHS256, secret, claims(Spec{View: Workloads}, time.Hour)):   "their namespace",
		sign(jwt.SigningMethodHS256, secret, claims(Spec{Namespace: "shop"}, time.Hour)): "workloads only",
		"a.b.c": "cut short",
	} {
		if _, err := portal.open(token, now); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gives %v, want %s", token, err, says)
		}
	}
	for i, replaced := range []string{secret + "x", "short", ""} {
		writeSecret(replaced)
		if _, err := portal.open(valid, now.Add(time.Duration(i+1)*rereadSecretEvery)); err == nil {
			t.Errorf("the link opens under the secret %q", replaced)
		}
	}
	if _, err := newPortalSecret(Portals{}).open(valid, now); err == nil || !strings.Contains(err.Error(), "--embed-secret-file") {
		t.Errorf("with no secret it gives %v", err)
	}
}

func TestASignedLinkWithAnUnknownClaimIsRefusedByName(t *testing.T) {
	now, path := time.Now(), filepath.Join(t.TempDir(), "secret")
	labtest.Must(t, os.WriteFile(path, []byte(secret), 0o600))
	portal := newPortalSecret(Portals{SecretFile: path, Home: true})
	for claim, refused := range map[string]bool{"pool": true, "selector": true, "iss": false, "sub": false, "aud": false, "jti": false} {
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"view": "nodes", "exp": now.Add(time.Hour).Unix(), claim: "gpu"}).SignedString([]byte(secret))
		labtest.Must(t, err)
		if _, err := portal.open(token, now); (err != nil) != refused || refused && !strings.Contains(err.Error(), `"`+claim+`"`) {
			t.Errorf("%s gives %v", claim, err)
		}
	}
}
