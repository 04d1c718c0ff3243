package onboard

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	maxLogBytes = 16 << 10
	mask        = "[hidden]"
)

// transcript keeps the end of a step's output, with secrets masked as they arrive.
type transcript struct {
	mu      sync.Mutex
	secrets []string
	shown   []byte
	// held may be the start of a secret whose rest is still to come.
	held []byte
	cut  bool
}

func (t *transcript) hide(secrets ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.secrets = slices.DeleteFunc(append(t.secrets, secrets...), func(secret string) bool { return secret == "" })
	slices.SortFunc(t.secrets, func(a, b string) int { return len(b) - len(a) })
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held = append(t.held, p...)
	t.release(false)
	return len(p), nil
}

func (t *transcript) release(all bool) {
	rest := string(t.held)
	for rest != "" && (all || !slices.ContainsFunc(t.secrets, func(s string) bool { return len(rest) < len(s) && strings.HasPrefix(s, rest) })) {
		if at := slices.IndexFunc(t.secrets, func(s string) bool { return strings.HasPrefix(rest, s) }); at >= 0 {
			t.shown, rest = append(t.shown, mask...), rest[len(t.secrets[at]):]
		} else {
			t.shown, rest = append(t.shown, rest[0]), rest[1:]
		}
	}
	t.held = []byte(rest)
	if len(t.shown) > maxLogBytes {
		t.shown, t.cut = slices.Delete(t.shown, 0, len(t.shown)-maxLogBytes), true
	}
}

var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]`)

// text is the output so far. Once it has ended, nothing is held back.
func (t *transcript) text(ended bool) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.release(ended)
	text := strings.ToValidUTF8(terminalCodes.ReplaceAllString(string(t.shown), ""), "")
	if t.cut {
		return "[earlier output is cut]\n" + text
	}
	return text
}
