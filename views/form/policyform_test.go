package form

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/views/ui"
)

func TestAPolicyComesThroughItsFormUnchanged(t *testing.T) {
	var spec policy.Spec
	_, err := textfile.ParseBody(`
name: nightly
when: outdated
minIntervalSeconds: 0
enabled: false
maintenance:
  labelSelector: tier=gold
  match: {pool: general, osImage: Debian 12}
  reason: Kernels
  maxUnavailable: 10%
  afterDrain: action
  action: patch
  options: {deleteEmptyDirData: true, gracePeriodSeconds: 30, replaceFirst: true}
  soakSeconds: 90
  returnTimeoutSeconds: 3600
  excludeFromLoadBalancersSeconds: 0
  window: {days: [sat], start: "22:00", end: "05:00", timeZone: Asia/Tokyo}
  alertGate: false
  ignoreAlerts: [Watchdog, DiskFull]
  expect: {kernelVersion: "6.10"}
`, &spec)
	if err != nil {
		t.Fatal(err)
	}
	typed := PolicyFormOf(spec)
	sent := typed.values()
	maps.Copy(sent, ui.Encode(typed.MaintenanceForm))
	maps.Copy(sent, ui.Encode(typed))

	again, err := ReadPolicyForm(sent).Spec()
	if diff := cmp.Diff(spec.YAML(), again.YAML()); err != nil || diff != "" {
		t.Errorf("%v: %s", err, diff)
	}
}
