package ui

import (
	"testing"
)

func TestAStateIsNotSaidTwice(t *testing.T) {
	for message, want := range map[string]string{"Cancelled by ana. Two are left.": "by ana. Two are left.", "It was ended.": "It was ended."} {
		if got := AfterState("Cancelled", message); got != want {
			t.Errorf("%q becomes %q", message, got)
		}
	}
}
