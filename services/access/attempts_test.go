package access_test

import (
	"fmt"
	"testing"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

func TestOnlyGuessesShutAnAddressOut(t *testing.T) {
	for name, test := range map[string]struct {
		wrong   func(i int) string
		shutOut bool
	}{
		"one token again and again": {func(int) string { return "removed" }, false},
		"three in turn":             {func(i int) string { return fmt.Sprint("removed-", i%3) }, false},
		"a new one each time":       {func(i int) string { return fmt.Sprint("guess-", i) }, true},
	} {
		tokens := access.NoTokens()
		valid, attempts := tokens.Generate("ana", access.Admin), access.NewAttempts(tokens)
		var last error
		for i := range 100 {
			_, last = attempts.Try("192.0.2.1", test.wrong(i))
		}
		_, here := attempts.Try("192.0.2.1", valid)
		_, elsewhere := attempts.Try("192.0.2.2", valid)
		if !fault.Is(last, fault.TooMany) || (here != nil) != test.shutOut || elsewhere != nil {
			t.Errorf("%s: the last gets %v, and a valid token %v here and %v elsewhere", name, last, here, elsewhere)
		}
	}
}
