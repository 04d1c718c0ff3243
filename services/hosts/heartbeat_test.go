package hosts

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestAChecksPresentMessageShowsAndIsStoredOnceAMinute(t *testing.T) {
	f := newFixture(t)
	f.add("a,")
	host := f.get("a").Host
	beat := func(message string) error {
		return f.RecordHeartbeat(t.Context(), host, heartbeat.Beat{Checks: []heartbeat.Check{{Name: "disk", Status: corev1.ConditionFalse, Message: message}}})
	}
	for i, step := range []struct {
		after        time.Duration
		sent, stored string
	}{
		{0, "91% full", "91% full"},
		{10 * time.Second, "95% full", "91% full"},
		{10 * time.Second, "91% full", "91% full"},
		{10 * time.Second, "97% full", "91% full"},
		{30 * time.Second, "97% full", "97% full"},
		{10 * time.Second, "read-only", "97% full"},
	} {
		f.clock.Step(step.after)
		changed := f.Changes().Changed()
		labtest.Must(t, beat(step.sent))
		stored, _ := f.reportMirror.Get(host.ID)
		if _, reason := f.get("a").Health(); reason != "disk: "+step.sent || stored.Checks[0].Message != step.stored {
			t.Errorf("after heartbeat %d it shows %q, and has stored %q", i+1, reason, stored.Checks[0].Message)
		}
		select {
		case <-changed:
		case <-time.After(labtest.Patience):
			t.Fatalf("heartbeat %d was not announced", i+1)
		}
	}
	if err := beat(strings.Repeat("x", heartbeat.MaxMessageLength+1)); !fault.Is(err, fault.Invalid) {
		t.Errorf("a message past the limit gives %v", err)
	}
}
