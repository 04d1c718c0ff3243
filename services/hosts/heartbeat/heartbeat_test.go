package heartbeat_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

func TestABeatIsRefusedIfMalformedOrPastALimit(t *testing.T) {
	passing := heartbeat.Check{Name: "disk", Status: corev1.ConditionTrue}
	with := func(checks ...heartbeat.Check) heartbeat.Beat { return heartbeat.Beat{Checks: checks} }
	for name, test := range map[string]struct {
		beat    heartbeat.Beat
		refusal string
	}{
		"empty":           {heartbeat.Beat{}, ""},
		"the most checks": {with(slices.Repeat([]heartbeat.Check{passing}, heartbeat.MaxChecks)...), ""},
		"too many checks": {with(slices.Repeat([]heartbeat.Check{passing}, heartbeat.MaxChecks+1)...), "over 64 checks"},
		"negative memory": {heartbeat.Beat{Facts: heartbeat.Facts{Memory: -1}}, "negative"},
		"long facts":      {heartbeat.Beat{Facts: heartbeat.Facts{Kernel: strings.Repeat("x", 1001)}}, "text of the facts"},
		"bad name":        {with(heartbeat.Check{Name: "two words", Status: corev1.ConditionTrue}, passing), "the name"},
		"bad status":      {with(heartbeat.Check{Name: "disk", Status: "Fine"}, passing), "True, False or Unknown"},
		"bad endpoint":    {with(heartbeat.Check{Name: "disk", Status: corev1.ConditionTrue, Endpoint: "host"}), "host:port"},
		"long message":    {with(heartbeat.Check{Name: "disk", Status: corev1.ConditionFalse, Message: strings.Repeat("x", heartbeat.MaxMessageLength+1)}), "message"},
	} {
		err := test.beat.Validate()
		if test.refusal == "" && err != nil {
			t.Errorf("%s gave %v", name, err)
		}
		if test.refusal != "" && (!fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), test.refusal)) {
			t.Errorf("%s gave %v, want %q", name, err, test.refusal)
		}
	}
}

func TestIsHostPort(t *testing.T) {
	for text, want := range map[string]bool{
		"192.0.2.5:9100": true, "[2001:db8::5]:9100": true, "DB.example.com:65535": true,
		"192.0.2.5": false, "2001:db8::5:9100": false, ":80": false, "db:0": false, "db:65536": false, "db:http": false, "a b:80": false,
	} {
		if heartbeat.IsHostPort(text) != want {
			t.Errorf("%q is not %t", text, want)
		}
	}
}
