package access_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	textunicode "golang.org/x/text/encoding/unicode"

	"github.com/nodeyard/nodeyard/services/access"
)

func load(t *testing.T, content string) (*access.Tokens, error) {
	path := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return access.LoadTokens(path)
}

func TestATokensFileReadsAlikeHoweverItWasSaved(t *testing.T) {
	const clean = "first,Ana,viewer\nsecond,Zoë,admin\n"
	wide, _ := textunicode.UTF16(textunicode.LittleEndian, textunicode.UseBOM).NewEncoder().String(clean)
	for _, content := range []string{
		clean, wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, ",", ";"), strings.ReplaceAll(clean, ",", "\t"),
		"# people\nToken,Name,Role\n,,\n\n \"second\", \"Zoë\", ADMIN ,,",
	} {
		tokens, err := load(t, content)
		if err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		if caller, _ := tokens.Lookup("second"); caller.Name != "Zoë" || caller.Role != access.Admin {
			t.Errorf("%q gives %+v", content, caller)
		}
	}
}

func TestABadTokensFileNamesTheLineAndNoSecret(t *testing.T) {
	for content, says := range map[string]string{
		"":                                   "no line",
		"\nsecret,ana":                       "line 2: it must have three fields",
		"secret,ana,admin,a,b":               "may have groups as a fourth",
		"ana,admin,secret":                   "line 1: the third field",
		"sec ret,ana,admin":                  "without spaces",
		"secret,ana,admin\nsecret,bo,viewer": "line 2: an earlier line",
		strings.Repeat("#", 1<<20+1):         "1 MiB",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q gives %v", content, err)
		}
	}
}

func TestTheFourthFieldHoldsGroups(t *testing.T) {
	for content, want := range map[string]access.Groups{
		"secret,ana,admin,shop  data":                         "data\nshop",
		"token;name;role;groups\nsecret;ana;admin;shop data;": "data\nshop",
		"secret\tana\tadmin\t\"shop data\"":                   "data\nshop",
		"secret,ana,admin,a;b;c":                              "a;b;c",
		"secret,ana,admin,":                                   "",
	} {
		tokens, err := load(t, content)
		if err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		if caller, _ := tokens.Lookup("secret"); caller.Groups != want || caller.Role != access.Admin {
			t.Errorf("%q gives %+v", content, caller)
		}
	}
}
